package forward

import (
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// A stale copy is used only where its head allows that (RFC 5861), and never for
// an Interest that states an age.

func (q *question) openStale(o *contentstore.Object, allowed time.Duration) (answer chunk.Answer) {
	if q.in.MaxAge == 0 && allowed > 0 && o.Head.FreshWithin(allowed, time.Now()) {
		answer = open(o, q.in.Chunk)
		answer.Stale = true
	}
	return answer
}

// staleInPlaceOf returns the stale copy, if it may stand in for a failure.
func (q *question) staleInPlaceOf(err error) (chunk.Answer, bool) {
	if reason := ccn.ReasonOf(err); q.stale == nil || reason == ccn.NoReason || reason == ccn.Unshareable || reason == ccn.Declined {
		return chunk.Answer{}, false
	}
	answer := q.openStale(q.stale, q.stale.Head.StaleIfError)
	return answer, answer.Chunk != nil
}

// staleWhileRevalidating returns the stale copy, if it may be used while the
// origin is asked in the background.
func (q *question) staleWhileRevalidating(o *contentstore.Object) chunk.Answer {
	answer := q.openStale(o, o.Head.StaleWhileRevalidate)
	key := pitKey{name: o.Name, version: o.Head.Version}
	if answer.Chunk == nil {
		return answer
	}
	if _, running := q.refreshing.LoadOrStore(key, nil); !running {
		in := ccn.Interest{
			Name: o.Name, Chunk: q.in.Chunk, Until: q.in.Until, Header: q.in.Header, Vary: o.Head.Vary, Brief: q.in.Brief,
			MaxAge: max(o.Head.Lifetime, 1), RequestID: q.in.RequestID, HopLimit: ccn.DefaultHopLimit, Lifetime: ccn.DefaultLifetime,
		}
		go func() { // Ends within the Interest's lifetime.
			defer q.refreshing.Delete(key)
			result, _ := q.Resolve(&in)
			result.Close()
		}()
	}
	return answer
}

package pop

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// largestWhole is the largest object that is fetched whole for the sake of a
// range, where the origin gives no validator by which parts could be joined.
const largestWhole = 32 * ccn.ChunkSize

var errUnshareable = &ccn.Return{Reason: ccn.Unshareable}

// A span is the chunks from first up to until.
type span struct{ first, until int64 }

var whole = span{0, ccn.ToEnd}

func (s span) fields() (h ccn.Header) {
	switch {
	case s == whole:
		return ""
	case s.until == ccn.ToEnd:
		return h.With("Range", fmt.Sprintf("bytes=%d-", s.first*ccn.ChunkSize))
	}
	return h.With("Range", fmt.Sprintf("bytes=%d-%d", s.first*ccn.ChunkSize, s.until*ccn.ChunkSize-1))
}

// begin sends the origin request of a new fetch. Usually that starts the fetch
// and returns nothing; an answer is returned where there are no chunks to wait for.
func (p *PoP) begin(f *fetch, s *service, in *ccn.Interest, deadline time.Time) (answer chunk.Answer, err error) {
	r, err := s.shared(p, in, span{f.first, f.until}, deadline)
	switch {
	case err != nil:
	case !in.Version.IsZero() && (r.head == nil || r.head.Version != in.Version):
		err = r.notThatVersion()
		p.outdateWhere(f.name, func(other *fetch) bool { return other.version == in.Version })
	case r.head == nil && r.failed() && in.Held != nil:
		err = r.notThatVersion() // The asker may be allowed to use its stale copy.
	case r.head != nil && r.StatusCode == http.StatusNotModified:
		answer.Data = ccn.Data{Head: r.head, Unchanged: true}
	case r.head != nil:
		p.start(f, r)
		return chunk.Answer{}, nil
	case r.ownRequest:
		p.finish(f, nil)
		return r.unshared(), nil
	default:
		err = errUnshareable
	}
	if r != nil {
		_ = r.Body.Close()
	}
	p.finish(f, err)
	return answer, err
}

func (p *PoP) start(f *fetch, r *sharedResponse) {
	p.mu.Lock()
	f.head, f.version, f.seeks = r.head, r.head.Version, r.StatusCode == http.StatusPartialContent || r.asked == whole && r.head.Version.Resumable()
	f.first, f.next, f.until = r.covers.first, r.covers.first, r.covers.until
	if r.head.EndsBefore(f.wanted - 1) {
		f.wanted = f.first + 1 // Only the head is of use to that Interest.
	}
	p.outdate(f)
	f.signal()
	p.mu.Unlock()
	go func() {
		err := p.cut(f, r.Body)
		_ = r.Body.Close()
		p.finish(f, err)
	}()
}

// A sharedResponse is the origin's response to a shared fetch.
type sharedResponse struct {
	*response
	asked  span
	head   *ccn.Head // Nil if it is not for sharing.
	covers span
	// ownRequest says that it answers the viewer's own request as well, and not
	// just the range or the condition that we made up.
	ownRequest bool
}

func (r *sharedResponse) notThatVersion() error {
	if r.failed() {
		return &ccn.Return{Reason: ccn.OriginFailed, Detail: "the origin answered " + r.Status}
	}
	return &ccn.Return{Reason: ccn.VersionGone, Detail: "the origin has another version now"}
}

// shared asks the origin for some chunks, or for all if a part is of no use.
func (s *service) shared(p *PoP, in *ccn.Interest, want span, deadline time.Time) (*sharedResponse, error) {
	var conditions ccn.Header
	if in.Held != nil {
		conditions = httpcache.Conditions(in.Held)
	}
	if httpcache.IsManifest(in.Name, "") {
		want = whole // Only its text says how long it may be kept.
	}
	x, resp, err := s.exchange(p, request{in, http.MethodGet, conditions + want.fields(), deadline})
	if err == nil && x.Status == http.StatusNotModified && conditions != "" && len(s.FollowRedirects) > 0 && !x.FromSamePlace(in.Held) {
		_, conditions = resp.Body.Close(), ""
		x, resp, err = s.exchange(p, request{in, http.MethodGet, want.fields(), deadline})
	}
	if err != nil {
		return nil, err
	}

	r := &sharedResponse{response: resp, asked: want, covers: whole}
	needsWhole := false
	switch {
	case resp.StatusCode == http.StatusNotModified && conditions != "":
		r.head, _ = x.Renew(in.Held)
	case resp.StatusCode == http.StatusPartialContent && want != whole:
		needsWhole = httpcache.IsManifest(in.Name, resp.header) || r.describePart(x)
	case resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && want != whole:
		needsWhole = true // For its head, which says how long it is.
	default:
		if err := r.readManifest(&x); err != nil {
			return nil, err
		}
		r.head, _ = x.Head()
		if r.ownRequest = true; x.Length != ccn.UnknownLength {
			r.covers.until = ccn.Chunks(x.Length)
		}
	}
	if needsWhole && (in.Version.IsZero() || resp.StatusCode == http.StatusPartialContent) {
		_ = resp.Body.Close()
		return s.shared(p, in, whole, deadline)
	}
	return r, nil
}

// exchange sends a shared request, to whose fields it adds the viewer's.
func (s *service) exchange(p *PoP, r request) (httpcache.Exchange, *response, error) {
	x := httpcache.Exchange{
		Name: r.Name, Extra: s.extra, Lifetimes: s.Lifetimes(), Wanted: r.Version, ShareKeys: s.ShareKeys,
		Request: s.extra.Shared(r.Header, r.Vary), Sent: time.Now(), Purge: p.config.Purges.Known(),
	}
	x.Salt = p.config.Purges.Match(r.Name).Hard // After Purge: a rule that comes between must condemn the head.
	if x.OwnCORS = len(s.CORS) > 0; x.OwnCORS {
		x.Request = x.Request.Without("Origin")
	}
	r.fields += x.Request
	resp, err := s.send(p.ctx, r)
	if err == nil {
		x.Status, x.Response, x.Length, x.Received = resp.StatusCode, resp.header, resp.ContentLength, time.Now()
		x.Source, x.Place = resp.source, resp.place
		_, _ = rand.Read(x.Random[:])
	}
	return x, resp, err
}

// probe asks the origin what it allows a site.
func (p *PoP) probe(s *service, in *ccn.Interest, kind ccn.Probe) (chunk.Answer, error) {
	method := map[ccn.Probe]string{ccn.HeadProbe: http.MethodHead, ccn.PreflightProbe: http.MethodOptions}[kind]
	if method == "" || in.IsPass() || !in.Version.IsZero() || kind == ccn.PreflightProbe && !s.Allows(method) {
		return chunk.Answer{}, errUnshareable
	}
	x, resp, err := s.exchange(p, request{in, method, "", time.Now().Add(in.Lifetime)})
	if err != nil {
		return chunk.Answer{}, err
	}
	_ = resp.Body.Close()
	head, ok := x.ProbeHead(kind)
	if !ok {
		return chunk.Answer{}, errUnshareable
	}
	empty, err := p.config.Pool.For(head, 0)
	if err != nil {
		return chunk.Answer{}, err
	}
	_ = empty.Fill(http.NoBody, nil)
	return chunk.Answer{Head: head, FromOrigin: true, Chunk: empty}, nil
}

// describePart makes the head from a 206 response, if that holds whole chunks of
// a version that other fetches can add to.
func (r *sharedResponse) describePart(x httpcache.Exchange) (needsWhole bool) {
	part, length, ok := httpcache.ParseContentRange(r.header.Get("Content-Range"))
	if r.covers = (span{part.Start / ccn.ChunkSize, part.End / ccn.ChunkSize}); part.End == length {
		r.covers.until = ccn.Chunks(length)
	}
	if !ok || part.Start != r.asked.first*ccn.ChunkSize || r.covers.until <= r.covers.first {
		return false
	}
	x.Status, x.Length, x.Response = http.StatusOK, length, x.Response.Without("Content-Range")
	head, shareable := x.Head()
	if shareable && !head.Version.Resumable() && part.Length() < length {
		return length <= largestWhole
	}
	r.head = head
	return false
}

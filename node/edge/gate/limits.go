package gate

import (
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// burst is how much of its rate a viewer can use at once, as a player does when it starts.
const burst = 2 * time.Second

var tooMany = &Refusal{By: Limit, Status: http.StatusTooManyRequests, Reason: "too many requests from this address", Fields: "Retry-After: 1\r\n"}

type limits struct {
	interval time.Duration // Between the requests of a viewer at its rate.
	atOnce   int32
	room     int // Of each shard.
	shards   [16]shard
}

type shard struct {
	mu      sync.Mutex
	viewers map[uint64]usage
	swept   time.Time
}

type usage struct {
	paid time.Duration // Since the epoch: until when its requests have used up its rate.
	open int32
}

var epoch = time.Now()

func newLimits(a fleet.Access, room int) *limits {
	l := &limits{atOnce: int32(a.RequestsAtOnce)}
	if l.room = room / len(l.shards); a.RequestsPerSecond > 0 {
		l.interval = time.Second / time.Duration(a.RequestsPerSecond)
	}
	for i := range l.shards {
		l.shards[i].viewers = map[uint64]usage{}
	}
	return l
}

// A Visit is a request that counts against its viewer's limit.
type Visit struct {
	shard  *shard
	viewer uint64
}

// enter lets a viewer pass uncounted if there is no room to count it, so that a crowd shuts nobody out.
func (l *limits) enter(address netip.Addr, at time.Time) (Visit, *Refusal) {
	viewer, now := tracker.Identity(address), at.Sub(epoch)
	s := &l.shards[viewer%uint64(len(l.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.viewers) >= l.room && at.Sub(s.swept) > time.Second {
		s.swept = at
		maps.DeleteFunc(s.viewers, func(_ uint64, u usage) bool { return u.open == 0 && u.paid <= now })
	}
	u, counted := s.viewers[viewer]
	switch u.paid, u.open = max(u.paid, now)+l.interval, u.open+1; {
	case u.paid-now > burst || l.atOnce > 0 && u.open > l.atOnce:
		return Visit{}, tooMany
	case !counted && len(s.viewers) >= l.room:
		return Visit{}, nil
	}
	s.viewers[viewer] = u
	return Visit{s, viewer}, nil
}

// Leave ends a request.
func (v Visit) Leave() {
	if v.shard == nil {
		return
	}
	v.shard.mu.Lock()
	defer v.shard.mu.Unlock()
	u := v.shard.viewers[v.viewer]
	u.open--
	v.shard.viewers[v.viewer] = u
}

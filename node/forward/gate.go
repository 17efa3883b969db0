package forward

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// A gate keeps a node's own viewers from asking for more chunks at once than
// there is memory for. A chunk that waits for memory would otherwise wait in its
// link's buffers, which no budget covers.
//
// Only Interests that start here pass the gate, so no cycle can form through it.
type gate struct {
	pool      *chunk.Pool
	turns     chan struct{}
	beginning atomic.Int32 // The responses that wait for their first turn.

	mu                   sync.Mutex
	slowSince, refusedAt time.Time
}

// Once every wait has been long for a while, only a few new responses may queue. Otherwise
// all would get their chunks so far apart that few would end. A burst is over before that.
const longWait, standing = 250 * time.Millisecond, 2 * time.Second

func (g *gate) noteWait(wait time.Duration, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if wait < longWait {
		g.slowSince = time.Time{}
	} else if g.slowSince.IsZero() {
		g.slowSince = now
	}
}

func (g *gate) refuses(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.slowSince.IsZero() || now.Sub(g.slowSince) < standing && now.Sub(g.refusedAt) >= standing {
		return false
	}
	g.refusedAt = now
	return true
}

// gateTurn is how long an Interest keeps its turn, unless memory is short. After
// that it is waiting for a slow answer, and should not hold up others.
const gateTurn = 25 * time.Millisecond

func newGate(pool *chunk.Pool) *gate {
	return &gate{pool: pool, turns: make(chan struct{}, max(8, pool.Budget()/ccn.ChunkSize/2))}
}

func (g *gate) enter(first bool, deadline time.Time) (leave func(), ok bool) {
	came := time.Now()
	select {
	case g.turns <- struct{}{}:
	default:
		if first {
			defer g.beginning.Add(-1)
			if int(g.beginning.Add(1)) > cap(g.turns) && g.refuses(came) {
				return nil, false
			}
		}
		select {
		case g.turns <- struct{}{}:
		case <-time.After(time.Until(deadline)):
			return nil, false
		}
	}
	g.noteWait(time.Since(came), time.Now())
	var mu sync.Mutex
	var timer *time.Timer
	left := false
	end := func(always bool) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case left:
		case always || !g.pool.Crowded():
			left = true
			timer.Stop()
			<-g.turns
		default:
			timer.Reset(gateTurn)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(gateTurn, func() { end(false) })
	return func() { end(true) }, true
}

func (q *question) sendInTurn(route fib.Route) (chunk.Answer, error) {
	if q.in.Leg == ccn.LegNone {
		leave, ok := q.gate.enter(q.in.Version.IsZero(), q.deadline)
		if !ok {
			return chunk.Answer{}, &ccn.Return{Reason: ccn.Congested, Detail: "chunks in transit take all their memory"}
		}
		defer leave()
	}
	return q.send(route)
}

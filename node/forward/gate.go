package forward

import (
	"container/list"
	"sync"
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
	pool  *chunk.Pool
	turns int

	mu                    sync.Mutex
	taken                 int
	beginning, continuing list.List // Of channels, each closed to give its Interest a turn.
	passedOver            int       // The turns since one went to a beginning.
	slowSince, refusedAt  time.Time
}

// Responses under way go first. Otherwise all would get their chunks so far apart that
// origins would be asked again for each. Long ones must still leave a share to the new.
const mostPassedOver = 32

// Once every new response has waited long for a while, only a few may queue. A burst is over before that.
const longWait, standing = 250 * time.Millisecond, 2 * time.Second

func (g *gate) noteWait(wait time.Duration, now time.Time) {
	if wait < longWait {
		g.slowSince = time.Time{}
	} else if g.slowSince.IsZero() {
		g.slowSince = now
	}
}

// strained reports whether the last new response had to wait long.
func (g *gate) strained() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.slowSince.IsZero()
}

func (g *gate) refuses(now time.Time) bool {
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
	return &gate{pool: pool, turns: int(max(8, pool.Budget()/ccn.ChunkSize/2))}
}

// take waits for a turn, which must be handed on.
func (g *gate) take(first bool, deadline time.Time) (ok bool) {
	came, queue := time.Now(), &g.continuing
	g.mu.Lock()
	defer g.mu.Unlock()
	if first {
		queue = &g.beginning
	}
	switch {
	case g.taken < g.turns:
		g.taken++
	case first && queue.Len() >= g.turns && g.refuses(came):
		return false
	case !g.wait(queue, deadline):
		return false
	}
	if now := time.Now(); first {
		g.noteWait(now.Sub(came), now)
	}
	return true
}

// wait unlocks the gate meanwhile.
func (g *gate) wait(queue *list.List, deadline time.Time) bool {
	given := make(chan struct{})
	place := queue.PushBack(given)
	g.mu.Unlock()
	select {
	case <-given:
	case <-time.After(time.Until(deadline)):
	}
	g.mu.Lock()
	waiting := queue.Len()
	queue.Remove(place) // It is still there only if it got no turn.
	return queue.Len() == waiting
}

// handOn needs the gate locked.
func (g *gate) handOn() {
	next := &g.continuing
	if g.passedOver++; next.Len() == 0 || g.passedOver > mostPassedOver && g.beginning.Len() > 0 {
		next, g.passedOver = &g.beginning, 0
	}
	if next.Len() == 0 {
		g.taken--
	} else {
		close(next.Remove(next.Front()).(chan struct{}))
	}
}

func (g *gate) enter(first bool, deadline time.Time) (leave func(), ok bool) {
	if !g.take(first, deadline) {
		return nil, false
	}
	var timer *time.Timer
	left := false
	end := func(always bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		switch {
		case left:
		case always || !g.pool.Crowded():
			left = true
			timer.Stop()
			g.handOn()
		default:
			timer.Reset(gateTurn)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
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

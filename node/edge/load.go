package edge

import (
	"net/http"
	runtimemetrics "runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	loadStep = 50 * time.Millisecond
	// loadPatience lets a burst pass, such as all the viewers of a channel asking for its newest segment.
	loadPatience = 2 * time.Second
	// The seconds of work that may pile up, before new viewers are refused, and before requests are.
	queueForViewers, queueForRequests = 0.25, 0.5
	// leastQueue is a number of responses that keeps the CPU busy, however few have ended lately.
	leastQueue = 128
)

// A load tells when there are more requests than the CPU can answer.
//
// No wait shows that: each response gets its turn promptly, but only for a piece at
// a time. Nor does their number, as most wait for slow viewers or for the origin. What does show it
// is growth in that number since the CPU last had time to spare. Divided by the rate at which
// responses end, that is the time they queue (Little's law).
type load struct {
	underWay, ended atomic.Int64
	// mostForViewers and mostForRequests limit underWay. Zero is no limit.
	mostForViewers, mostForRequests atomic.Int64

	// These belong to observe.
	calm    int64     // What was under way when there was last time to spare,
	since   time.Time // and when that was.
	resting bool      // The last look found nothing waiting for the CPU.
	marks   [2]mark   // The rate is taken from the older.
}

type mark struct {
	at    time.Time
	ended int64
}

// begin reports whether a response may begin. If so, end must follow.
func (l *load) begin() bool {
	if !l.below(&l.mostForRequests) {
		return false
	}
	l.underWay.Add(1)
	return true
}

func (l *load) end() {
	l.underWay.Add(-1)
	l.ended.Add(1)
}

func (l *load) takesViewers() bool { return l.below(&l.mostForViewers) }

func (l *load) below(limit *atomic.Int64) bool {
	most := limit.Load()
	return most == 0 || l.underWay.Load() < most
}

// observe is called every loadStep, by one goroutine.
func (l *load) observe(now time.Time, busy func() bool) {
	underWay, ended := l.underWay.Load(), l.ended.Load()
	if now.Sub(l.marks[1].at) >= loadPatience/2 {
		l.marks = [2]mark{l.marks[1], {now, ended}}
	}
	rested := l.resting
	// It takes two looks, as even a swamped CPU finds itself waiting now and then.
	if l.resting = underWay < leastQueue/2 || !busy(); l.resting && rested || l.since.IsZero() {
		l.calm, l.since = underWay, now
	}
	l.calm = min(l.calm, underWay)
	if now.Sub(l.since) < loadPatience {
		l.mostForViewers.Store(0)
		l.mostForRequests.Store(0)
		return
	}
	rate := float64(ended-l.marks[0].ended) / now.Sub(l.marks[0].at).Seconds()
	l.mostForViewers.Store(l.calm + leastQueue + int64(rate*queueForViewers))
	l.mostForRequests.Store(l.calm + leastQueue + int64(rate*queueForRequests))
}

func (e *Edge) shedRequest(x *Exchange) {
	e.metrics.tooManyRequests.Inc()
	e.warn(x, "requests are refused, as there are more than the CPU can answer")
	e.refuse(x, http.StatusServiceUnavailable, "this node has more requests than it can answer", nil)
}

func (s *Server) noteShedConnection() {
	e := s.Edge()
	e.metrics.tooManyConnections.Inc()
	if omitted, ok := e.complaints.allow(); ok {
		e.Log.Warn("new connections are refused, as the node is short of CPU or at its limit of them", "open", s.open(), "limit", s.limit, "omitted", omitted)
	}
}

// cpuIsBusy reports whether goroutines are waiting for a core.
func cpuIsBusy() bool {
	waiting := []runtimemetrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	runtimemetrics.Read(waiting)
	return waiting[0].Value.Uint64() > 0
}

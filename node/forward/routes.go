package forward

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// repairTime is how long an Interest whose route has failed waits for news of
	// another, or for a link to be dialled again.
	repairTime = time.Second
	// MostRepairs limits how often a node starts the last leg of one Interest again.
	MostRepairs = 8
)

// Routes holds a node's current Rules.
type Routes struct{ current atomic.Pointer[Issued] }

// Issued is Rules that are or were in force.
type Issued struct {
	Rules
	since    time.Time
	replaced chan struct{}
}

// Load returns the current rules.
func (r *Routes) Load() *Issued { return r.current.Load() }

// Store puts new rules in force.
func (r *Routes) Store(rules Rules) {
	if old := r.current.Swap(&Issued{rules, time.Now(), make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

type repairs struct {
	count int
	until time.Time
}

// reroute decides on an Interest that has come back from a route, or has found none.
func (q *question) reroute(tried fib.Route, reason ccn.Reason) Decision {
	used := q.rules
	q.follow()
	d := refuse(reason)
	if tried.Leg != ccn.LegNone {
		d = q.rules.OnReturn(q.in, &q.subject, tried, reason)
	}
	if q.repairs.count++; d.Action == Forward || !q.rules.Repairs(q.in, d.Reason) || q.repairs.count > MostRepairs {
		return d
	}
	if q.repairs.until.IsZero() {
		q.repairs.until = time.Now().Add(min(repairTime, time.Until(q.deadline)))
	}
	for ; ; q.follow() {
		next, until := q.rules.ToPoP(q.in, &q.subject), q.repairs.until
		if next.Action == Forward && (q.rules != used || !slices.Equal(next.Route.Hops, tried.Hops)) {
			return next
		}
		// A node that has been cut off for a while says so at once.
		if cutOff := q.rules.since.Add(repairTime); next.Action == Refuse && cutOff.Before(until) {
			until = cutOff
		}
		select {
		case <-q.rules.replaced:
		case <-time.After(time.Until(until)):
			return d
		}
	}
}

package forward

import (
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/replication"
)

// Rules are the two forwarding rules of one node. They do no I/O and keep no
// state, so the daemon and the simulator both run them.
type Rules struct {
	FIB      *fib.Table
	Strategy replication.Strategy
	// Transit is what a byte from the origin costs, in the unit of link costs.
	Transit float64
}

// A Subject is what an object is to this node.
type Subject struct {
	Target fib.Target
	replication.Place
	Pinned bool
	// Paces says that its requests are those by which the store tells time.
	Paces bool
}

// Subject looks a name up.
func (r *Rules) Subject(name ccn.Name) Subject { return r.SubjectOf(r.FIB.Target(name)) }

// SubjectOf is Subject for a name whose Target is known.
func (r *Rules) SubjectOf(target fib.Target) Subject {
	s := Subject{Target: target, Pinned: r.FIB.Keeps(target), Paces: true}
	if s.Capacity = float32(r.FIB.Self().Capacity); !r.Strategy.Homes {
		s.Target.Home, s.Saving = fib.None, 1
	} else if _, cost := r.FIB.Home(target); cost == 0 {
		s.Home, s.Saving = true, float32(r.Transit)
	} else {
		s.Saving, s.Paces = float32(cost), false
	}
	return s
}

// Asked is what a node knows about the chunk that an Interest asks for.
type Asked interface {
	// Hit reports whether the store answers the Interest, and counts the request if so.
	Hit() (replication.Source, bool)
	// CountMiss counts the request for a chunk that the store lacks.
	CountMiss()
	// WouldKeep reports whether the store would keep the chunk if it came now.
	WouldKeep() bool
	// Pending reports whether a like Interest is already out on this very route.
	Pending(fib.Route) bool
}

// An Action is what to do with an Interest.
type Action uint8

// The actions.
const (
	Answer  Action = iota // Send the stored chunk, with Mark.
	Forward               // Wait for the Interest pending on Route, or else send this one.
	Refuse                // Send an Interest Return, with Reason.
)

// A Decision is an Action and its argument.
type Decision struct {
	Route  fib.Route
	Mark   replication.Mark
	Action Action
	Reason ccn.Reason
}

func refuse(reason ccn.Reason) Decision { return Decision{Action: Refuse, Reason: reason} }

// OnInterest is Algorithm 6 of the ViPeeR paper.
func (r *Rules) OnInterest(in *ccn.Interest, s *Subject, chunk Asked) Decision {
	if source, ok := chunk.Hit(); ok {
		return Decision{Action: Answer, Mark: r.Strategy.Answer(in.Field, source)}
	}
	// Past the home, a copy would only double the one that the home makes.
	if in.Leg < ccn.LegPoP || !r.Strategy.Homes {
		chunk.CountMiss()
	}
	d := r.Route(in, s)
	calledHome := in.Leg == ccn.LegHome && len(in.Route) == 0
	if d.Action == Forward && calledHome && in.Detour && !chunk.Pending(d.Route) && !chunk.WouldKeep() {
		return refuse(ccn.Declined)
	}
	return d
}

// Route continues an Interest's leg, or starts the next where that one ends.
func (r *Rules) Route(in *ccn.Interest, s *Subject) Decision {
	switch {
	case len(in.Route) > 0 || in.Leg >= ccn.LegPoP:
		return follow(in, fib.Route{Leg: in.Leg, Hops: in.Route, Detour: in.Detour}, true)
	case in.IsPass() || in.Brief:
		return r.ToPoP(in, s)
	}
	route, ok := r.FIB.Next(s.Target, in.Leg)
	return follow(in, route, ok)
}

// ToPoP starts the last leg.
func (r *Rules) ToPoP(in *ccn.Interest, s *Subject) Decision {
	route, ok := r.FIB.Next(s.Target, ccn.LegHome)
	if in.IsPass() {
		route.Leg = ccn.LegPass
	}
	return follow(in, route, ok)
}

// Repairs reports whether a last leg that has failed for a reason is this node's
// to start again, once it knows another way.
func (r *Rules) Repairs(in *ccn.Interest, reason ccn.Reason) bool {
	return len(in.Route) == 0 && in.Leg < ccn.LegPoP && (reason == ccn.NoRoute || reason == ccn.Broken || reason == ccn.ShuttingDown)
}

func follow(in *ccn.Interest, route fib.Route, exists bool) Decision {
	switch {
	case !exists:
		return refuse(ccn.NoRoute)
	case len(route.Hops) == 0 && in.PeersOnly:
		return refuse(ccn.Declined)
	case len(route.Hops) > 0 && in.HopLimit == 0:
		return refuse(ccn.HopLimit)
	}
	return Decision{Action: Forward, Route: route}
}

// OnReturn decides on an Interest that has come back from a route. The node that
// started a leg which leads nowhere goes on to the next leg.
func (r *Rules) OnReturn(in *ccn.Interest, s *Subject, tried fib.Route, reason ccn.Reason) Decision {
	switch reason {
	case ccn.VersionGone, ccn.Unshareable, ccn.OriginFailed, ccn.Expired, ccn.Looped:
		return refuse(reason) // Every leg ends at the same origin.
	}
	if tried.Leg == in.Leg || tried.Leg >= ccn.LegPoP {
		return refuse(reason)
	}
	route, ok := r.FIB.Next(s.Target, tried.Leg)
	return follow(in, route, ok)
}

// Offered is what a node can do with the chunk that Data brings.
type Offered interface {
	// Stored reports whether the store has the chunk already.
	Stored() bool
	// HasRoom reports whether it fits without evicting another.
	HasRoom() bool
	// Cache offers it to the store, and reports whether it was admitted.
	Cache() bool
}

// OnData is Algorithm 7 of the ViPeeR paper, for Data that answers an Interest sent
// on with a field. Whatever it decides, the Data then goes to all who wait for it,
// with the mark that is returned. random gives a number in [0, 1).
func (r *Rules) OnData(s *Subject, asked ccn.Field, m replication.Mark, chunk Offered, random func() float32) (cached bool, onward replication.Mark) {
	if chunk.Stored() {
		return false, m
	}
	if chance := r.Strategy.Chance(s.Place, asked, m, chunk.HasRoom()); s.Pinned || chance >= 1 || chance > 0 && random() < chance {
		cached = chunk.Cache()
	}
	return cached, r.Strategy.Onward(m, cached)
}

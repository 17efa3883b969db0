package forward

import (
	"slices"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/replication"
)

// Rules are the two forwarding rules of one node. They do no I/O and keep no
// state, so the daemon and a simulator can both run them.
type Rules struct {
	FIB      *fib.Table
	Strategy replication.RepProb
}

// Gain returns what one request for an object adds to its value at this node,
// and whether the node is its home.
func (r *Rules) Gain(name ccn.Name) (gain float32, atHome bool) {
	home, cost := r.FIB.Home(name)
	atHome = home == r.FIB.Self()
	return r.Strategy.Gain(atHome, cost), atHome
}

// Pinned reports whether an object is placed on this node.
func (r *Rules) Pinned(name ccn.Name) bool {
	entry, _ := r.FIB.Match(name)
	return slices.Contains(entry.Holders, r.FIB.Self())
}

// Asked is what a node knows about the chunk that an Interest asks for.
type Asked interface {
	// Hit reports whether the store answers the Interest, and counts the request
	// if so. It gives the chunk's value and the lowest in the store.
	Hit() (value, lowest float32, ok bool)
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
	Answer  Action = iota // Send the stored chunk, with RepProb.
	Forward               // Wait for the Interest pending on Route, or else send this one.
	Refuse                // Send an Interest Return, with Reason.
)

// A Decision is an Action and its argument.
type Decision struct {
	Action  Action
	RepProb float32
	Route   fib.Route
	Reason  ccn.Reason
}

func refuse(reason ccn.Reason) Decision { return Decision{Action: Refuse, Reason: reason} }

// OnInterest is Algorithm 6 of the ViPeeR paper.
func (r *Rules) OnInterest(in *ccn.Interest, chunk Asked) Decision {
	if value, lowest, ok := chunk.Hit(); ok {
		return Decision{Action: Answer, RepProb: r.Strategy.CalcProb(value, lowest)}
	}
	// Past the home, a copy would only double the one that the home makes.
	if in.Leg < ccn.LegPoP {
		chunk.CountMiss()
	}
	d := r.Route(in)
	calledHome := in.Leg == ccn.LegHome && len(in.Route) == 0
	if d.Action == Forward && calledHome && in.Detour && !chunk.Pending(d.Route) && !chunk.WouldKeep() {
		return refuse(ccn.Declined)
	}
	return d
}

// Route continues an Interest's leg, or starts the next where that one ends.
func (r *Rules) Route(in *ccn.Interest) Decision {
	switch {
	case len(in.Route) > 0 || in.Leg >= ccn.LegPoP:
		return follow(in, fib.Route{Leg: in.Leg, Hops: in.Route, Detour: in.Detour}, true)
	case in.IsPass():
		return r.ToPoP(in)
	}
	after := in.Leg
	if in.Brief {
		after = ccn.LegHome
	}
	route, ok := r.FIB.Next(in.Name, after)
	return follow(in, route, ok)
}

// ToPoP starts the last leg.
func (r *Rules) ToPoP(in *ccn.Interest) Decision {
	route, ok := r.FIB.Next(in.Name, ccn.LegHome)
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
	case len(route.Hops) > 0 && in.HopLimit == 0:
		return refuse(ccn.HopLimit)
	}
	return Decision{Action: Forward, Route: route}
}

// OnReturn decides on an Interest that has come back from a route. The node that
// started a leg which leads nowhere goes on to the next leg.
func (r *Rules) OnReturn(in *ccn.Interest, tried fib.Route, reason ccn.Reason) Decision {
	switch reason {
	case ccn.VersionGone, ccn.Unshareable, ccn.OriginFailed, ccn.Expired, ccn.Looped:
		return refuse(reason) // Every leg ends at the same origin.
	}
	if tried.Leg == in.Leg || tried.Leg >= ccn.LegPoP {
		return refuse(reason)
	}
	route, ok := r.FIB.Next(in.Name, tried.Leg)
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

// OnData is Algorithm 7 of the ViPeeR paper. Whatever it decides, the Data then
// goes to all who wait for it, with the RepProb that is returned. random gives a
// number in [0, 1).
func (r *Rules) OnData(name ccn.Name, repProb float32, chunk Offered, random func() float32) (cached bool, onward float32) {
	if chunk.Stored() {
		return false, repProb
	}
	if _, atHome := r.Gain(name); atHome || r.Pinned(name) || chunk.HasRoom() || random() < repProb {
		cached = chunk.Cache()
	}
	return cached, r.Strategy.UpdateProba(repProb, cached)
}

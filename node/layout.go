package node

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/face"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/replication"
)

// A Layout is what a fleet file says about routes and caching, for the daemon and
// the simulator alike.
type Layout struct {
	*fleet.Fleet
	Topology fib.Topology
	Strategy replication.Strategy
	entries  []fib.Entry
	transit  float64
}

// NewLayout also checks what package fleet cannot.
func NewLayout(f *fleet.Fleet) (*Layout, error) {
	strategy, err := replication.New(f.Strategy)
	if err != nil {
		return nil, f.Refuse("strategy", err)
	}
	t := Topology(f)
	return &Layout{f, t, strategy, entries(f), cmp.Or(f.TransitCost, replication.DefaultTransitCost) * t.MeanCost()}, nil
}

func (l *Layout) vouches(name ccn.Name, head *ccn.Head) bool {
	service, _ := name.Service()
	i := slices.IndexFunc(l.Services, func(s fleet.Service) bool { return s.Name == service })
	return i < 0 || slices.ContainsFunc(l.Services[i].Origins, func(o fleet.Origin) bool { return l.Services[i].Source(o) == head.Source })
}

// Rules returns those of a node that has a view.
func (l *Layout) Rules(self string, view fib.View) forward.Rules {
	return forward.Rules{FIB: fib.New(self, l.Topology, l.entries, view), Strategy: l.Strategy, Transit: l.transit}
}

// Policy returns the part of a store's policy that the file decides.
func (l *Layout) Policy(n *fleet.Node) policy.Config {
	return policy.Config{
		Capacity: n.Capacity(), PinRoom: cmp.Or(int64(n.PinRoom), n.Capacity()/2), LRU: cmp.Or(n.Eviction, l.Strategy.Settings.Eviction) == fleet.LRU,
	}
}

// Topology returns the part of a fleet that carries video.
func Topology(f *fleet.Fleet) (t fib.Topology) {
	fetches := map[string]bool{}
	for _, n := range f.Nodes {
		if fetches[n.Name] = n.Fetches(); n.Caches() {
			t.Nodes = append(t.Nodes, fib.Node{Name: n.Name, Capacity: n.Capacity(), PoP: n.Is(fleet.PoP)})
		} else if n.Fetches() {
			t.Nodes = append(t.Nodes, fib.Node{Name: n.Name})
		}
	}
	for _, l := range f.Links {
		if fetches[l.Between[0]] && fetches[l.Between[1]] {
			t.Links = append(t.Links, fib.Link{A: l.Between[0], B: l.Between[1], Cost: l.Cost})
		}
	}
	return t
}

// entries returns a prefix for each service, and for each folder that is pinned.
func entries(f *fleet.Fleet) (all []fib.Entry) {
	for _, s := range f.Services {
		for _, probe := range []ccn.Probe{ccn.NoProbe, ccn.HeadProbe, ccn.PreflightProbe} {
			all = append(all, fib.Entry{Prefix: ccn.ServicePrefix(s.Name + string(probe))})
		}
	}
	var pins []fib.Entry
	for _, n := range f.Nodes {
		for _, path := range n.Pin {
			s, rest := f.ServiceOf(path)
			pins = append(pins, fib.Entry{Prefix: ccn.ServicePrefix(s.Name) + rest, Holders: []string{n.Name}})
		}
	}
	// Only the longest match counts, so it names the holders of the shorter ones too.
	for _, pin := range pins {
		e := fib.Entry{Prefix: pin.Prefix}
		for _, other := range pins {
			if strings.HasPrefix(pin.Prefix, other.Prefix) {
				e.Holders = append(e.Holders, other.Holders...)
			}
		}
		all = append(all, e)
	}
	return all
}

func (l *Layout) neighbours(self string) (all []face.Neighbour) {
	f, n := l.Fleet, l.Node(self)
	for _, l := range f.Links {
		if i := slices.Index(l.Between, n.Name); i >= 0 && n.Fetches() {
			if other := f.Node(l.Between[1-i]); other.Fetches() {
				all = append(all, face.Neighbour{Name: other.Name, Address: string(other.DialAddress()), TCP: l.Transport == fleet.TLS})
			}
		}
	}
	return all
}

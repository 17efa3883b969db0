package node

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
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
	// Transit is what a byte from an origin costs, in the unit of link costs.
	Transit float64
}

// NewLayout also checks what package fleet cannot.
func NewLayout(f *fleet.Fleet) (*Layout, error) {
	strategy, err := replication.New(f.Strategy)
	if err != nil {
		return nil, f.Refuse("strategy", err)
	}
	t := Topology(f)
	return &Layout{f, t, strategy, cmp.Or(f.TransitCost, replication.DefaultTransitCost) * t.MeanCost()}, nil
}

func (l *Layout) vouches(name ccn.Name, head *ccn.Head) bool {
	service, _ := name.Service()
	i := slices.IndexFunc(l.Services, func(s fleet.Service) bool { return s.Name == service })
	return i < 0 || slices.ContainsFunc(l.Services[i].Origins, func(o fleet.Origin) bool { return l.Services[i].Source(o) == head.Source })
}

// Rules returns those of a node that has a view.
func (l *Layout) Rules(self string, entries *fib.Entries, view fib.View) forward.Rules {
	return forward.Rules{FIB: fib.New(self, l.Topology, entries, view), Strategy: l.Strategy, Transit: l.Transit}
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

// Entries returns a prefix for each service, for each folder that is pinned, and
// for each title of a plan. holds says whether a node has all of one.
func (l *Layout) Entries(p *plan.Plan, holds func(node string, t *plan.Title) bool) *fib.Entries {
	var all, pins []fib.Entry
	for _, s := range l.Services {
		for _, probe := range []ccn.Probe{ccn.NoProbe, ccn.HeadProbe, ccn.PreflightProbe} {
			all = append(all, fib.Entry{Prefix: ccn.ServicePrefix(s.Name + string(probe))})
		}
	}
	for _, n := range l.Nodes {
		for _, path := range n.Pin {
			s, rest := l.ServiceOf(path)
			pins = append(pins, fib.Entry{Prefix: ccn.ServicePrefix(s.Name) + rest, Keepers: []string{n.Name}})
		}
	}
	// Only the longest match counts, so it names the nodes of the pins around it too.
	add := func(e fib.Entry) {
		for _, pin := range pins {
			if strings.HasPrefix(e.Prefix, pin.Prefix) {
				e.Keepers, e.Holders = slices.Concat(e.Keepers, pin.Keepers), slices.Concat(e.Holders, pin.Keepers)
			}
		}
		all = append(all, e)
	}
	for _, pin := range pins {
		add(fib.Entry{Prefix: pin.Prefix})
	}
	for i := range p.Titles {
		t := &p.Titles[i]
		holders := slices.DeleteFunc(slices.Clone(t.Nodes), func(node string) bool { return !holds(node, t) })
		for _, prefix := range t.Prefixes {
			add(fib.Entry{Prefix: prefix, Kinds: t.Kinds, Keepers: t.Nodes, Holders: holders})
		}
	}
	return fib.NewEntries(all...)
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

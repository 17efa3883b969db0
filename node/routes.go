package node

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/face"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/replication"
)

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

func neighbours(f *fleet.Fleet, n *fleet.Node) (all []face.Neighbour) {
	for _, l := range f.Links {
		if i := slices.Index(l.Between, n.Name); i >= 0 && n.Fetches() {
			if other := f.Node(l.Between[1-i]); other.Fetches() {
				all = append(all, face.Neighbour{Name: other.Name, Address: string(other.DialAddress()), TCP: l.Transport == fleet.TLS})
			}
		}
	}
	return all
}

// A layout is what a fleet file says about routes.
type layout struct {
	*fleet.Fleet
	topology   fib.Topology
	entries    []fib.Entry
	neighbours []face.Neighbour
}

func layoutOf(f *fleet.Fleet, self string) *layout {
	return &layout{f, Topology(f), entries(f), neighbours(f, f.Node(self))}
}

// announce tells the other nodes of this one's links, and whether to avoid it.
func (n *Node) announce() {
	n.routing.Lock()
	defer n.routing.Unlock()
	n.gossip.Say(n.faces.Up(), n.stopping.Load() || slices.Contains(n.agent.DrainedNodes(), n.Name))
}

// reroute replaces the forwarding rules with ones for what is known now. It
// returns when time alone will outdate them, or zero.
func (n *Node) reroute() time.Time {
	n.routing.Lock()
	defer n.routing.Unlock()
	l := n.layout.Load()
	states, _ := n.gossip.States()
	view, next := n.watch.View(n.Name, l.topology, states, n.agent.DrainedNodes(), time.Duration(l.HomeGrace), time.Now())
	n.view = view
	n.routes.Store(forward.Rules{
		FIB:      fib.New(n.Name, l.topology, l.entries, view),
		Strategy: replication.RepProb{Transit: cmp.Or(l.TransitCost, replication.DefaultTransitCost) * l.topology.MeanCost()},
	})
	n.steer()
	return next
}

// steer tells the node's tracker how the edges are.
func (n *Node) steer() {
	if t := n.tracker.Load(); t != nil {
		t.SetConditions(n.agent.Conditions())
	}
}

// keepRouting follows the news, and for a tracker the reports.
func (n *Node) keepRouting(ctx context.Context) {
	var reports <-chan time.Time
	if n.Is(fleet.Tracker) {
		reports = time.Tick(250 * time.Millisecond)
	}
	for {
		_, news := n.gossip.States()
		var graceEnds <-chan time.Time
		if next := n.reroute(); !next.IsZero() {
			graceEnds = time.After(time.Until(next))
		}
		for outdated := false; !outdated; {
			outdated = true
			select {
			case <-ctx.Done():
				return
			case <-news:
			case <-n.outdated:
			case <-graceEnds:
			case <-reports:
				n.routing.Lock()
				n.steer()
				n.routing.Unlock()
				outdated = false
			}
		}
	}
}

// refresh brings announcement and routes up to date with a new file, or a drain.
func (n *Node) refresh() {
	if n.faces == nil {
		return
	}
	n.announce()
	n.reroute()
	select {
	case n.outdated <- struct{}{}: // For the new end of a grace period.
	default:
	}
}

// linked reports whether this node knows every link to work.
func (n *Node) linked() bool {
	n.routing.Lock()
	defer n.routing.Unlock()
	return len(n.view.Cut) == 0
}

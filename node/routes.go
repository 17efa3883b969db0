package node

import (
	"cmp"
	"slices"
	"strings"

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

// SetDead tells the node which others to take for dead.
func (n *Node) SetDead(names ...string) {
	n.routing.Lock()
	n.dead = map[string]bool{}
	for _, name := range names {
		n.dead[name] = true
	}
	n.routing.Unlock()
	n.reroute()
}

// reroute replaces the forwarding rules with ones for what is known now.
func (n *Node) reroute() {
	n.routing.Lock()
	defer n.routing.Unlock()
	transit := cmp.Or(n.fleet.TransitCost, replication.DefaultTransitCost) * n.topology.MeanCost()
	n.rules.Store(&forward.Rules{
		FIB:      fib.New(n.Name, n.topology, n.entries, fib.View{Dead: n.dead, Cut: n.faces.Cut()}),
		Strategy: replication.RepProb{Transit: transit},
	})
}

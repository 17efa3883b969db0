package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/face"
)

// Check says what is wrong with a failure in a fleet, if anything.
func (f Failure) Check(network *fleet.Fleet) error {
	carries := func(name string) bool { return network.Node(name) != nil && network.Node(name).Fetches() }
	isIt := func(l fleet.Link) bool {
		return slices.Contains(f.Link, l.Between[0]) && slices.Contains(f.Link, l.Between[1]) && carries(f.Link[0]) && carries(f.Link[1])
	}
	switch {
	case (f.Node == "") == (len(f.Link) == 0):
		return fmt.Errorf("a failure is of one link or one node; write \"link: [NAME, NAME]\" or \"node: NAME\"")
	case f.Node != "" && !carries(f.Node):
		return fmt.Errorf("the fleet has no edge, core, PoP or tracker %q", f.Node)
	case f.Node == "" && (len(f.Link) != 2 || !slices.ContainsFunc(network.Links, isIt)):
		return fmt.Errorf("the fleet has no link between %q", f.Link)
	}
	return nil
}

func (n *network) scheduleFailures() {
	for _, f := range n.Failures {
		at := time.Duration(f.At).Seconds()
		n.events.push(event{at: at, do: func() { n.fail(f, 1) }})
		if f.For > 0 {
			n.events.push(event{at: at + time.Duration(f.For).Seconds(), do: func() { n.fail(f, -1) }})
		}
	}
}

// fail begins a failure with 1, and ends it with -1. Its beginning is noticed as
// late as a daemon would, and then by all nodes at once.
func (n *network) fail(f Failure, change int) {
	h, noticed := n.byName[f.Node], n.now+float64(max(change, 0))*face.DeadAfter.Seconds()
	var ports []*port
	if h == nil {
		ports = []*port{n.byName[f.Link[0]].port(f.Link[1])}
	} else if ports, h.down = h.ports, h.down+change; h.down == 0 && !h.HasDisk() {
		n.emptyStore(h)
		maps.DeleteFunc(n.holders, func(c copyOf, _ bool) bool { return c.node == h.Name })
	}
	for _, p := range ports {
		if p.cut == 0 {
			p.noticed, p.back.noticed = noticed, noticed
		}
		p.cut, p.back.cut = p.cut+change, p.back.cut+change
	}
	n.findStandIns()
	n.events.push(event{at: noticed, do: n.reroute})
}

// findStandIns sends the viewers of each edge that is down to the nearest that is not.
func (n *network) findStandIns() {
	for _, h := range n.edges {
		if h.standIn = nil; h.down == 0 {
			continue
		}
		paths := n.layout.Topology.Paths(h.Name, func(fib.Link) bool { return true })
		for _, other := range n.hosts {
			if path, reached := paths[other.Name]; reached && other.down == 0 && other.Is(fleet.Edge) && (h.standIn == nil || path.Cost < paths[h.standIn.Name].Cost) {
				h.standIn = other
			}
		}
	}
}

// reroute gives every host the rules for the links that are known to work.
func (n *network) reroute() {
	states := map[string]ccn.LinkState{}
	for _, h := range n.hosts {
		var up []string
		for _, p := range h.ports {
			if p.cut == 0 || p.noticed > n.now {
				up = append(up, p.name)
			}
		}
		slices.Sort(up)
		states[h.Name] = ccn.LinkState{Up: up}
	}
	graceEnds := map[time.Time]bool{}
	for _, h := range n.hosts {
		var view fib.View
		if len(n.Failures) > 0 {
			var next time.Time
			view, next = h.watch.View(h.Name, n.layout.Topology, states, nil, time.Duration(n.Fleet.HomeGrace), moment(n.now))
			if !next.IsZero() && !graceEnds[next] && !n.graceEnds[next] {
				n.events.push(event{at: secondsAt(next.Add(time.Millisecond)), do: n.reroute})
			}
			graceEnds[next] = true
		}
		n.install(h, view)
	}
	n.graceEnds = graceEnds
}

package node

import (
	"context"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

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
	view, next := n.watch.View(n.Name, l.Topology, states, n.agent.DrainedNodes(), time.Duration(l.HomeGrace), time.Now())
	n.view = view
	n.routes.Store(l.Rules(n.Name, n.entries, view))
	n.steer()
	return next
}

// place is reroute for when the pins or the plan's holders may have changed too.
func (n *Node) place() {
	n.routing.Lock()
	n.entries = n.layout.Load().Entries(n.agent.Placement())
	n.routing.Unlock()
	n.reroute()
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

// refresh brings announcement and routes up to date with a new file, a drain or a plan.
func (n *Node) refresh() {
	if n.faces == nil {
		return
	}
	n.announce()
	n.place()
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

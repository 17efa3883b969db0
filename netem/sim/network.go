package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/node/gossip"
	"github.com/vipeer-cdn/vipeer/replication"
)

// A network is one run: the nodes, what they hold, and the packets under way.
type network struct {
	Config
	layout  *node.Layout
	entries *fib.Entries
	hosts   []*host // In the order of the topology.
	byName  map[string]*host
	edges   []*host // In the order of the trace.
	catalogue
	tally
	planning

	now        float64
	events     queue
	random     func() float32
	agreements []*fib.Table       // One for each set of nodes that agree about homes.
	graceEnds  map[time.Time]bool // For which a rerouting is scheduled.
	scratch
}

// A host is a node.
type host struct {
	*fleet.Node
	index int32
	tier  tier
	store
	rules     *forward.Rules
	view      fib.View
	agreement int32 // Its place in agreements, from 1.
	watch     gossip.Watch
	ports     []*port
	byName    map[string]*port // If there are many.
	transit   *port            // At a PoP: from the origin.
	down      int              // The failures that hold it down.
	standIn   *host            // For its viewers, meanwhile.
	result    NodeResult
}

// A port is one way of a link.
type port struct {
	from, to *host
	name     string // Of to.
	back     *port
	delay    float64
	perByte  float64 // Seconds, or 0 for no limit.
	free     float64 // When it has sent all that it was given.
	bytes    int64
	cut      int     // The failures that hold it down.
	noticed  float64 // When its ends find out.
}

func newPort(from, to *host, delay fleet.Duration, rate fleet.Rate) *port {
	p := &port{from: from, to: to, name: to.Name, delay: time.Duration(delay).Seconds()}
	if rate > 0 {
		p.perByte = 8 / float64(rate)
	}
	return p
}

const manyPorts = 12

func (h *host) port(neighbour string) *port {
	if len(h.ports) > manyPorts {
		return h.byName[neighbour]
	}
	for _, p := range h.ports {
		if p.name == neighbour {
			return p
		}
	}
	return nil
}

// scaled returns the fleet as this run has it.
func (c Config) scaled() (*node.Layout, error) {
	f := *c.Fleet
	strategy, _, err := splitPlanning(c.Strategy)
	if err != nil {
		return nil, err
	}
	f.Strategy, f.Nodes = strategy, slices.Clone(f.Nodes)
	for i := range f.Nodes {
		n, scale := &f.Nodes[i], cmp.Or(c.Scale, 1)
		capacity := scale * float64(n.Capacity())
		if !(capacity >= 1 && capacity < 1<<60) {
			return nil, fmt.Errorf("a size of %v leaves node %s with %.3g bytes; give a number above zero, such as 0.5 or 2", scale, n.Name, capacity)
		}
		if n.PinRoom = fleet.Size(scale * float64(n.PinRoom)); n.HasDisk() {
			n.Disk, n.Disks = fleet.Size(capacity), nil
		} else {
			n.RAM = fleet.Size(capacity)
		}
	}
	if _, err := replication.New(strategy); err != nil { // It may not come from the file.
		return nil, err
	}
	return node.NewLayout(&f)
}

func newNetwork(config Config) (_ *network, err error) {
	n := &network{Config: config, byName: map[string]*host{}, random: rand.New(rand.NewPCG(config.Seed, 0x73696d)).Float32}
	if n.layout, err = config.scaled(); err != nil {
		return nil, err
	}
	for i := range n.layout.Nodes {
		if config := &n.layout.Nodes[i]; config.Fetches() {
			h := &host{Node: config, index: int32(len(n.hosts)), tier: tierOf(config), byName: map[string]*port{}}
			if h.Is(fleet.PoP) {
				h.transit = newPort(nil, h, n.Fleet.OriginDelay, n.Fleet.OriginRate)
			}
			n.hosts, n.byName[h.Name] = append(n.hosts, h), h
		}
	}
	for _, l := range n.Fleet.Links {
		if a, b := n.byName[l.Between[0]], n.byName[l.Between[1]]; a != nil && b != nil {
			there, back := newPort(a, b, l.Delay, l.Rate), newPort(b, a, l.Delay, l.Rate)
			there.back, back.back = back, there
			a.ports, a.byName[b.Name], b.ports, b.byName[a.Name] = append(a.ports, there), there, append(b.ports, back), back
		}
	}
	for _, name := range n.Trace.Edges {
		h := n.byName[name]
		if h == nil || !h.Is(fleet.Edge) {
			return nil, fmt.Errorf("the trace has requests at %q, which is no edge of the fleet", name)
		}
		n.edges = append(n.edges, h)
	}
	if err := n.cutObjects(); err != nil {
		return nil, err
	}
	for _, h := range n.hosts {
		n.emptyStore(h)
	}
	n.entries = n.layout.Entries(&plan.Plan{}, nil)
	n.reroute()
	n.scheduleFailures()
	return n, nil
}

// install gives a host the rules for a view.
func (n *network) install(h *host, view fib.View) {
	h.rules, h.view = new(n.layout.Rules(h.Name, n.entries, view)), view
	i := len(n.agreements) - 1
	for i >= 0 && !n.agreements[i].Agrees(h.rules.FIB) {
		i--
	}
	if i < 0 {
		i, n.agreements = len(n.agreements), append(n.agreements, h.rules.FIB)
	}
	h.agreement, n.agreements[i] = int32(i+1), h.rules.FIB // The next host then has the very same entries.
}

// Package tracker is the dTracker: it picks a viewer's edges, points manifests at
// them, and steers players between them.
//
// A viewer's address leads to an audience, which has the fleet's edges in the order
// of their distance. Edges at one distance share the titles among them. What the
// control plane says of each edge's condition is applied last, to each request.
package tracker

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gaissmai/bart"
	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A Tracker is safe for concurrent use.
type Tracker struct {
	geofeed  string
	fleet    *fleet.Fleet
	self     *fleet.Node
	topology fib.Topology

	edges  []edge
	byName map[string]int
	sites  [][]int // The edges of each.

	prefixes  bart.Table[match]
	audiences []*audience // The first is that of viewers whom no prefix matches.

	health atomic.Pointer[health]
}

type edge struct {
	*fleet.Node
	urls    [2]string // For viewers over HTTP, and over HTTPS.
	seed    uint64
	site    int
	storage float64
}

func (e *edge) url(secure bool) string {
	if secure {
		return e.urls[1]
	}
	return e.urls[0]
}

// New returns the tracker on the node self. It reads the fleet's geofeed.
func New(f *fleet.Fleet, self *fleet.Node, topology fib.Topology) (*Tracker, error) {
	geofeed, err := f.LoadGeofeed()
	if err != nil {
		return nil, err
	}
	t := &Tracker{fleet: f, self: self, topology: topology, byName: map[string]int{}}
	sites := map[string]int{}
	for i, n := range f.With(fleet.Edge) {
		name := cmp.Or(strings.ToLower(n.Site), "\n"+n.Name) // An edge that names no site is one of its own.
		site, known := sites[name]
		if !known {
			site = len(t.sites)
			sites[name], t.sites = site, append(t.sites, nil)
		}
		t.sites[site], t.byName[n.Name] = append(t.sites[site], i), i
		t.edges = append(t.edges, edge{n, [2]string{n.PlayerURL(false), n.PlayerURL(true)}, xxh3.HashString(n.Name), site, float64(n.Capacity())})
	}
	t.geofeed = geofeed.Sum
	t.addAudiences(geofeed)
	t.health.Store(t.healthOf(nil))
	return t, nil
}

// onlyEdge reports whether the tracker has nowhere to send viewers but to itself.
func (t *Tracker) onlyEdge() bool { return len(t.edges) == 1 && t.edges[0].Name == t.self.Name }

// A Condition is what is known of an edge. The zero Condition is healthy.
type Condition struct {
	Down, Drained bool
	// Shed is the share of its viewers, from 0 to 1, that an overloaded edge wants
	// sent elsewhere.
	Shed float64
}

func (c Condition) usable() bool { return !c.Down && !c.Drained }

// health is the conditions at one time. It never changes.
type health struct {
	given map[string]Condition
	edges []Condition
	// spare says that some edge could take more. Otherwise, moving viewers would only
	// cost misses.
	spare bool
}

// SetConditions replaces what is known of the edges. Those left out are healthy.
// The caller keeps the map.
func (t *Tracker) SetConditions(conditions map[string]Condition) {
	if !maps.Equal(t.health.Load().given, conditions) {
		t.health.Store(t.healthOf(conditions))
	}
}

func (t *Tracker) healthOf(conditions map[string]Condition) *health {
	h := &health{given: maps.Clone(conditions), edges: make([]Condition, len(t.edges))}
	for i, e := range t.edges {
		h.edges[i] = conditions[e.Name]
	}
	h.spare = slices.ContainsFunc(h.edges, func(c Condition) bool { return c.usable() && c.Shed <= 0 })
	return h
}

// Retired reports whether the tracker is the only edge, and should be left.
func (t *Tracker) Retired() bool { return t.onlyEdge() && !t.health.Load().edges[0].usable() }

// GeofeedSum tells the texts of geofeeds apart. It is empty without one.
func (t *Tracker) GeofeedSum() string { return t.geofeed }

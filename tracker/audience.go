package tracker

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"sync"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A match is what a prefix stands for.
type match struct {
	audience int32
	line     int32 // In the geofeed; 0 for a prefix from clients.
}

// An audience is the viewers who have the same sites for their own.
type audience struct {
	sites []int
	// order is every edge, the nearest first. It is worked out for the first viewer,
	// so that a large fleet starts without a search from each of its sites.
	order func() []rank
}

// A rank is the index of an edge, with what is known of its tier: the edges at the
// same distance. It is small because each audience has one for each edge.
type rank uint16

const (
	endsTier    rank = 1 << 15
	byBandwidth rank = 1 << 14 // Every edge of the tier states one.
)

func (r rank) edge() int { return int(r &^ (endsTier | byBandwidth)) }

// addAudiences fills the table of prefixes.
func (t *Tracker) addAudiences(geofeed *fleet.Geofeed) {
	known := map[string]int32{}
	audienceOf := func(sites []int) int32 {
		sites = slices.Compact(slices.Sorted(slices.Values(sites)))
		key := fmt.Sprint(sites)
		if _, ok := known[key]; !ok {
			a := &audience{sites: sites}
			a.order = sync.OnceValue(func() []rank { return t.orderBy(t.distances(a)) })
			known[key], t.audiences = int32(len(t.audiences)), append(t.audiences, a)
		}
		return known[key]
	}
	audienceOf(nil)

	byRegion, byPrefix := map[string][]int{}, map[netip.Prefix][]int{}
	for _, e := range t.edges {
		for _, region := range e.Regions() {
			byRegion[region] = append(byRegion[region], e.site)
		}
		for _, clients := range e.Clients {
			byPrefix[clients.Prefix] = append(byPrefix[clients.Prefix], e.site)
		}
	}
	regions, places := map[string]int32{}, make([]int32, len(geofeed.Places))
	for _, e := range t.edges {
		for _, region := range e.Regions() {
			if regions[region] == 0 {
				regions[region] = audienceOf(byRegion[region])
			}
		}
	}
	for i, place := range geofeed.Places {
		places[i] = cmp.Or(regions[place[0]], regions[place[1]], regions[place[2]])
	}
	for _, row := range geofeed.Rows {
		if audience := places[row.Place]; audience != 0 { // A row that no edge claims hides no shorter one.
			t.prefixes.Insert(row.Prefix, match{audience, row.Line})
		}
	}
	for prefix, sites := range byPrefix {
		t.prefixes.Insert(prefix, match{audience: audienceOf(sites)})
	}
}

// distances returns what the links cost from an audience to each edge's site.
func (t *Tracker) distances(a *audience) []float64 {
	topology, from := t.topology, t.self.Name
	if len(a.sites) > 0 {
		// The viewers are a node that is at no distance from their own edges.
		from = "the viewers"
		topology.Nodes, topology.Links = append(slices.Clip(topology.Nodes), fib.Node{Name: from}), slices.Clip(topology.Links)
		for _, site := range a.sites {
			for _, i := range t.sites[site] {
				topology.Links = append(topology.Links, fib.Link{A: from, B: t.edges[i].Name})
			}
		}
	}
	paths := topology.Paths(from, func(fib.Link) bool { return true })
	distances := make([]float64, len(t.edges))
	for _, site := range t.sites {
		nearest := math.Inf(1)
		for _, i := range site {
			if path, ok := paths[t.edges[i].Name]; ok {
				nearest = min(nearest, path.Cost)
			}
		}
		for _, i := range site {
			distances[i] = nearest
		}
	}
	return distances
}

func (t *Tracker) orderBy(distances []float64) []rank {
	order := make([]rank, len(t.edges))
	for i := range order {
		order[i] = rank(i)
	}
	slices.SortStableFunc(order, func(a, b rank) int { return cmp.Compare(distances[a], distances[b]) })
	for start, i := 0, 0; i < len(order); i++ {
		if i+1 < len(order) && distances[order[i+1]] == distances[order[i]] {
			continue
		}
		if tier := order[start : i+1]; !slices.ContainsFunc(tier, func(r rank) bool { return t.edges[r].Bandwidth == 0 }) {
			for j := range tier {
				tier[j] |= byBandwidth
			}
		}
		order[i], start = order[i]|endsTier, i+1
	}
	return order
}

package tracker

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// mostListed is how many edges a manifest names.
const mostListed = 3

// A Choice is the edges for one viewer and title, the best first.
type Choice struct {
	edges [mostListed]int
	count int
}

// None reports whether no edge is left.
func (c Choice) None() bool { return c.count == 0 }

// AppendKey appends bytes that tell this choice from the tracker's others.
func (c Choice) AppendKey(key []byte) []byte {
	key = append(key, byte(c.count))
	for _, i := range c.edges[:c.count] {
		key = binary.BigEndian.AppendUint16(key, uint16(i))
	}
	return key
}

func (c *Choice) has(edge int) bool { return slices.Contains(c.edges[:c.count], edge) }

// Choose returns the edges for a viewer of what has a name. It allocates nothing.
func (t *Tracker) Choose(viewer netip.Addr, name ccn.Name) Choice {
	if t.onlyEdge() {
		return Choice{count: 1}
	}
	r := t.rankingFor(viewer, titleOf(name))
	return r.choose()
}

// URL returns where the best edge of a choice is.
func (t *Tracker) URL(c Choice, secure bool) string { return t.edges[c.edges[0]].url(secure) }

// titleOf hashes as a rendezvous.Set hashes its keys.
func titleOf(name ccn.Name) uint64 { return xxh3.HashString(name.Folder()) }

// A ranking is the edges as one viewer of one title should prefer them.
type ranking struct {
	*Tracker
	order         []rank
	conditions    *health
	viewer, title uint64
}

func (t *Tracker) rankingFor(viewer netip.Addr, title uint64) ranking {
	found, _ := t.prefixes.Lookup(plain(viewer))
	return ranking{t, t.audiences[found.audience].order(), t.health.Load(), Identity(viewer), title}
}

// Identity hashes a viewer's IPv4 address, or the /64 of its IPv6 one, whose rest changes from day to day.
func Identity(viewer netip.Addr) uint64 {
	address := viewer.As16()
	if plain(viewer).Is4() {
		return rendezvous.Mix(binary.BigEndian.Uint64(address[8:]))
	}
	return rendezvous.Mix(binary.BigEndian.Uint64(address[:8]))
}

func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

// A standing is how willing an edge is to take a viewer.
type standing uint8

const (
	willing standing = iota
	shedding
	drained
	down
)

func (r *ranking) standing(edge int) standing {
	switch c := &r.conditions.edges[edge]; {
	case c.Down:
		return down
	case c.Drained:
		return drained
	case c.Shed > 0 && r.conditions.spare && rendezvous.Fraction(r.viewer^r.edges[edge].seed) < c.Shed:
		return shedding
	}
	return willing
}

func (r *ranking) choose() (c Choice) {
	for c.count < mostListed {
		next, found := 0, false
		if home := r.edges[c.edges[0]].site; c.count == mostListed-1 && r.edges[c.edges[1]].site == home {
			// What takes down one edge may take down its site.
			next, found = r.best(shedding, func(i int) bool { return r.edges[i].site != home })
		}
		if !found {
			if next, found = r.best(shedding, func(i int) bool { return !c.has(i) }); !found {
				break
			}
		}
		c.edges[c.count], c.count = next, c.count+1
	}
	return c
}

// best returns the first of the wanted edges, if any stands no lower than worst.
func (r *ranking) best(worst standing, wanted func(edge int) bool) (edge int, found bool) {
	for s := willing; s <= worst; s++ {
		// Within a tier, this picks as a rendezvous.Set of the candidates would.
		highest := 0.0
		for _, at := range r.order {
			i := at.edge()
			weight := r.edges[i].storage
			if at&byBandwidth != 0 {
				weight = float64(r.edges[i].Bandwidth)
			}
			if score := rendezvous.Score(r.title^r.edges[i].seed, weight, highest); score > highest && r.standing(i) == s && wanted(i) {
				edge, found, highest = i, true, score
			}
			if found && at&endsTier != 0 {
				return edge, true
			}
		}
	}
	return 0, false
}

// sorted appends the wanted edges in their order, those in a bad state last.
func (r *ranking) sorted(edges []int, wanted func(edge int) bool) []int {
	taken := make([]bool, len(r.edges))
	for _, i := range edges {
		taken[i] = true
	}
	for {
		next, found := r.best(down, func(i int) bool { return !taken[i] && wanted(i) })
		if !found {
			return edges
		}
		edges, taken[next] = append(edges, next), true
	}
}

// Name returns that of the best edge of a choice, or "".
func (t *Tracker) Name(c Choice) string {
	if c.None() {
		return ""
	}
	return t.edges[c.edges[0]].Name
}

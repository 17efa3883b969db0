package place

import (
	"math/bits"
	"slices"
)

// A layout is a placement as the solvers keep it: for each title, a bit for each site.
type layout struct {
	words int
	bits  []uint64
}

func newLayout(titles, sites int) layout {
	words := (sites + 63) / 64
	return layout{words, make([]uint64, titles*words)}
}

func (l layout) clone() layout        { return layout{l.words, slices.Clone(l.bits)} }
func (l layout) row(t int) []uint64   { return l.bits[t*l.words : (t+1)*l.words] }
func (l layout) has(t, site int) bool { return l.bits[t*l.words+site>>6]>>(site&63)&1 != 0 }
func (l layout) add(t, site int)      { l.bits[t*l.words+site>>6] |= 1 << (site & 63) }
func (l layout) flip(t, site int)     { l.bits[t*l.words+site>>6] ^= 1 << (site & 63) }

// holders lists the sites that have a title, in the memory of buffer.
func (l layout) holders(t int, buffer []int32) []int32 {
	sites := buffer[:0]
	for w, word := range l.row(t) {
		for ; word != 0; word &= word - 1 {
			sites = append(sites, int32(w*64+bits.TrailingZeros64(word)))
		}
	}
	return sites
}

func (p *problem) emptyLayout() layout { return newLayout(len(p.titles), len(p.Sites)) }

// layoutOf leaves out the titles that nobody asks for.
func (p *problem) layoutOf(placement Placement) layout {
	l := p.emptyLayout()
	for site, titles := range placement[:min(len(placement), len(p.Sites))] {
		for _, title := range titles {
			if t, ok := slices.BinarySearch(p.titles, title); ok {
				l.add(t, site)
			}
		}
	}
	return l
}

func (p *problem) placementOf(l layout) Placement {
	placement := slices.Repeat(Placement{{}}, len(p.Sites))
	var sites []int32
	for t, title := range p.titles {
		sites = l.holders(t, sites)
		for _, site := range sites {
			placement[site] = append(placement[site], title)
		}
	}
	return placement
}

// fills is what the copies of a layout cost.
func (p *problem) fills(l layout) (cost float64) {
	if len(p.FillCost) == 0 {
		return 0
	}
	var sites []int32
	for t := range p.titles {
		sites = l.holders(t, sites)
		for _, site := range sites {
			cost += p.copyCost(t, int(site))
		}
	}
	return cost
}

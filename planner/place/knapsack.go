package place

import (
	"cmp"
	"slices"
)

// An item is a title that a site could store.
type item struct {
	title, order int32
	density      float64 // What it saves for each unit of size.
}

// pack keeps, at the front of items, the densest that fit in room. It returns
// them, and the density of the first that did not fit. Ties go to the earlier item.
func (p *problem) pack(items []item, room float64) (packed []item, margin float64) {
	for i := range items {
		items[i].order = int32(i)
	}
	slices.SortFunc(items, func(a, b item) int { // A stable sort takes three times as long.
		return cmp.Or(cmp.Compare(b.density, a.density), int(a.order-b.order))
	})
	packed = items[:0]
	for _, it := range items {
		if size := p.size[it.title]; size <= room {
			room -= size
			packed = append(packed, it)
		} else {
			margin = max(margin, it.density)
		}
	}
	return packed, margin
}

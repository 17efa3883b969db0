package manifest

import (
	"cmp"
	"slices"
)

// A span is the bytes from start up to, but not including, end.
type span struct{ start, end int }

// at returns the empty span where an insertion goes.
func at(offset int) span { return span{offset, offset} }

// An edit puts text in place of a span.
type edit struct {
	span
	text string
}

// splice returns a copy of part of src with edits applied. They must lie within
// that part and not overlap. Insertions at one offset keep their order.
func splice(src string, part span, edits []edit) []byte {
	byOffset := func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) }
	if !slices.IsSortedFunc(edits, byOffset) {
		slices.SortStableFunc(edits, byOffset)
	}
	size := part.end - part.start
	for _, e := range edits {
		size += len(e.text) - (e.end - e.start)
	}
	out, next := make([]byte, 0, size), part.start
	for _, e := range edits {
		out = append(append(out, src[next:e.start]...), e.text...)
		next = e.end
	}
	return append(out, src[next:part.end]...)
}

func spliceAll(src string, edits []edit) []byte { return splice(src, span{0, len(src)}, edits) }

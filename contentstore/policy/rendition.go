package policy

import (
	"strings"

	"github.com/zeebo/xxh3"
)

// Rendition returns what the segments of one rendition have in common: the path
// without the last number of its file name. It is 0 for a path that has none.
func Rendition(path string) uint64 {
	const digits = "0123456789"
	file := strings.LastIndexByte(path, '/') + 1
	if dot := strings.LastIndexByte(path, '.'); dot > file {
		path = path[:dot] // Or the 4 of ".m4s" would be the number.
	}
	end := strings.LastIndexAny(path, digits) + 1
	if end <= file {
		return 0
	}
	return xxh3.HashStringSeed(path[end:], xxh3.HashString(strings.TrimRight(path[:end], digits))) | 1
}

// renditions keeps the mean value of the segments of recent renditions, so that
// the next segment of a premiere is admitted on its first request. A rendition
// takes over the row of any other that it collides with.
type renditions [4096]struct {
	key      uint64
	sum      float32
	segments float32
}

func (r *renditions) add(key uint64, value float32, newSegment bool) {
	row := &r[key>>1%uint64(len(r))]
	if row.key != key {
		row.key, row.sum, row.segments, newSegment = key, 0, 0, true
	}
	row.sum += value
	if newSegment {
		row.segments++
	}
}

func (r *renditions) mean(key uint64) float32 {
	if row := &r[key>>1%uint64(len(r))]; key != 0 && row.key == key {
		return row.sum / row.segments
	}
	return 0
}

func (r *renditions) scale(factor float32) {
	for i := range r {
		r[i].sum *= factor
	}
}

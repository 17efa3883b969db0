package policy

import (
	"math"
	"math/bits"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// renditions keeps the mean value of the segments of recent renditions, so that
// the next segment of a premiere is admitted on its first request. A rendition
// takes over the row of any other that it collides with.
type renditions [4096]rendition

type rendition struct {
	key      uint64
	sum      float32
	segments float32
	// A row can be younger than its segments, as after a restart. They are then not
	// new to the node, so a HyperLogLog counts them.
	ranks [32]uint8
}

func (r *renditions) add(key, segment uint64, value float32, newSegment bool) {
	row := &r[key>>1%uint64(len(r))]
	if row.key != key {
		*row, newSegment = rendition{key: key}, true
	}
	row.sum += value
	if newSegment {
		row.segments++
	}
	hash := rendezvous.Mix(segment)
	if rank, at := uint8(bits.LeadingZeros64(hash)+1), hash%uint64(len(row.ranks)); rank > row.ranks[at] {
		const belowItsError = 0.7
		row.ranks[at] = rank
		row.segments = max(row.segments, float32(belowItsError*row.distinct()))
	}
}

func (r *rendition) distinct() float64 {
	const registers, bias = float64(len(r.ranks)), 0.697
	var sum, empty float64
	for _, rank := range r.ranks {
		if sum += math.Ldexp(1, -int(rank)); rank == 0 {
			empty++
		}
	}
	if estimate := bias * registers * registers / sum; estimate > 2.5*registers || empty == 0 {
		return estimate
	}
	return registers * math.Log(registers/empty)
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

package policy

import "math"

// recency gives out the values of LRU: each is the next float32 after the last,
// which lasts for two thousand million requests where adding one would not.
type recency struct{ bits uint32 }

const lastRecency = 0x7f000000

func (r *recency) next(ranked *ranking) float32 {
	if r.bits++; r.bits >= lastRecency {
		r.bits = r.bits/2 + 1
		for i, item := range ranked.items {
			if item.value != pinned {
				ranked.items[i].value = math.Float32frombits(math.Float32bits(item.value) / 2)
			}
		}
	}
	return math.Float32frombits(r.bits)
}

func (r *recency) saw(value float32) { r.bits = max(r.bits, math.Float32bits(value)) }

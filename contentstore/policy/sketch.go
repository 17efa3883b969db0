package policy

import (
	"math"
	"math/bits"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// A sketch is a count-min sketch of the values of chunks that are not stored.
// It can overestimate, and never underestimates.
type sketch []float32

// newSketch rounds the number of counters down to a power of two.
func newSketch(counters int) sketch { return make(sketch, 1<<(bits.Len(uint(counters))-1)) }

func (s sketch) cells(key uint64) [4]*float32 {
	a, mask := rendezvous.Mix(key), uint64(len(s)-1)
	b := rendezvous.Mix(a)
	return [4]*float32{&s[a&mask], &s[a>>32&mask], &s[b&mask], &s[b>>32&mask]}
}

func (s sketch) get(key uint64) float32 {
	value := float32(math.MaxFloat32)
	for _, cell := range s.cells(key) {
		value = min(value, *cell)
	}
	return value
}

// raise makes the estimate at least value, and touches no cell that is higher.
func (s sketch) raise(key uint64, value float32) {
	for _, cell := range s.cells(key) {
		*cell = max(*cell, value)
	}
}

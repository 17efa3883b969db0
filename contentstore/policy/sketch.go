package policy

import (
	"math"
	"math/bits"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// A sketch is a count-min sketch of the values of chunks that are not stored.
// It can overestimate, and never underestimates.
//
// A key's cells lie in one line of the CPU's cache. They hold the bits of floats
// that are not negative, which compare as the floats do, and faster.
type sketch []uint32

const lineCells = 16

// newSketch rounds the number of counters down to a power of two.
func newSketch(counters int) sketch { return make(sketch, 1<<(bits.Len(uint(counters))-1)) }

func (s sketch) cells(key uint64) (a, b, c, d *uint32) {
	h := rendezvous.Mix(key)
	line := (*[lineCells]uint32)(s[h>>8*lineCells&uint64(len(s)-1):])
	return &line[h&3], &line[4+h>>2&3], &line[8+h>>4&3], &line[12+h>>6&3]
}

func (s sketch) get(key uint64) float32 {
	a, b, c, d := s.cells(key)
	return math.Float32frombits(min(*a, *b, *c, *d))
}

// add adds to the estimate, and returns what it was. Like raise, it touches no
// cell that is higher.
func (s sketch) add(key uint64, more float32) (before float32) {
	a, b, c, d := s.cells(key)
	before = math.Float32frombits(min(*a, *b, *c, *d))
	v := math.Float32bits(before + more)
	*a, *b, *c, *d = max(*a, v), max(*b, v), max(*c, v), max(*d, v)
	return before
}

// raise makes the estimate at least value.
func (s sketch) raise(key uint64, value float32) {
	a, b, c, d := s.cells(key)
	v := math.Float32bits(value)
	*a, *b, *c, *d = max(*a, v), max(*b, v), max(*c, v), max(*d, v)
}

func (s sketch) scale(factor float32) {
	for i, cell := range s {
		s[i] = math.Float32bits(factor * math.Float32frombits(cell))
	}
}

package policy

import (
	"maps"
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// halfLives are the rates of decay to choose from, in turnovers. A stable
// catalogue wants the first and catch-up TV one of the last.
var halfLives = [...]float64{20, 5, 1.25, 0.3, 0.08}

const (
	shadowChunks   = 2048 // The most that a shadow holds before the sample is halved.
	shadowCounters = 16 * shadowChunks
	tolerance      = 1.1 // A longer half-life wins unless it misses this much more.
	memory         = 4   // The half-life of the shadows' scores, in turnovers.
)

// A tuner picks the half-life. For each candidate it runs a shadow cache, of
// names only and half the store's size, on a sample of the home requests.
type tuner struct {
	shadows [len(halfLives)]shadow
	sample  uint64  // Keys are in the sample when these bits of their hash are zero.
	elapsed float64 // Turnovers that the shadows have not yet been aged by.
	age     float64 // Those that they have.
	chosen  int
}

type shadow struct {
	ledger
	ids    map[uint64]ID
	keys   []uint64 // By ID.
	free   []ID
	missed float64
}

func newTuner(capacity int64) *tuner {
	t := &tuner{}
	for i := range t.shadows {
		t.shadows[i] = shadow{ledger: newLedger(capacity/2, shadowCounters), ids: map[uint64]ID{}}
	}
	return t
}

func (t *tuner) halfLife() float64 { return halfLives[t.chosen] }

func (t *tuner) sampled(key uint64) bool { return rendezvous.Mix(^key)&t.sample == 0 }

// observe takes in n requests for a chunk, in which some turnovers passed.
func (t *tuner) observe(key uint64, size int64, n int, turnovers float64) {
	t.elapsed += turnovers
	if !t.sampled(key) {
		return
	}
	best, crowded, fade := math.Inf(1), false, math.Exp2(-t.elapsed/memory)
	for i := range t.shadows {
		s := &t.shadows[i]
		s.age(t.elapsed / halfLives[i])
		s.missed *= fade
		s.request(key, size, n)
		best, crowded = min(best, s.missed), crowded || len(s.ids) > shadowChunks
	}
	// Until the shadows have had to evict, their scores are all the same.
	if t.age, t.elapsed = t.age+t.elapsed, 0; t.age >= 1 {
		for t.chosen = 0; t.shadows[t.chosen].missed > tolerance*best; {
			t.chosen++
		}
	}
	if crowded {
		t.halveSample()
	}
}

func (t *tuner) halveSample() {
	t.sample = t.sample<<1 | 1
	for i := range t.shadows {
		s := &t.shadows[i]
		s.capacity /= 2
		for _, key := range slices.Sorted(maps.Keys(s.ids)) {
			if !t.sampled(key) {
				s.evict(s.ids[key])
			}
		}
	}
}

func (s *shadow) request(key uint64, size int64, n int) {
	if id, stored := s.ids[key]; stored {
		s.hit(id, float32(n))
		return
	}
	s.miss(key, float32(n))
	value := s.absent.get(key)
	losers, admitted := s.outbid(value, size, 1)
	if !admitted {
		s.missed += float64(size) * float64(n)
		return
	}
	s.missed += float64(size)
	for _, id := range losers {
		s.evict(id)
	}
	id := ID(len(s.keys))
	if last := len(s.free) - 1; last >= 0 {
		id, s.free = s.free[last], s.free[:last]
		s.keys[id] = key
	} else {
		s.keys = append(s.keys, key)
	}
	s.ids[key] = id
	s.add(id, value, size)
}

func (s *shadow) evict(id ID) {
	s.drop(id, s.keys[id])
	delete(s.ids, s.keys[id])
	s.free = append(s.free, id)
}

package policy

import (
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// halfLives are the rates of decay to choose from, in turnovers. A stable
// catalogue wants the first and catch-up TV one of the last.
var halfLives = [...]float64{40, 8, 1.6, 0.35, 0.08}

const (
	shadowChunks = 1024 // The most that a shadow holds before the sample is halved.
	recordsEach  = 16   // For each chunk of a shadow.
	ways         = 4
	tolerance    = 1.02 // A longer half-life wins unless it misses this much more.
	memory       = 4    // The half-life of the shadows' scores, in turnovers.
)

// A tuner picks the half-life. For each candidate it runs a shadow cache, of
// names only and half the store's size, on a sample of the home requests.
type tuner struct {
	shadows  [len(halfLives)]shadow
	records  []record // In sets of ways.
	capacity int64    // Of a shadow.
	sample   uint32   // Names are in the sample when these of their bits are zero.
	elapsed  float64  // Turnovers that the shadows have not yet been aged by.
	age      float64  // Those that they have.
	chosen   int
}

// A record is what a chunk is worth to each shadow. One that no shadow holds can be lost.
type record struct {
	name   uint32 // A hash of the key; 0 in an unused record.
	held   uint32 // A bit for each shadow.
	values [len(halfLives)]float32
	_      uint32 // Two fill a line of the CPU's cache.
}

type shadow struct {
	// heap has the least value first. An entry's is brought up to date only when it gets there.
	heap   []shadowEntry
	used   int64
	weight float64
	missed float64
}

type shadowEntry struct {
	value      float32
	name, size uint32
}

func newTuner(capacity int64) *tuner {
	t := &tuner{capacity: capacity / 2, records: make([]record, 64*recordsEach)}
	for i := range t.shadows {
		t.shadows[i].weight = 1
	}
	return t
}

func (t *tuner) halfLife() float64 { return halfLives[t.chosen] }

// find returns the record of a name, for which it makes room if it can.
func (t *tuner) find(name uint32) (r *record) {
	set := (*[ways]record)(t.records[uint64(name*0x9e3779b1)*uint64(len(t.records)/ways)>>32*ways:])
	for i := range set {
		if set[i].name == name {
			return &set[i]
		}
	}
	for i := range set {
		if set[i].held == 0 && (r == nil || set[i].values[2] < r.values[2]) {
			r = &set[i]
		}
	}
	if r != nil {
		*r = record{name: name}
	}
	return r
}

// observe takes in n requests for a chunk, in which some turnovers passed.
func (t *tuner) observe(key uint64, size int64, n int, turnovers float64) {
	const step = 1.0 / 256 // Short beside the shortest half-life.
	if t.elapsed += turnovers; t.elapsed >= step {
		t.pass()
	}
	name := uint32(rendezvous.Mix(^key)) | 1<<31
	if name&t.sample != 0 {
		return
	}
	r := t.find(name)
	if r == nil {
		return
	}
	for i := range t.shadows {
		s := &t.shadows[i]
		if r.values[i] += float32(n) * float32(s.weight); r.held&(1<<i) != 0 {
			continue
		}
		if t.admits(i, r.values[i], size) {
			r.held, s.used, s.missed = r.held|1<<i, s.used+size, s.missed+float64(size)
			s.push(shadowEntry{r.values[i], name, uint32(size)})
		} else {
			s.missed += float64(size) * float64(n)
		}
	}
}

// admits makes room in a shadow, as far as what it holds is worth less than a value.
func (t *tuner) admits(i int, value float32, size int64) bool {
	s := &t.shadows[i]
	for s.used+size > t.capacity {
		if len(s.heap) == 0 || s.heap[0].value >= value {
			return false
		}
		if r := t.find(s.heap[0].name); r.values[i] > s.heap[0].value {
			s.heap[0].value = r.values[i]
		} else {
			r.held, s.used = r.held&^(1<<i), s.used-int64(s.heap[0].size)
			s.heap[0], s.heap = s.heap[len(s.heap)-1], s.heap[:len(s.heap)-1]
		}
		s.sink()
	}
	return true
}

func (s *shadow) push(e shadowEntry) {
	at := len(s.heap)
	for s.heap = append(s.heap, e); at > 0 && s.heap[(at-1)/2].value > e.value; at = (at - 1) / 2 {
		s.heap[at] = s.heap[(at-1)/2]
	}
	s.heap[at] = e
}

// sink moves the first entry to where it belongs.
func (s *shadow) sink() {
	heap := s.heap
	for at, child := 0, 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].value < heap[child].value {
			child++
		}
		if heap[child].value >= heap[at].value {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}

// pass lets the time that has elapsed take effect, and chooses anew.
func (t *tuner) pass() {
	fade, best, most := 1/growth(t.elapsed/memory), 0, 0
	for i := range t.shadows {
		s := &t.shadows[i]
		if s.weight, s.missed = s.weight*growth(t.elapsed/halfLives[i]), s.missed*fade; s.weight >= rescaleAt {
			t.rescale(i)
		}
		if most = max(most, len(s.heap)); s.missed < t.shadows[best].missed {
			best = i
		}
	}
	// Until the shadows have had to evict, their scores are all the same.
	if t.age, t.elapsed = t.age+t.elapsed, 0; t.age >= 1 {
		for t.chosen = 0; t.shadows[t.chosen].missed > tolerance*t.shadows[best].missed; {
			t.chosen++
		}
	}
	t.fit(most)
}

func (t *tuner) rescale(i int) {
	s := &t.shadows[i]
	factor := float32(1 / s.weight)
	for j := range t.records {
		t.records[j].values[i] *= factor
	}
	for j := range s.heap {
		s.heap[j].value *= factor
	}
	s.weight = 1
}

// fit halves the sample, or doubles the records, for shadows that hold so many chunks.
func (t *tuner) fit(chunks int) {
	old := t.records
	switch {
	case chunks > shadowChunks:
		t.sample, t.capacity, t.records = t.sample<<1|1, t.capacity/2, make([]record, len(old))
	case chunks*recordsEach > len(old):
		t.records = make([]record, 2*len(old)) // Each set splits in two, so all find a place.
	default:
		return
	}
	for _, r := range old {
		if r.name != 0 && r.name&t.sample == 0 {
			*t.find(r.name) = r
		}
	}
	for i := range t.shadows {
		s := &t.shadows[i]
		kept := slices.DeleteFunc(s.heap, func(e shadowEntry) bool { return e.name&t.sample != 0 })
		s.heap, s.used = kept[:0], 0
		for _, e := range kept {
			s.push(e)
			s.used += int64(e.size)
		}
	}
}

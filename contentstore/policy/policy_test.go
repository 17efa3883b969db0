package policy

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAChunkIsAdmittedOnlyOverAllThatItEvicts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const capacity = 20
		p := New(capacity, 1)
		values, sizes := map[ID]float32{}, map[ID]int64{}
		for step := range 60 {
			id := rapid.Uint32Range(0, 15).Draw(t, "chunk")
			d := Demand{Key: uint64(id), Gain: float32(rapid.IntRange(1, 3).Draw(t, "gain")) + float32(step)/1024}
			if values[id] += d.Gain; sizes[id] > 0 {
				p.Hit(id, d, 1)
				continue
			}
			p.Miss(d)
			size, used := rapid.Int64Range(1, 8).Draw(t, "size"), int64(0)
			for _, s := range sizes {
				used += s
			}
			want, ranked := true, slices.SortedFunc(maps.Keys(sizes), func(a, b ID) int { return cmp.Compare(values[a], values[b]) })
			for ; used+size > capacity; ranked = ranked[1:] {
				used, want = used-sizes[ranked[0]], want && values[ranked[0]] < values[id]
			}
			losers, admitted := p.Offer(d, size)
			if admitted != want {
				t.Fatalf("admitted: %v, want %v", admitted, want)
			}
			for _, loser := range losers {
				if len(ranked) > 0 && values[loser] > values[ranked[0]] {
					t.Fatalf("%d is evicted before %d", loser, ranked[0])
				}
				p.Remove(loser, uint64(loser))
				delete(sizes, loser)
			}
			if admitted {
				p.Add(id, d, size)
				sizes[id] = size
			}
			if p.Used() > capacity {
				t.Fatalf("%d bytes are stored", p.Used())
			}
		}
	})
}

// A home is a policy with chunks of size 1, whose IDs are their keys.
type home struct {
	*Policy
	stored map[ID]bool
}

func newHome(capacity int64) home { return home{New(capacity, 1), map[ID]bool{}} }

func (h home) request(id ID, rendition uint64) {
	d := Demand{Key: uint64(id), Rendition: rendition, Gain: 1, Home: true}
	if h.stored[id] {
		h.Hit(id, d, 1)
		return
	}
	h.Miss(d)
	losers, admitted := h.Offer(d, 1)
	for _, loser := range losers {
		h.Remove(loser, uint64(loser))
		delete(h.stored, loser)
	}
	if admitted {
		h.Add(id, d, 1)
		h.stored[id] = true
	}
}

func TestTheHalfLifeFitsTheWorkload(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.01, 1, 100_000)
	stable, catchUp := newHome(1000), newHome(1000)
	for i := range 200_000 {
		stable.request(ID(zipf.Uint64()), 0)
		catchUp.request(ID(max(0, float64(i/10)-100*random.ExpFloat64())), 0)
	}
	if stable.HalfLife() != 20 || catchUp.HalfLife() > 1.25 {
		t.Errorf("half-lives: %v for a stable catalogue, %v for catch-up", stable.HalfLife(), catchUp.HalfLife())
	}
}

func TestTheNextSegmentOfAPremiereIsAdmittedAtOnce(t *testing.T) {
	h := newHome(100)
	for i := range ID(500) {
		h.request(i%100, 0)
	}
	premiere := Rendition("/vod/film/720p-0001.m4s")
	for range 50 {
		h.request(1000, premiere)
	}
	h.request(1001, Rendition("/vod/film/720p-0002.m4s"))
	h.request(1002, Rendition("/vod/film/360p-0002.m4s"))
	if !h.stored[1001] || h.stored[1002] {
		t.Errorf("stored: the same rendition %v, another %v", h.stored[1001], h.stored[1002])
	}
}

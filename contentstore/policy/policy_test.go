package policy

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

func TestAChunkIsAdmittedOnlyOverAllThatItEvicts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const capacity = 20
		p := New(Config{Capacity: capacity, Typical: 1})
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

func newHome(capacity int64) home {
	return home{New(Config{Capacity: capacity, Typical: 1}), map[ID]bool{}}
}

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
	if stable.HalfLife() != 40 || catchUp.HalfLife() > 1.25 {
		t.Errorf("half-lives: %v for a stable catalogue, %v for catch-up", stable.HalfLife(), catchUp.HalfLife())
	}
}

func TestTheNextSegmentOfAPremiereIsAdmittedAtOnce(t *testing.T) {
	h := newHome(100)
	for i := range ID(500) {
		h.request(i%100, 0)
	}
	premiere := ccn.Name("/vod/film/720p-0001.m4s").Rendition()
	for range 50 {
		h.request(1000, premiere)
	}
	h.request(1001, ccn.Name("/vod/film/720p-0002.m4s").Rendition())
	h.request(1002, ccn.Name("/vod/film/360p-0002.m4s").Rendition())
	if !h.stored[1001] || h.stored[1002] {
		t.Errorf("stored: the same rendition %v, another %v", h.stored[1001], h.stored[1002])
	}
}

func TestLRUEvictsWhatWasRequestedLongestAgo(t *testing.T) {
	h := home{New(Config{Capacity: 3, Typical: 1, LRU: true}), map[ID]bool{}}
	h.recency.bits = lastRecency - 6 // So that the values are scaled down on the way.
	for _, id := range []ID{1, 1, 1, 1, 1, 2, 3, 4, 2, 5} {
		h.request(id, 0)
	}
	if want := (map[ID]bool{2: true, 4: true, 5: true}); !maps.Equal(h.stored, want) {
		t.Errorf("stored: %v", h.stored)
	}
}

func TestPinsKeepToTheirRoomAndGetTheirValueBackWhenUnpinned(t *testing.T) {
	p := New(Config{Capacity: 4, Typical: 1, PinRoom: 2})
	for id := range ID(4) {
		p.Miss(Demand{Key: uint64(id), Gain: 1})
		p.Add(id, Demand{Key: uint64(id), Pinned: true}, 1)
	}
	p.Hit(0, Demand{Key: 0, Gain: 1, Pinned: true}, 5)
	p.Miss(Demand{Key: 9, Gain: 100})
	if _, admitted := p.Offer(Demand{Key: 9}, 3); admitted || p.PinnedBytes() != 2 || p.Pinned(2) {
		t.Errorf("%d bytes are pinned, and a pinned chunk would be evicted: %v", p.PinnedBytes(), admitted)
	}
	if p.Repin(0, Demand{Key: 0}); p.Value(0) != 6 || p.PinnedBytes() != 1 {
		t.Errorf("unpinned, it has the value %v", p.Value(0))
	}
}

func TestTheNumberOfChunksIsLimitedToo(t *testing.T) {
	h := home{New(Config{Capacity: 100, Typical: 1, MostChunks: 5}), map[ID]bool{}}
	for i := range ID(60) {
		h.request(i/2, 0)
	}
	if len(h.stored) != 5 || !h.stored[29] {
		t.Errorf("stored: %v", h.stored)
	}
}

func TestARenditionThatWasKnownBeforeARestartIsNotTakenForAPremiere(t *testing.T) {
	for _, segments := range []uint64{3, 24, 5000} {
		var r renditions
		for segment := range segments {
			r.add(1, segment, 1, false)
		}
		if mean := r.mean(1); mean < 0.9 || mean > 2.2 {
			t.Errorf("%d segments, asked for once each, have the mean %v", segments, mean)
		}
	}
}

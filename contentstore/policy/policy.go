// Package policy decides what a store admits and evicts. It does no I/O, reads
// no clock and draws no random numbers, so a simulator can run it as it is.
//
// Each request adds to a chunk's value what a copy here saves for each byte. A
// chunk is admitted only if its value beats that of all it must evict. Values
// decay with the traffic: time is counted in turnovers, in each of which this
// node is asked, as a home, for as many bytes as it stores.
package policy

import (
	"cmp"
	"math"
)

// Config describes a store.
type Config struct {
	Capacity int64
	Typical  int64 // The size to assume for a chunk while none is stored.
	// PinRoom is the part of the capacity that pinned chunks may take. What they
	// do not take is there for the others.
	PinRoom int64
	// LRU admits everything, and evicts what was requested longest ago.
	LRU bool
	// MostChunks and SketchBytes limit memory, unless they are zero.
	MostChunks  int
	SketchBytes int64
}

// A Demand describes a chunk at this node.
type Demand struct {
	Key       uint64  // The same for every version of the chunk.
	Rendition uint64  // What the segments of one have in common, or 0.
	Gain      float32 // What one request adds to its value.
	Home      bool    // This node is its home.
	Pinned    bool    // It is to stay here, whatever it is worth.
}

// pinned is the value of a pinned chunk. Its own is kept in the sketch meanwhile.
var pinned = float32(math.Inf(1))

// A Policy ranks the chunks of one store. It is not safe for concurrent use.
type Policy struct {
	ledger
	config      Config
	pinnedBytes int64
	tuner       *tuner
	renditions  renditions
	recency     recency
}

// New returns the policy of an empty store.
func New(c Config) *Policy {
	// Small stores tend to hold small objects, and so more than Typical suggests.
	const perChunk, fewest, forSmallStores = 32, 1 << 10, 1 << 18
	counters := max(perChunk*(c.Capacity/c.Typical), min(forSmallStores, c.Capacity/1024))
	counters = max(fewest, min(counters, cmp.Or(c.SketchBytes, math.MaxInt64)/4))
	p := &Policy{ledger: newLedger(c.Capacity, int(counters)), config: c, tuner: newTuner(c.Capacity)}
	p.most = cmp.Or(c.MostChunks, p.most)
	return p
}

// Reserve sets aside bytes of the capacity for what is not a ranked chunk.
func (p *Policy) Reserve(bytes int64) { p.capacity = p.config.Capacity - bytes }

// Used returns the bytes of the stored chunks.
func (p *Policy) Used() int64 { return p.used }

// PinnedBytes returns the bytes of those that are pinned.
func (p *Policy) PinnedBytes() int64 { return p.pinnedBytes }

// HalfLife returns the current half-life of values, in turnovers.
func (p *Policy) HalfLife() float64 { return p.tuner.halfLife() }

// Hit counts n requests for a stored chunk.
func (p *Policy) Hit(id ID, d Demand, n int) {
	switch p.Repin(id, d); {
	case p.Pinned(id):
		p.miss(d.Key, d.Gain*float32(n))
	case p.config.LRU:
		p.set(id, p.recency.next(&p.ranking))
	default:
		p.hit(id, d.Gain*float32(n))
	}
	p.observe(d, int64(p.items[id].size), n, false)
}

// Miss counts a request for a chunk that is not stored.
func (p *Policy) Miss(d Demand) {
	before := p.miss(d.Key, d.Gain)
	p.observe(d, p.TypicalSize(), 1, before < p.worth(d.Gain)/4)
}

func (p *Policy) observe(d Demand, size int64, n int, first bool) {
	if !d.Home || p.config.LRU {
		return
	}
	if d.Rendition != 0 {
		p.renditions.add(d.Rendition, d.Key, p.worth(d.Gain*float32(n)), first)
	}
	turnovers := float64(size) * float64(n) / float64(p.config.Capacity)
	p.tuner.observe(d.Key, size, n, turnovers)
	if factor := p.age(turnovers / p.tuner.halfLife()); factor != 1 {
		p.renditions.scale(factor)
	}
}

// TypicalSize returns the size to assume for a chunk that has not been seen.
func (p *Policy) TypicalSize() int64 {
	if len(p.heap) == 0 {
		return p.config.Typical
	}
	return p.used / int64(len(p.heap))
}

// HasRoom reports whether a chunk fits without evicting anything.
func (p *Policy) HasRoom(size int64) bool { return p.used+size <= p.capacity && len(p.heap) < p.most }

// Value returns the value of a stored chunk. Values compare only with others
// that were read at the same time.
func (p *Policy) Value(id ID) float32 { return p.items[id].value }

// Lowest returns the value that a newcomer has to beat.
func (p *Policy) Lowest() float32 {
	if len(p.heap) == 0 || p.config.LRU || p.HasRoom(p.TypicalSize()) {
		return 0
	}
	return p.valueAt(0)
}

// Highest returns the greatest value that requests have given a stored chunk.
func (p *Policy) Highest() float32 { return p.highest }

// earned returns the value of a chunk that is not ranked.
func (p *Policy) earned(d Demand) float32 {
	switch {
	case p.config.LRU:
		return p.recency.next(&p.ranking)
	case d.Home:
		return max(p.absent.get(d.Key), p.renditions.mean(d.Rendition))
	}
	return p.absent.get(d.Key)
}

func (p *Policy) bid(d Demand, size int64) float32 {
	if d.Pinned && p.pinnedBytes+size <= p.config.PinRoom {
		return pinned
	}
	return p.earned(d)
}

// Offer decides on a chunk that is not stored. If it is admitted, the caller
// must Remove the losers and Add the chunk. The slice is valid until the next Offer.
func (p *Policy) Offer(d Demand, size int64) (losers []ID, admitted bool) {
	return p.outbid(p.bid(d, size), size, 1)
}

// Add records that a chunk is stored.
func (p *Policy) Add(id ID, d Demand, size int64) {
	p.add(id, p.bid(d, size), size)
	p.countPinned(id, 1)
}

// Remove records that a chunk is gone. Its value is remembered under its key.
func (p *Policy) Remove(id ID, key uint64) {
	p.Demote(id, key)
	p.drop(id, key)
}

// Demote makes a chunk the first to go, and leaves its value to the next version.
func (p *Policy) Demote(id ID, key uint64) {
	p.leaveValue(id, key)
	p.countPinned(id, -1)
	p.set(id, 0)
}

func (p *Policy) leaveValue(id ID, key uint64) {
	if !p.Pinned(id) && !p.config.LRU {
		p.absent.raise(key, p.items[id].value)
	}
}

// Pinned reports whether a stored chunk is pinned.
func (p *Policy) Pinned(id ID) bool { return p.items[id].value == pinned }

// Repin pins a stored chunk if it is to be and there is room, or unpins it.
func (p *Policy) Repin(id ID, d Demand) {
	switch size := int64(p.items[id].size); {
	case p.Pinned(id) && !d.Pinned:
		p.countPinned(id, -1)
		p.set(id, p.earned(d))
	case !p.Pinned(id) && d.Pinned && p.bid(d, size) == pinned:
		p.leaveValue(id, d.Key)
		p.set(id, pinned)
		p.countPinned(id, 1)
	}
}

func (p *Policy) countPinned(id ID, sign int64) {
	if p.Pinned(id) {
		p.pinnedBytes += sign * int64(p.items[id].size)
	}
}

// Resize changes the size of a stored chunk. That can leave an Excess.
func (p *Policy) Resize(id ID, d Demand, size int64) {
	p.Repin(id, Demand{Key: d.Key})
	p.used += size - int64(p.items[id].size)
	p.items[id].size = uint32(size)
	p.Repin(id, d)
}

// Excess returns the chunks that must go for the rest to fit, lowest first.
func (p *Policy) Excess() []ID {
	// No value is at least NaN, so even pinned chunks can go.
	losers, _ := p.outbid(float32(math.NaN()), min(0, p.capacity), 0)
	return losers
}

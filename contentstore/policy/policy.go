// Package policy decides what a store admits and evicts. It does no I/O, reads
// no clock and draws no random numbers, so a simulator can run it as it is.
//
// Each request adds to a chunk's value what a copy here saves for each byte. A
// chunk is admitted only if its value beats that of all it must evict. Values
// decay with the traffic: time is counted in turnovers, in each of which this
// node is asked, as a home, for as many bytes as it stores.
package policy

import "math"

// A Demand describes a chunk at this node.
type Demand struct {
	Key       uint64  // The same for every version of the chunk.
	Rendition uint64  // See Rendition.
	Gain      float32 // What one request adds to its value.
	Home      bool    // This node is its home.
}

// A Policy ranks the chunks of one store. It is not safe for concurrent use.
type Policy struct {
	ledger
	nominal    int64
	tuner      *tuner
	renditions renditions
	typical    int64 // The size taken for a chunk while none is stored.
}

// New returns the policy of an empty store, which has room for about capacity /
// typical chunks.
func New(capacity, typical int64) *Policy {
	const countersPerChunk, fewestCounters = 32, 1 << 18
	return &Policy{
		ledger:  newLedger(capacity, int(max(fewestCounters, countersPerChunk*(capacity/typical)))),
		nominal: capacity,
		tuner:   newTuner(capacity),
		typical: typical,
	}
}

// Reserve sets aside bytes of the capacity for what is not a ranked chunk.
func (p *Policy) Reserve(bytes int64) { p.capacity = p.nominal - bytes }

// Used returns the bytes of the stored chunks.
func (p *Policy) Used() int64 { return p.used }

// Len returns the number of stored chunks.
func (p *Policy) Len() int { return len(p.heap) }

// HalfLife returns the current half-life of values, in turnovers.
func (p *Policy) HalfLife() float64 { return p.tuner.halfLife() }

// Hit counts n requests for a stored chunk.
func (p *Policy) Hit(id ID, d Demand, n int) {
	p.hit(id, d.Gain*float32(n))
	p.observe(d, int64(p.items[id].size), n, false)
}

// Miss counts a request for a chunk that is not stored.
func (p *Policy) Miss(d Demand) {
	before := p.miss(d.Key, d.Gain)
	p.observe(d, p.TypicalSize(), 1, before < p.worth(d.Gain)/4)
}

func (p *Policy) observe(d Demand, size int64, n int, first bool) {
	if !d.Home {
		return
	}
	if d.Rendition != 0 {
		p.renditions.add(d.Rendition, p.worth(d.Gain*float32(n)), first)
	}
	turnovers := float64(size) * float64(n) / float64(p.nominal)
	p.tuner.observe(d.Key, size, n, turnovers)
	if factor := p.age(turnovers / p.tuner.halfLife()); factor != 1 {
		p.renditions.scale(factor)
	}
}

// TypicalSize returns the size to assume for a chunk that has not been seen.
func (p *Policy) TypicalSize() int64 {
	if len(p.heap) == 0 {
		return p.typical
	}
	return p.used / int64(len(p.heap))
}

// HasRoom reports whether size bytes fit without evicting anything.
func (p *Policy) HasRoom(size int64) bool { return p.used+size <= p.capacity }

// Value returns the value of a stored chunk. Values compare only with others
// that were read at the same time.
func (p *Policy) Value(id ID) float32 { return p.items[id].value }

// Lowest returns the value that a newcomer has to beat.
func (p *Policy) Lowest() float32 {
	if len(p.heap) == 0 || p.HasRoom(p.TypicalSize()) {
		return 0
	}
	return p.valueAt(0)
}

func (p *Policy) bid(d Demand) float32 {
	if d.Home {
		return max(p.absent.get(d.Key), p.renditions.mean(d.Rendition))
	}
	return p.absent.get(d.Key)
}

// Offer decides on a chunk that is not stored. If it is admitted, the caller
// must Remove the losers and Add the chunk. The slice is valid until the next Offer.
func (p *Policy) Offer(d Demand, size int64) (losers []ID, admitted bool) {
	return p.outbid(p.bid(d), size)
}

// Add records that a chunk is stored.
func (p *Policy) Add(id ID, d Demand, size int64) { p.add(id, p.bid(d), size) }

// Remove records that a chunk is gone. Its value is remembered under its key.
func (p *Policy) Remove(id ID, key uint64) { p.drop(id, key) }

// Demote makes a chunk the first to go, and leaves its value to the next version.
func (p *Policy) Demote(id ID, key uint64) {
	p.absent.raise(key, p.items[id].value)
	p.set(id, 0)
}

// Resize changes the size of a stored chunk. That can leave an Excess.
func (p *Policy) Resize(id ID, size int64) {
	p.used += size - int64(p.items[id].size)
	p.items[id].size = uint32(size)
}

// Excess returns the chunks that must go for the rest to fit, lowest first.
func (p *Policy) Excess() []ID {
	losers, _ := p.outbid(math.MaxFloat32, min(0, p.capacity))
	return losers
}

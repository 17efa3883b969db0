package policy

import (
	"encoding/binary"
	"math"
)

// Values are saved in requests of today: without the weight that stands for
// their decay, which starts afresh with each run.

// Saved returns a stored chunk's value, for Restore.
func (p *Policy) Saved(id ID) float32 { return float32(float64(p.items[id].value) / p.weight) }

// Restore records that a chunk is stored, with a value from Saved. A pin for
// which there is no room now is dropped.
func (p *Policy) Restore(id ID, saved float32, size int64) {
	switch {
	case saved == pinned && p.pinnedBytes+size > p.config.PinRoom || !(saved >= 0):
		saved = 0
	case saved != pinned && p.config.LRU:
		p.recency.saw(saved)
	}
	p.add(id, saved, size)
	p.countPinned(id, 1)
}

// SketchBytes returns the size of the saved sketch.
func (p *Policy) SketchBytes() int64 { return 4 * int64(len(p.absent)) }

// SaveSketch fills b with the saved sketch from an offset. Both are multiples of 4.
func (p *Policy) SaveSketch(b []byte, offset int64) {
	for i, cell := range p.absent[offset/4:][:len(b)/4] {
		binary.LittleEndian.PutUint32(b[4*i:], math.Float32bits(float32(float64(math.Float32frombits(cell))/p.weight)))
	}
}

// RestoreSketch takes in a part of a saved sketch that had total bytes, which
// need not be the size of this one.
func (p *Policy) RestoreSketch(b []byte, offset, total int64) {
	// A key's line is picked by the low bits of its hash.
	step := int(min(total/4, int64(len(p.absent))))
	for i := range len(b) / 4 {
		value := math.Float32frombits(binary.LittleEndian.Uint32(b[4*i:]))
		for at := (int(offset/4) + i) % step; at < len(p.absent) && value > 0 && value < pinned; at += step {
			p.absent[at] = max(p.absent[at], math.Float32bits(value))
		}
	}
}

// RestoreHalfLife makes a half-life the one in use until the shadow caches have
// seen enough to choose.
func (p *Policy) RestoreHalfLife(halfLife float64) {
	for i, candidate := range halfLives {
		if float32(candidate) == float32(halfLife) {
			p.tuner.chosen = i
		}
	}
}

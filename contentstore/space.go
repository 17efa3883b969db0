package contentstore

import (
	"iter"
	"math"
	"os"
)

// Records lie in two kinds of sparse file.
//
// A large record has a slot to itself, and is sent with sendfile. A socket goes
// on referring to a file's pages after that call returns, so they must never be
// written again: a slot is emptied by punching a hole, which leaves the pages to
// the socket. That holds only for whole page-cache folios, so slots lie as far
// apart as the largest folio. The gaps take no room.
//
// Small records are packed into cells. They are only ever copied out, so their
// room can be reused as it is.
const (
	blockSize    = 4096
	largestCell  = 16 << 10
	slotsPerFile = 1 << 16
)

// slotStride is the size of a huge page, or of 2048 pages if that is less.
var slotStride = int64(os.Getpagesize()) * int64(min(os.Getpagesize()/8, 2048))

// A place is where a record lies.
type place struct {
	start uint32 // The slot, or the first unit of the cell, plus one; 0 is nowhere.
	size  uint32 // Of the payload.
}

func (p place) written() bool { return p.start != 0 }

func (p place) inCell() bool { return p.size+labelSize <= largestCell }

// length returns the room that the record takes, label included.
func (p place) length() int64 {
	if p.inCell() {
		return roundUp(int64(p.size)+labelSize, unitSize)
	}
	return roundUp(int64(p.size)+labelSize, blockSize)
}

// where returns the record's file, which is 0 for cells, and its offset there.
func (p place) where() (file int, offset int64) {
	n := int64(p.start - 1)
	if p.inCell() {
		return 0, n * unitSize
	}
	return 1 + int(n/slotsPerFile), n % slotsPerFile * slotStride
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// space hands out places. It does no I/O.
type space struct {
	cells     cells
	slots     uint32 // How many have ever been used.
	freeSlots []uint32
	claimed   []bool // By slot, while the volume loads.
	slotBytes int64
}

// used returns the bytes that the files take on the device.
func (s *space) used() int64 { return s.slotBytes + s.cells.blocks*blockSize }

// waste returns the part of used that lies between cells.
func (s *space) waste() int64 { return s.cells.blocks*blockSize - s.cells.units*unitSize }

func (s *space) take(size int) (place, bool) {
	p := place{size: uint32(size)}
	if p.inCell() {
		first, ok := s.cells.take(int(p.length() / unitSize))
		p.start = first + 1
		return p, ok
	}
	if last := len(s.freeSlots) - 1; last >= 0 {
		p.start, s.freeSlots = s.freeSlots[last], s.freeSlots[:last]
	} else {
		s.slots++
		p.start = s.slots
	}
	s.slotBytes += p.length()
	return p, true
}

// hole returns the range to punch before a place is given back: its slot, or
// the blocks in which it is the only cell.
func (s *space) hole(p place) (offset, length int64) {
	if p.inCell() {
		return s.cells.alone(p.start-1, int(p.length()/unitSize))
	}
	_, offset = p.where()
	return offset, slotStride
}

func (s *space) giveBack(p place) {
	if p.inCell() {
		s.cells.giveBack(p.start-1, int(p.length()/unitSize))
		return
	}
	s.freeSlots = append(s.freeSlots, p.start)
	s.slotBytes -= p.length()
}

// The rest is for loading, when the space is made from what the index says.

func (s *space) mark(p place) {
	if p.inCell() {
		s.cells.mark(p.start-1, int(p.length()/unitSize))
		return
	}
	if p.start > s.slots {
		s.claimed, s.slots = append(s.claimed, make([]bool, p.start-s.slots)...), p.start
	}
	s.claimed[p.start-1] = true
	s.slotBytes += p.length()
}

func (s *space) overlaps(p place) bool {
	if p.inCell() {
		return s.cells.overlaps(p.start-1, int(p.length()/unitSize))
	}
	return p.start <= s.slots && s.claimed[p.start-1]
}

// findGaps makes what has not been marked free.
func (s *space) findGaps() {
	s.cells.findGaps()
	for slot := s.slots; slot > 0; slot-- {
		if !s.claimed[slot-1] {
			s.freeSlots = append(s.freeSlots, slot)
		}
	}
}

// gapsIn yields the unmarked spans of a file in order. The last has no end.
func (s *space) gapsIn(file int) iter.Seq[span] {
	unit, count, taken := int64(unitSize), int64(s.cells.end), func(i int64) bool { return !s.cells.free(uint32(i)) }
	if first := int64(file-1) * slotsPerFile; file > 0 {
		unit, count, taken = slotStride, min(int64(len(s.claimed))-first, slotsPerFile), func(i int64) bool { return s.claimed[first+i] }
	}
	return func(yield func(span) bool) {
		var start int64
		for i := range count {
			if taken(i) {
				if start < i && !yield(span{start * unit, i * unit}) {
					return
				}
				start = i + 1
			}
		}
		yield(span{start * unit, math.MaxInt64})
	}
}

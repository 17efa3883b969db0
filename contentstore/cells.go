package contentstore

import "math"

const (
	unitSize   = 128
	blockUnits = blockSize / unitSize // One word of the bitmap.
	// longRun is the length from which free runs are not told apart.
	longRun = 2 * largestCell / unitSize
)

// cells allocates runs of units in the file of small records, by best fit, so
// that gaps fill up before new blocks are touched.
type cells struct {
	taken         []uint32 // A bit for each unit.
	end           uint32   // No unit from here on is taken.
	units, blocks int64    // Taken, and holding any that is.

	// gaps lists, by length, where free runs were seen to start. They are only
	// hints, checked against the bitmap when they are used.
	gaps  [longRun + 1][]uint32
	hints int
}

func (c *cells) take(n int) (first uint32, ok bool) {
	for length := n; length <= longRun; length++ {
		for gaps := &c.gaps[length]; len(*gaps) > 0; {
			first, *gaps = (*gaps)[len(*gaps)-1], (*gaps)[:len(*gaps)-1]
			c.hints--
			if c.runAt(first) == length {
				c.mark(first, n)
				c.hint(first + uint32(n))
				return first, true
			}
		}
	}
	if c.end >= math.MaxUint32-longRun {
		return 0, false
	}
	first = c.end
	c.mark(first, n)
	return first, true
}

// mark takes units.
func (c *cells) mark(first uint32, n int) {
	c.end = max(c.end, first+uint32(n))
	if missing := int(c.end/blockUnits) + 1 - len(c.taken); missing > 0 {
		c.taken = append(c.taken, make([]uint32, missing)...)
	}
	for u := first; u < first+uint32(n); u++ {
		if c.taken[u/blockUnits] == 0 {
			c.blocks++
		}
		c.taken[u/blockUnits] |= 1 << (u % blockUnits)
	}
	c.units += int64(n)
}

func (c *cells) overlaps(first uint32, n int) bool {
	for u := first; u < min(first+uint32(n), c.end); u++ {
		if !c.free(u) {
			return true
		}
	}
	return false
}

func (c *cells) giveBack(first uint32, n int) {
	for u := first; u < first+uint32(n); u++ {
		if c.taken[u/blockUnits] &^= 1 << (u % blockUnits); c.taken[u/blockUnits] == 0 {
			c.blocks--
		}
	}
	c.units -= int64(n)
	start := first
	for start > 0 && first-start < longRun && c.free(start-1) {
		start--
	}
	if first-start < longRun { // Otherwise it joins a long run, which has its hint.
		c.hint(start)
	}
	if c.hints > 1024+2*len(c.taken) {
		c.findGaps()
	}
}

// alone returns the bytes of the blocks that hold nothing but the given cell.
func (c *cells) alone(first uint32, n int) (offset, length int64) {
	last := first + uint32(n) - 1
	from, until := first/blockUnits, last/blockUnits+1
	if c.taken[from]&(1<<(first%blockUnits)-1) != 0 {
		from++
	}
	if c.taken[until-1]>>(last%blockUnits)>>1 != 0 {
		until--
	}
	return int64(from) * blockSize, max(0, int64(until)-int64(from)) * blockSize
}

func (c *cells) free(unit uint32) bool {
	return unit < c.end && c.taken[unit/blockUnits]&(1<<(unit%blockUnits)) == 0
}

func (c *cells) runAt(first uint32) (length int) {
	for length < longRun && c.free(first+uint32(length)) {
		length++
	}
	return length
}

func (c *cells) hint(first uint32) {
	if length := c.runAt(first); length > 0 {
		c.gaps[length] = append(c.gaps[length], first)
		c.hints++
	}
}

// findGaps replaces the hints by the runs that are free now.
func (c *cells) findGaps() {
	c.gaps, c.hints = [longRun + 1][]uint32{}, 0
	for c.end > 0 && c.free(c.end-1) {
		c.end--
	}
	for u := uint32(0); u < c.end; u++ {
		if u%blockUnits == 0 && c.taken[u/blockUnits] == math.MaxUint32 {
			u += blockUnits - 1
		} else if c.free(u) && (u == 0 || !c.free(u-1)) {
			c.hint(u)
		}
	}
}

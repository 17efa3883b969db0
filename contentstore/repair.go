package contentstore

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"
)

// repair makes the files agree with the index that survey made, within the capacity.
func (l *loader) repair() error {
	// Until the index is written anew, a crash must lead to a thorough search.
	err := errors.Join(l.files.index.WriteAt(0, make([]byte, entrySize)), l.files.index.Sync())
	if err == nil {
		err = l.fit()
	}
	l.loadSketch()
	if punchErr := l.punchUnclaimed(); punchErr != nil {
		l.space.freeSlots = nil // They may hold pages that the last run is still sending.
		l.space.slots = uint32(len(l.sizes)) * slotsPerFile
		err = errors.Join(err, punchErr)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		l.files.index.Truncate(entrySize), l.saveAll(headKind, func() {}), l.saveAll(chunkKind, func() {}),
		l.files.sync(), l.saveHeader(0),
	)
}

// fit evicts what a smaller capacity, or less memory, has no room for.
func (l *loader) fit() (err error) {
	before := l.chunks.live
	// The gaps between cells do not count yet, as packing will close them.
	l.evictBeyond(func() int64 { return l.space.cells.units * unitSize / 16 })
	if l.reserve(0); len(l.policy.Excess()) > 0 {
		err = l.packCells()
		l.evictBeyond(func() int64 { return l.space.waste() })
	}
	if l.Trimmed = before - l.chunks.live; int(l.chunks.top) > l.chunks.live+pageEntries {
		l.renumber()
	}
	return err
}

// evictBeyond evicts in steps, as each chunk that goes also frees some of what
// is reserved for heads and for the index.
func (l *loader) evictBeyond(waste func() int64) {
	for {
		unusedEntries := int64(l.heads.top+l.chunks.top) - int64(l.heads.live+l.chunks.live)
		l.reserve(waste() - l.space.waste() - unusedEntries*entryRoom)
		losers := l.policy.Excess()
		if len(losers) == 0 {
			return
		}
		l.evict(losers[:(len(losers)+3)/4])
		l.claim(nil)
	}
}

// packCells moves the cells at the end of their file into the gaps before them.
func (l *loader) packCells() error {
	type mover struct {
		id uint32
		entry
	}
	var movers []mover
	var packed space
	limit := uint32(l.space.cells.units)
	for id, e := range l.entries() {
		if e.at.inCell() && e.at.start > limit {
			movers = append(movers, mover{id, e})
		} else {
			packed.mark(e.at)
		}
	}
	packed.findGaps()
	defer l.claim(nil)
	// In rising order, no cell is written over one that has yet to move.
	slices.SortFunc(movers, func(a, b mover) int { return cmp.Compare(a.at.start, b.at.start) })
	for _, m := range movers {
		payload, err := l.files.read(m.record)
		m.at, _ = packed.take(int(m.at.size))
		if err != nil {
			payload = make([]byte, m.at.size)
			m.tag++ // It stays damaged, and is dropped when it is read.
		}
		if m.number == headNumber {
			l.heads.at(m.id).at = m.at
		} else {
			l.chunks.at(m.id).at = m.at
		}
		if err := l.files.write(m.record, payload, xxh3.Hash(payload), false); err != nil {
			return err
		}
	}
	return nil
}

// renumber closes the gaps in the index's tables, and so in its file.
func (l *loader) renumber() {
	old := &volume{index: l.index, policy: l.policy}
	l.clear()
	l.policy.RestoreHalfLife(old.policy.HalfLife())
	for _, e := range old.entries() {
		l.adopt(e)
	}
}

// punchUnclaimed gives back what a crash or fit has left behind.
func (l *loader) punchUnclaimed() (err error) {
	for n, file := range l.files.all() {
		w := &walker{file: file}
		for gap := range l.unclaimed(n) {
			blocks := span{roundUp(gap.start, blockSize), gap.end / blockSize * blockSize}
			switch {
			case gap.end == l.sizes[n]:
				err = errors.Join(err, file.Truncate(gap.start))
			case n > 0: // A slot can have blocks that were never filled, and count as a hole.
				err = errors.Join(err, file.Punch(gap.start, gap.end-gap.start))
			default:
				for data := range w.dataIn(blocks) {
					err = errors.Join(err, file.Punch(data.start, data.end-data.start))
				}
			}
			if file.dirty.Store(true); err != nil {
				return err
			}
		}
	}
	return nil
}

package contentstore

import (
	"errors"
	"io"
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// The index file is a copy of the index, kept in place: each entry is written
// when its record is, and all are written again now and then for their values.
// After a header, pages of heads and of chunks take turns. No entry straddles a
// sector, so a write that a power cut tears harms none that was there before.
//
//	entry:  | tag:8 | name:4 | number:4 | size:4 | start:4 | value:4 | sum:4 |
//	header: | file length:8 | half-life:4 | flags:4 | 0:12 | sum:4 |
//
// A head's value is 1 if it is superseded. An unused entry is all zeros.
const (
	entrySize    = 32
	blockEntries = blockSize / entrySize

	flagClean = 1 << 0 // The node stopped in good order.
	flagLRU   = 1 << 1 // The values are LRU's.

	// syncPeriod is how often what was written is made durable.
	syncPeriod = time.Second
)

// An entry is a record as the index file describes it.
type entry struct {
	record
	value float32
}

type entryKind int64

const (
	headKind entryKind = iota
	chunkKind
)

func entryOffset(kind entryKind, id uint32) int64 {
	return blockSize + (2*int64(id/blockEntries)+int64(kind))*blockSize + int64(id%blockEntries)*entrySize
}

func seal(secret uint64, b []byte) {
	le.PutUint32(b[entrySize-4:], uint32(xxh3.HashSeed(b[:entrySize-4], secret)))
}

func sealed(secret uint64, b []byte) bool {
	return le.Uint32(b[entrySize-4:]) == uint32(xxh3.HashSeed(b[:entrySize-4], secret))
}

func (e entry) put(secret uint64, b []byte) {
	if clear(b[:entrySize]); e.at.written() {
		le.AppendUint32(le.AppendUint32(e.appendTo(b[:0]), e.at.start), math.Float32bits(e.value))
		seal(secret, b)
	}
}

func parseEntry(secret uint64, b []byte) (entry, bool) {
	r, ok := parseRecord(b)
	r.at.start = le.Uint32(b[20:])
	return entry{r, math.Float32frombits(le.Uint32(b[24:]))}, ok && r.at.written() && sealed(secret, b)
}

// entry returns an entry of the index, which has no place if it is unused. The
// volume must be locked.
func (v *volume) entry(kind entryKind, id uint32) (e entry) {
	if kind == headKind && 0 < id && id <= v.heads.top {
		h := v.heads.at(id)
		if e.record = (record{h.object(), headNumber, h.at}); h.superseded {
			e.value = 1
		}
	} else if kind == chunkKind && 0 < id && id <= v.chunks.top && v.chunks.at(id).head != 0 {
		c := v.chunks.at(id)
		e = entry{record{v.heads.at(c.head).object(), c.number, c.at}, v.policy.Saved(id)}
	}
	return e
}

// save copies n entries, from one block, to the index file.
func (v *volume) save(kind entryKind, first uint32, n int) error {
	if v.inRAM {
		return nil
	}
	borrowed := chunk.Borrow(blockSize)
	defer borrowed.Return()
	b := borrowed.Bytes()
	v.mu.RLock()
	for i := range n {
		v.entry(kind, first+uint32(i)).put(v.files.secret, b[i*entrySize:])
	}
	v.mu.RUnlock()
	defer v.files.index.dirty.Store(true)
	return v.files.index.WriteAt(entryOffset(kind, first), b[:n*entrySize])
}

// saveEntry is save for one entry. A failure loses nothing, as loading finds the
// records that the index lacks.
func (v *volume) saveEntry(kind entryKind, id uint32) {
	if err := v.save(kind, id, 1); err != nil {
		v.writeFailed(err)
	}
}

// saveAll copies all entries of a kind, and calls between after each block.
func (v *volume) saveAll(kind entryKind, between func()) error {
	v.mu.RLock()
	top := [...]uint32{v.heads.top, v.chunks.top}[kind]
	v.mu.RUnlock()
	for first := uint32(0); first <= top && top > 0; first += blockEntries {
		if err := v.save(kind, first, blockEntries); err != nil {
			return err
		}
		between()
	}
	return nil
}

type indexHeader struct {
	length   int64
	halfLife float32
	flags    uint32
}

func (v *volume) saveHeader(flags uint32) error {
	length, err := v.files.index.Size()
	if err != nil {
		return err
	}
	if v.rules.LRU {
		flags |= flagLRU
	}
	v.mu.RLock()
	halfLife := float32(v.policy.HalfLife())
	v.mu.RUnlock()
	b := make([]byte, entrySize)
	le.AppendUint32(le.AppendUint32(le.AppendUint64(b[:0], uint64(length)), math.Float32bits(halfLife)), flags)
	seal(v.files.secret, b)
	defer v.files.index.dirty.Store(true)
	return v.files.index.WriteAt(0, b)
}

func parseHeader(secret uint64, b []byte) (indexHeader, bool) {
	return indexHeader{int64(le.Uint64(b)), math.Float32frombits(le.Uint32(b[8:])), le.Uint32(b[12:])}, sealed(secret, b)
}

// flush makes all that was written durable. It runs beside the writer, which a
// slow sync must not hold up.
func (v *volume) flush() {
	var err error
	if v.files.index.dirty.Load() {
		err = v.saveHeader(0)
	}
	v.mu.Lock()
	covered := v.retiring.beginSync()
	v.queue.syncing = true
	v.mu.Unlock()
	if err = errors.Join(err, v.files.sync()); err != nil {
		v.writeFailed(err)
	}
	v.mu.Lock()
	v.doomed, v.queue.syncing = append(v.doomed, covered...), false
	v.queue.changed.Signal()
	v.mu.Unlock()
}

// checkpointDue reports whether values should be saved, given how long ago they
// last were. Larger indexes are written less often.
func (v *volume) checkpointDue(since time.Duration) bool {
	const entriesPerSecond = 4000
	v.mu.Lock()
	defer v.mu.Unlock()
	due := v.valued && !v.inRAM && since > 2*syncPeriod+time.Duration(v.chunks.top/entriesPerSecond)*time.Second
	v.valued = v.valued && !due
	return due
}

// The values file is the policy's sketch, and then the XXH3 of that. It is
// written at a clean stop and removed at the next start.

func (v *volume) saveSketch() error {
	file, err := v.files.device.Open(valuesFile)
	if err != nil {
		return err
	}
	borrowed := chunk.Borrow(256 << 10)
	defer borrowed.Return()
	scratch := borrowed.Bytes()
	sum, total := xxh3.NewSeed(v.files.secret), v.policy.SketchBytes()
	for offset := int64(0); offset < total && err == nil; offset += int64(len(scratch)) {
		part := scratch[:min(int64(len(scratch)), total-offset)]
		v.policy.SaveSketch(part, offset)
		_, _ = sum.Write(part)
		err = file.WriteAt(offset, part)
	}
	return errors.Join(err, file.WriteAt(total, le.AppendUint64(nil, sum.Sum64())), file.Close())
}

func (v *volume) loadSketch() {
	file, err := v.files.device.Open(valuesFile)
	if err != nil {
		return
	}
	defer func() { _ = errors.Join(file.Close(), v.files.device.Remove(valuesFile)) }()
	size, _ := file.Size()
	total, sum := size-8, xxh3.NewSeed(v.files.secret)
	borrowed := chunk.Borrow(256 << 10)
	defer borrowed.Return()
	scratch := borrowed.Bytes()
	_, _ = io.CopyBuffer(sum, io.NewSectionReader(file, 0, max(total, 0)), scratch)
	if _, err := file.ReadAt(scratch[:8], total); err != nil || total < 4 || le.Uint64(scratch) != sum.Sum64() {
		return
	}
	for offset := int64(0); offset < total; offset += int64(len(scratch)) {
		n, _ := file.ReadAt(scratch[:min(int64(len(scratch)), total-offset)], offset)
		v.policy.RestoreSketch(scratch[:n], offset, total)
	}
}

package contentstore

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// Findings is what loading a volume came across.
type Findings struct {
	Index   string `json:"index"`           // "new", "clean", "unclean", "damaged" or "missing".
	Entries int    `json:"damaged_entries"` // In the index, with a wrong checksum.
	Lost    int    `json:"lost"`            // Records that were cut off, overwritten, or had no head.
	Found   int    `json:"recovered"`       // Records that the index lacked.
	Trimmed int    `json:"trimmed"`         // Chunks that no longer fit.
}

// Sound reports whether nothing was wrong that a crash does not explain.
func (f Findings) Sound() bool { return f.Index != "damaged" && f.Index != "missing" && f.Lost == 0 }

// A loader brings a volume's index into memory, and makes it agree with the files.
type loader struct {
	*volume
	Findings
	sizes []int64 // Of the files.
}

// open does the part of starting that can show a volume not to be ours to use.
func (v *volume) open() error {
	harmed, err := v.files.readFormat()
	if errors.Is(err, ErrNoStore) {
		var discarded bool
		if discarded, err = v.files.startAfresh(); discarded {
			v.store.config.Log.Warn("the store's format file is destroyed, so it starts empty", "volume", v.Name)
		}
	} else if harmed && err == nil {
		v.store.config.Log.Warn("the store's format file was damaged, and is repaired", "volume", v.Name)
	}
	if harmed && err == nil {
		err = v.files.writeFormat()
	}
	if err == nil {
		err = v.files.openAll()
	}
	if err == nil {
		const beyondAll = slotsPerFile
		if err = v.files.all()[1].Punch(beyondAll*slotStride, slotStride); err != nil && !IsDeviceFault(err) {
			err = fmt.Errorf("%w; it needs a file system with sparse files, such as ext4 or XFS", err)
		}
	}
	switch {
	case err == nil:
		return nil
	case IsDeviceFault(err):
		v.report(err)
		return nil
	}
	return fmt.Errorf("the store in %s: %w", v.Name, err)
}

func (v *volume) hangs() bool {
	select {
	case <-v.opened:
		return false
	default:
		return true
	}
}

// start loads the volume, as often as that takes, and reports whether it did so
// before the store was closed.
func (v *volume) start() bool {
	<-v.opened
	tried := sync.OnceFunc(v.store.loading.Done)
	defer tried()
	for !v.load() {
		if tried(); !v.store.pause(time.Duration(retryAfter) * tick) {
			return false
		}
		v.files.closeFiles()
		v.files.index = nil
		v.files.open.Store(nil)
		v.clear()
		v.space, v.headBytes, v.doomed = space{}, 0, nil
		v.health.streak.Store(0)
		v.openErr = v.open()
	}
	v.ready.Store(true)
	v.store.findWritable()
	return true
}

// load reports whether the volume can be used.
func (v *volume) load() bool {
	if v.inRAM {
		return true
	}
	began, log := time.Now(), v.store.config.Log.With("volume", v.Name)
	l := &loader{volume: v}
	err := cmp.Or(v.openErr, errors.New("its files cannot be opened"))
	if v.files.index != nil && v.openErr == nil {
		err = l.survey()
	}
	if err != nil {
		log.Error("the node runs without this part of its store, and tries again in 30 s", "error", err)
		return false
	}
	// What it holds can be served even if it takes no writes.
	if err := l.repair(); err != nil {
		v.writeFailed(err)
	}
	v.loadSwept()
	for id := range v.heads.top {
		v.heads.at(id + 1).inherited = true
	}
	level := slog.LevelInfo
	if !l.Sound() {
		level = slog.LevelWarn
	}
	log.Log(context.Background(), level, "store loaded", "index", l.Index, "objects", v.heads.live, "chunks", v.chunks.live, "bytes", v.space.used(),
		"damaged_entries", l.Entries, "lost", l.Lost, "recovered", l.Found, "trimmed", l.Trimmed, "took", time.Since(began).Round(time.Millisecond).String())
	return true
}

// survey finds out what the volume holds. It writes nothing.
func (l *loader) survey() error {
	for _, file := range l.files.all() {
		size, err := file.Size()
		if err != nil {
			return err
		}
		l.sizes = append(l.sizes, size)
	}
	if err := l.readIndex(); err != nil {
		return err
	}
	l.settleClaims()
	if err := l.salvage(l.Index == "damaged" || l.Index == "missing"); err != nil {
		return err
	}
	before := l.Lost
	for id := uint32(1); id <= l.heads.top; id++ {
		if h := l.heads.at(id); h.tag != 0 && h.chunks == 0 {
			l.removeHead(id)
		} else if h.tag != 0 && !h.at.written() {
			l.Lost += int(h.chunks)
			l.removeObject(id)
		}
	}
	if l.Found > 0 || l.Lost > before || len(l.doomed) > 0 {
		l.claim(nil)
	}
	return nil
}

func (l *loader) readIndex() error {
	size, err := l.files.index.Size()
	if err != nil {
		return err
	}
	r := bufio.NewReaderSize(io.NewSectionReader(l.files.index, 0, size/entrySize*entrySize), 1<<20)
	var b, unused [entrySize]byte
	_, _ = io.ReadFull(r, b[:])
	header, ok := parseHeader(l.files.secret, b[:])
	switch {
	case size == 0 && slices.Max(l.sizes) == 0:
		l.Index = "new"
	case size == 0:
		l.Index = "missing"
	case !ok || size < header.length:
		l.Index = "damaged"
	case header.flags&flagClean == 0:
		l.Index = "unclean"
	default:
		l.Index = "clean"
	}
	l.policy.RestoreHalfLife(float64(header.halfLife))
	for _, err = io.ReadFull(r, b[:]); err == nil; _, err = io.ReadFull(r, b[:]) {
		switch e, valid := parseEntry(l.files.secret, b[:]); {
		case b == unused:
		case !valid:
			l.Index, l.Entries = "damaged", l.Entries+1
		case !l.exists(e.at):
			l.Lost++
		default:
			if e.number != headNumber && ok && (header.flags&flagLRU != 0) != l.rules.LRU {
				e.value = 0
			}
			l.adopt(e)
		}
	}
	if !errors.Is(err, io.EOF) {
		l.Index = "damaged" // What cannot be read is found again by its labels.
	}
	return nil
}

func (l *loader) exists(at place) bool {
	n, offset := at.where()
	return n < len(l.sizes) && offset+at.length() <= l.sizes[n]
}

// adopt puts a record in the index. Of two that say they are the same, the
// sound and newer one is kept.
func (l *loader) adopt(e entry) {
	head := l.head(e.objectID)
	if head == 0 {
		head = l.addHead(e.objectID)
	}
	if h := l.heads.at(head); e.number == headNumber {
		if !h.at.written() || l.prefers(e.record, h.at) {
			h.at, h.superseded = e.at, e.value == 1
		}
	} else if _, c := l.chunk(head, e.number); c == nil {
		id := l.chunks.claim()
		l.linkChunk(id, head, e.number)
		l.chunks.at(id).at = e.at
		l.policy.Restore(id, e.value, cost(int(e.at.size)))
	} else if c.at.size == e.at.size && l.prefers(e.record, c.at) {
		c.at = e.at
	}
}

func (l *loader) prefers(r record, to place) bool {
	if r.at == to {
		return false
	}
	payload, err := l.files.read(r)
	r.at = to
	other, otherErr := l.files.read(r)
	return err == nil && (otherErr != nil || r.number == headNumber && le.Uint64(payload) > le.Uint64(other))
}

// entries yields what the index holds.
func (v *volume) entries() iter.Seq2[uint32, entry] {
	return func(yield func(uint32, entry) bool) {
		for kind, top := range [...]uint32{v.heads.top, v.chunks.top} {
			for id := uint32(1); id <= top; id++ {
				if e := v.entry(entryKind(kind), id); e.at.written() && !yield(id, e) {
					return
				}
			}
		}
	}
}

// claim makes the space anew from the index, and marks in contested what more
// than one entry claims. The room of the doomed is thereby free, if not yet punched.
func (l *loader) claim(contested *space) (conflicts int) {
	for _, d := range l.doomed {
		if d.chunk != 0 {
			l.chunks.release(d.chunk)
		}
	}
	l.space, l.headBytes, l.doomed = space{}, 0, nil
	for _, e := range l.entries() {
		if contested != nil && l.space.overlaps(e.at) {
			contested.mark(e.at)
			conflicts++
		}
		if l.space.mark(e.at); e.number == headNumber {
			l.headBytes += cost(int(e.at.size))
		}
	}
	l.space.findGaps()
	return conflicts
}

// settleClaims asks the labels where entries overlap, as they can after a power
// cut that kept a new entry and lost the removal of an old one.
func (l *loader) settleClaims() {
	var contested space
	if l.claim(&contested) == 0 {
		return
	}
	for id, e := range l.entries() {
		switch {
		case !contested.overlaps(e.at) || l.files.verify(e.record) == nil:
		case e.number == headNumber:
			l.heads.at(id).at = place{}
		default:
			l.Lost++
			l.removeChunk(id)
		}
	}
	l.claim(nil)
}

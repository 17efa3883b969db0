package contentstore

import (
	"errors"
	"io/fs"
	"iter"
	"math"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// An Inspection reads a volume's files and changes none. A node may be using
// them meanwhile.
type Inspection struct {
	Findings
	Objects     int   `json:"objects"`
	Chunks      int   `json:"chunks"`
	Bytes       int64 `json:"bytes"`        // Of bodies.
	PinnedBytes int64 `json:"pinned_bytes"` // Of their records.
	DiskBytes   int64 `json:"disk_bytes"`   // Of all records, and the index.

	volume *volume
}

// Inspect reads a volume's index. The Inspection closes the device.
func Inspect(d device.Device) (_ *Inspection, err error) {
	const unlimited = math.MaxInt64 / 4
	v := newVolume(&Store{config: Config{PinRoom: unlimited, Sketch: 1}}, Volume{Device: lenient{d}, Capacity: unlimited}, 1)
	l := &loader{volume: v}
	if _, err = v.files.readFormat(); err == nil {
		err = v.files.openAll()
	}
	if err == nil {
		v.rules.LRU = l.hasLRUValues()
		err = l.survey()
	}
	if err != nil {
		v.files.close()
		return nil, err
	}
	i := &Inspection{
		Findings: l.Findings, Objects: v.heads.live, Chunks: v.chunks.live, volume: v,
		PinnedBytes: v.policy.PinnedBytes(), DiskBytes: v.space.used() + v.bookkeeping(),
	}
	for _, e := range v.entries() {
		if e.number != headNumber {
			i.Bytes += int64(e.at.size)
		}
	}
	return i, nil
}

func (l *loader) hasLRUValues() bool {
	b := make([]byte, entrySize)
	_, _ = l.files.index.ReadAt(b, 0)
	header, ok := parseHeader(l.files.secret, b)
	return ok && header.flags&flagLRU != 0
}

// lenient takes a missing file for an empty one, as a node would.
type lenient struct{ device.Device }

func (d lenient) Open(name string) (device.File, error) {
	file, err := d.Device.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return device.Memory{}.Open(name)
	}
	return file, err
}

// Close ends the Inspection.
func (i *Inspection) Close() { i.volume.files.close() }

// A Listing is one stored version of an object.
type Listing struct {
	Name       ccn.Name  // Empty if Err says that the head cannot be read.
	Head       *ccn.Head // Nil then.
	Err        error
	Chunks     int
	Bytes      int64
	Superseded bool
	Pinned     bool

	records []record
}

// All yields the stored objects.
func (i *Inspection) All() iter.Seq[Listing] {
	v := i.volume
	return func(yield func(Listing) bool) {
		for id, e := range v.entries() {
			if e.number != headNumber {
				return
			}
			l := Listing{Superseded: e.value == 1}
			payload, err := v.files.read(e.record)
			if l.Err = err; err == nil {
				l.Name, l.Head, l.Err = decodeHead(payload)
			}
			for _, c := range v.chunksOf(id) {
				r := v.entry(chunkKind, c).record
				l.Chunks, l.Bytes, l.Pinned = l.Chunks+1, l.Bytes+int64(r.at.size), l.Pinned || v.policy.Pinned(c)
				l.records = append(l.records, r)
			}
			if !yield(l) {
				return
			}
		}
	}
}

// Verify reads an object's chunks, and yields the number of each that is bad.
func (i *Inspection) Verify(l Listing) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for _, r := range l.records {
			err := i.volume.files.verify(r)
			if err != nil {
				err = i.volume.files.verify(r) // A running node may just have been replacing it.
			}
			if file, offset := i.volume.files.of(r.at); err != nil && !r.at.inCell() {
				file.Forget(offset, slotStride) // Or a running node would take it for what it has checked.
			}
			if err != nil && !yield(int64(r.number), err) {
				return
			}
		}
	}
}

// IsGone reports whether an error of a Listing or of Verify says that the record
// is not there at all. Under a running node, that means it has been evicted.
func IsGone(err error) bool { return errors.Is(err, errMissing) }

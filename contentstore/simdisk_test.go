package contentstore

import (
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
)

// A simDisk is a device that can lose power, fail, fill up and hang.
type simDisk struct {
	mu     sync.Mutex
	files  map[string]*simFile
	listed map[string]bool // The files that a power cut leaves.

	// fault is asked before each operation: "read", "write", "punch" or "sync", and "direct" before such a write.
	fault func(op string) error
}

// A simFile holds sectors, which are never changed in place.
type simFile struct {
	disk          *simDisk
	sectors       map[int64][]byte
	size, durable int64
	// unsynced is, for each sector changed since the last sync, all that it has
	// held since. Any one of them may be what is on the disk.
	unsynced map[int64][][]byte
}

func newSimDisk() *simDisk { return &simDisk{files: map[string]*simFile{}, listed: map[string]bool{}} }

func (d *simDisk) setFault(fault func(op string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

// begin locks the disk, unless the operation fails.
func (d *simDisk) begin(op string) error {
	d.mu.Lock()
	if fault := d.fault; fault != nil {
		d.mu.Unlock()
		if err := fault(op); err != nil {
			return err
		}
		d.mu.Lock()
	}
	return nil
}

func (d *simDisk) used() (bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.files {
		bytes += int64(len(f.sectors)) * sectorSize
	}
	return bytes
}

// afterPowerCut returns what a cut at this moment could leave. Each unsynced
// block keeps its newest contents with the chance survival.
func (d *simDisk) afterPowerCut(random *rand.Rand, survival float64) *simDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	after := newSimDisk()
	for _, name := range slices.Sorted(maps.Keys(d.listed)) {
		f := d.files[name]
		if f == nil {
			continue
		}
		left := &simFile{disk: after, sectors: maps.Clone(f.sectors), size: max(f.size, f.durable), unsynced: map[int64][][]byte{}}
		for _, at := range slices.Sorted(maps.Keys(f.unsynced)) {
			if history := f.unsynced[at]; random.Float64() >= survival {
				if left.sectors[at] = history[random.IntN(len(history))]; left.sectors[at] == nil {
					delete(left.sectors, at)
				}
			}
		}
		left.durable, after.files[name], after.listed[name] = left.size, left, true
	}
	return after
}

func (d *simDisk) Open(name string) (device.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		d.files[name] = &simFile{disk: d, sectors: map[int64][]byte{}, unsynced: map[int64][][]byte{}}
	}
	return d.files[name], nil
}

func (d *simDisk) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.files)), nil
}

func (d *simDisk) Remove(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.files, name)
	return nil
}

func (d *simDisk) Visited() bool { return false }

func (f *simFile) Watch() {}

func (d *simDisk) Sync() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name := range d.files {
		d.listed[name] = true
	}
	return nil
}

func (d *simDisk) Close() error { return nil }

func (f *simFile) set(at int64, sector []byte) {
	f.unsynced[at] = append(f.unsynced[at], f.sectors[at])
	if f.sectors[at] = sector; sector == nil {
		delete(f.sectors, at)
	}
}

func (f *simFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if err := f.disk.begin("read"); err != nil {
		return 0, err
	}
	defer f.disk.mu.Unlock()
	if rest := max(0, f.size-offset); rest < int64(len(p)) {
		p, err = p[:rest], io.EOF
	}
	for clear(p); n < len(p); {
		at := offset + int64(n)
		if sector := f.sectors[at/sectorSize]; sector != nil {
			copy(p[n:], sector[at%sectorSize:])
		}
		n = min(len(p), n+int(sectorSize-at%sectorSize))
	}
	return n, err
}

func (f *simFile) WriteAt(offset int64, parts ...[]byte) error {
	if err := f.disk.begin("write"); err != nil {
		return err
	}
	defer f.disk.mu.Unlock()
	for p := slices.Concat(parts...); len(p) > 0; {
		sector := make([]byte, sectorSize)
		copy(sector, f.sectors[offset/sectorSize])
		n := copy(sector[offset%sectorSize:], p)
		f.set(offset/sectorSize, sector)
		p, offset = p[n:], offset+int64(n)
	}
	f.size = max(f.size, offset)
	return nil
}

func (f *simFile) Punch(offset, length int64) error {
	if err := f.disk.begin("punch"); err != nil {
		return err
	}
	defer f.disk.mu.Unlock()
	for at := offset / sectorSize; at*sectorSize < min(offset+length, f.size); at++ {
		if f.sectors[at] != nil {
			f.set(at, nil)
		}
	}
	return nil
}

func (f *simFile) Truncate(size int64) error {
	old, _ := f.Size()
	if err := f.Punch(roundUp(size, sectorSize), old); err != nil {
		return err
	}
	if err := f.WriteAt(size, make([]byte, roundUp(size, sectorSize)-size)); err != nil {
		return err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.size = size
	return nil
}

// NextData goes by blocks, as file systems do.
func (f *simFile) NextData(offset int64) (start, end int64, err error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	holdsData := func(offset int64) bool {
		for i := range int64(blockSize / sectorSize) {
			if f.sectors[offset/blockSize*blockSize/sectorSize+i] != nil {
				return true
			}
		}
		return false
	}
	for start = offset; start < f.size && !holdsData(start); {
		start = roundUp(start+1, blockSize)
	}
	for end = start; end < f.size && holdsData(end); {
		end = roundUp(end+1, blockSize)
	}
	if start >= f.size {
		return 0, 0, io.EOF
	}
	return start, min(end, f.size), nil
}

func (f *simFile) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.size, nil
}

func (f *simFile) Sync() error {
	if err := f.disk.begin("sync"); err != nil {
		return err
	}
	defer f.disk.mu.Unlock()
	f.durable, f.unsynced = f.size, map[int64][][]byte{}
	return nil
}

func (f *simFile) WriteDirect(offset int64, a, b []byte) error {
	if err := f.disk.begin("direct"); err != nil {
		return err
	}
	f.disk.mu.Unlock()
	return f.WriteAt(offset, a, b)
}

func (f *simFile) ReadCached([]byte, int64) bool { return false }
func (f *simFile) Cached(int64, int64) bool      { return false }
func (f *simFile) Descriptor() int               { return -1 }
func (f *simFile) Close() error                  { return nil }
func (f *simFile) Prefetch(int64, int64)         {}
func (f *simFile) Forget(int64, int64)           {}

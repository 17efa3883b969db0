package contentstore

import (
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

const (
	// trustTicks is how long a chunk that was seen in the page cache is taken to be
	// there still.
	trustTicks = 10
	// The page cache does not say who filled it: a backup may have read a chunk back
	// from a bad device. So its checksum is verified anew after each visit by another
	// process, and in case one went unseen, in each period of use.
	periodTicks = uint32(10 * time.Minute / tick)
)

// An Object is one version of an origin response, with any of its chunks. It can
// be kept for any time: once it is evicted, it simply has no chunks.
type Object struct {
	Name ccn.Name
	Head *ccn.Head

	volume *volume
	id     uint32
	objectID
	last    atomic.Pointer[[]byte] // A copy of the last chunk, if that is small.
	cleared atomic.Uint64          // The last purge that it has been found clear of.
	vouched atomic.Uint32          // The epoch in which its origin was last looked at.
}

func (o *Object) lastChunk() int64 { return ccn.Chunks(o.Head.Length) - 1 }

// entry returns the index entry of a chunk, or nil. The volume must be locked.
func (o *Object) entry(number uint32) (uint32, *chunkEntry) {
	if o.volume.heads.at(o.id).tag != o.tag {
		return 0, nil
	}
	return o.volume.chunk(o.id, number)
}

// Holds reports whether every chunk from first up to until, or up to the end of
// the body, is stored.
func (o *Object) Holds(first, until int64) bool {
	if o.Head.Length != ccn.UnknownLength {
		until = min(until, o.lastChunk()+1)
	}
	o.volume.mu.RLock()
	defer o.volume.mu.RUnlock()
	if e := o.volume.heads.at(o.id); e.tag == o.tag && o.Head.Length != ccn.UnknownLength && int64(e.chunks) == o.lastChunk()+1 {
		return true
	}
	for ; first < until; first++ {
		if _, e := o.entry(uint32(first)); e == nil {
			return false
		}
	}
	return true
}

// Chunks returns how many of its chunks are stored.
func (o *Object) Chunks() int64 {
	o.volume.mu.RLock()
	defer o.volume.mu.RUnlock()
	if e := o.volume.heads.at(o.id); e.tag == o.tag {
		return int64(e.chunks)
	}
	return 0
}

// NextHeld returns the first stored chunk from first on, or until if there is
// none before that.
func (o *Object) NextHeld(first, until int64) int64 {
	const furthest = 256
	o.volume.mu.RLock()
	defer o.volume.mu.RUnlock()
	for number := first; number < min(until, first+furthest); number++ {
		if _, e := o.entry(uint32(number)); e != nil {
			return number
		}
	}
	return until
}

// Worth returns the value of a chunk, and the lowest and highest in the store.
func (o *Object) Worth(number int64) (value, lowest, highest float32) {
	o.volume.mu.RLock()
	defer o.volume.mu.RUnlock()
	if id, e := o.entry(uint32(number)); e != nil {
		value = o.volume.policy.Value(id)
	}
	return value, o.volume.policy.Lowest(), o.volume.policy.Highest()
}

// Open returns a chunk and counts a hit, or returns nil. So that a hit need not
// allocate, the caller supplies the memory for the result.
func (o *Object) Open(number int64, c *Chunk) chunk.Source {
	v := o.volume
	v.mu.RLock()
	id, e := o.entry(uint32(number))
	if e == nil {
		v.mu.RUnlock()
		return nil
	}
	if e.hits.Add(1) == 1 {
		v.noteHit(chunkRef{o, uint32(number)}, v.filling[id])
	}
	at := e.at
	if !at.written() {
		defer v.mu.RUnlock()
		if bytes := v.filling[id].bytes; bytes.Retain() {
			return bytes
		}
		return nil
	}
	checked := e.checked.Load()
	v.mu.RUnlock()

	*c = Chunk{object: o, number: uint32(number), size: int(at.size)}
	if kept := o.last.Load(); kept != nil && at.size < ccn.ChunkSize {
		c.bytes = *kept
		return c
	}
	r, ok := record{o.objectID, c.number, at}, true
	switch {
	case at.inCell():
		c.bytes, ok = o.copyLast(r)
	case !v.inRAM && !v.trusts(checked):
		ok = o.check(r, checked)
	}
	if !ok {
		return nil
	}
	return c
}

func (v *volume) trusts(checked uint32) bool {
	return checked != 0 && v.store.ticks.Load()-checked <= trustTicks
}

// check reports whether a chunk that is no longer trusted is still right.
func (o *Object) check(r record, checked uint32) bool {
	v := o.volume
	phase := chunkHash(o.id, r.number) % periodTicks // Or all would be due at once.
	if checked != 0 && (checked+phase)/periodTicks == (v.store.ticks.Load()+phase)/periodTicks && checked > v.lastVisit() && v.stillCached(r.at) {
		return o.judge(r, nil)
	}
	return o.judge(r, v.verify(r))
}

// lastVisit returns the tick up to which a check may have missed another process's doings.
func (v *volume) lastVisit() uint32 {
	v.visitsMu.Lock()
	defer v.visitsMu.Unlock()
	if v.Device.Visited() {
		v.visited = v.store.ticks.Load() + uint32(readTimeout/tick)
	}
	return v.visited
}

// copyLast reads a small chunk, which can only be the last, and keeps it.
func (o *Object) copyLast(r record) ([]byte, bool) {
	bytes, err := o.volume.read(r)
	if !o.judge(r, err) {
		return nil, false
	}
	o.last.Store(&bytes)
	return bytes, true
}

func (v *volume) stillCached(at place) bool {
	file, offset := v.files.of(at)
	return file.Cached(offset, int64(at.size))
}

// judge records how reading a chunk went, and reports whether it can be used.
// The read held no pin, so a chunk that has moved meanwhile proves nothing.
func (o *Object) judge(r record, err error) bool {
	v := o.volume
	v.mu.Lock()
	defer v.mu.Unlock()
	id, e := o.entry(r.number)
	switch {
	case e == nil || e.at != r.at:
		return false
	case err == nil:
		e.checked.Store(v.store.ticks.Load())
	case v.condemns(err):
		v.removeChunk(id)
	default:
		e.checked.Store(0) // The read that was given up on may yet bring it into the page cache.
	}
	return err == nil
}

// A Chunk is a chunk.Source for a stored chunk.
type Chunk struct {
	object *Object
	number uint32
	size   int
	bytes  []byte
	pinned *chunkEntry
}

// Progress implements chunk.Source.
func (c *Chunk) Progress() (int, bool) { return c.size, true }

// Await implements chunk.Source.
func (c *Chunk) Await(int) (int, bool, error) { return c.size, true, nil }

// Pin implements chunk.Source. A chunk that has left the page cache counts as
// gone: opening it again reads and checks it, where sending it would just wait.
func (c *Chunk) Pin() (chunk.View, bool) {
	if c.bytes != nil {
		return chunk.View{Bytes: c.bytes}, true
	}
	v := c.object.volume
	v.mu.RLock()
	_, e := c.object.entry(c.number)
	if e == nil || !e.at.written() {
		v.mu.RUnlock()
		return chunk.View{}, false
	}
	e.pins.Add(1)
	c.pinned = e
	at := e.at
	v.mu.RUnlock()
	if checked := e.checked.Load(); !v.inRAM && !v.trusts(checked) {
		if !v.stillCached(at) || !c.object.check(record{c.object.objectID, c.number, at}, checked) {
			e.checked.Store(0)
			c.Unpin()
			return chunk.View{}, false
		}
	}
	file, offset := v.files.of(at)
	return chunk.View{File: file, Offset: offset}, true
}

// Rest implements chunk.Source.
func (c *Chunk) Rest(bool) {}

// Unpin implements chunk.Source.
func (c *Chunk) Unpin() {
	if c.pinned != nil {
		c.pinned.pins.Add(-1)
		c.pinned = nil
	}
}

// Release implements chunk.Source.
func (c *Chunk) Release() { *c = Chunk{} }

package contentstore

import (
	"cmp"
	"errors"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// maxWriters limits the writes that wait, however small.
const maxWriters = 1024

var errNoRoom = errors.New("no room")

// A fill is an admitted chunk that is still in its buffer.
type fill struct {
	object     *Object
	id, number uint32
	bytes      *chunk.Buffer
}

// backlog is the writes that have not finished.
type backlog struct {
	writes int
	bytes  int64
}

// startWrite runs a write in the background, unless too many are waiting: a
// slow device costs hits, never a viewer's time. The volume must be locked.
func (v *volume) startWrite(size int, write func()) bool {
	if v.closing || v.backlog.writes >= maxWriters || v.backlog.bytes+int64(size) > v.store.config.Backlog {
		return false
	}
	v.backlog.writes++
	v.backlog.bytes += int64(size)
	v.writers.Go(func() {
		v.writing.Lock()
		write()
		v.writing.Unlock()
		v.mu.Lock()
		defer v.mu.Unlock()
		v.backlog.writes--
		v.backlog.bytes -= int64(size)
	})
	return true
}

func (v *volume) stopWriting() {
	v.mu.Lock()
	v.closing = true
	v.mu.Unlock()
	v.writers.Wait()
}

// filled is called when a chunk has arrived, or has failed to.
func (v *volume) filled(f *fill) {
	size, complete := f.bytes.Progress()
	v.mu.Lock()
	defer v.mu.Unlock()
	if complete && v.filling[f.id] == f && f.object.Head.Length == ccn.UnknownLength {
		v.measured(f, size)
	}
	switch {
	case v.filling[f.id] != f:
	case !complete || size == 0 && f.number > 0: // An empty chunk only showed where the body ends.
		v.removeChunk(f.id)
	case v.startWrite(size, func() { v.writeChunk(f, size) }):
		return
	default:
		v.store.counts.skipped.Add(1)
		v.removeChunk(f.id)
	}
	f.bytes.Release()
}

// measured takes in the size of a chunk whose object has no stated length.
func (v *volume) measured(f *fill, size int) {
	if size < ccn.ChunkSize {
		v.setLength(f.object, int64(f.number)*ccn.ChunkSize+int64(size))
	}
	v.policy.Resize(f.id, cost(size))
	v.reserve(0)
	v.evict(v.policy.Excess())
}

func (v *volume) setLength(o *Object, length int64) {
	if v.heads.at(o.id).tag == o.tag {
		o = cmp.Or(v.inMemory(o.id), o)
		head := *o.Head
		head.Length = length
		v.rewriteHead(o.withHead(&head))
	}
}

func (v *volume) rewriteHead(o *Object) {
	v.replaceHead(o)
	v.startWrite(0, func() { v.writeHead(o.id) })
}

func (v *volume) writeChunk(f *fill, size int) {
	defer f.bytes.Release()
	v.mu.RLock()
	evicted := v.filling[f.id] != f
	v.mu.RUnlock()
	if evicted {
		return
	}
	at, err := v.put(f.object.tag, f.number, f.bytes, size)
	v.mu.Lock()
	switch {
	case v.filling[f.id] != f:
		v.doom(doomed{at: at})
	case err != nil:
		v.doom(doomed{at: at})
		v.removeChunk(f.id)
	default:
		v.chunks.at(f.id).at = at
		delete(v.filling, f.id)
	}
	v.mu.Unlock()
	v.writeHead(f.object.id)
}

// writeHead writes the head with this number, if it is newer than its record.
func (v *volume) writeHead(id uint32) {
	v.mu.Lock()
	o := v.unwritten[id]
	v.mu.Unlock()
	if o == nil {
		return
	}

	payload := encodeHead(o.Name, o.Head, time.Now())
	at, err := v.put(o.tag, headNumber, chunk.Bytes(payload), len(payload))
	v.mu.Lock()
	written := err == nil && v.unwritten[id] == o
	switch {
	case written:
		e := v.heads.at(id)
		v.doomHeadRecord(e)
		v.forgetHead(id)
		e.at, v.resident[id] = at, o
		v.headBytes += cost(len(payload))
	case v.unwritten[id] == o:
		v.removeObject(id)
		fallthrough
	default:
		v.doom(doomed{at: at})
	}
	v.mu.Unlock()
	if written {
		v.store.copies.offer(o)
	}
}

// put writes a record. Even when it fails, the caller owns the place.
func (v *volume) put(tag uint64, number uint32, payload chunk.Source, size int) (place, error) {
	at, err := v.allocate(size)
	if err != nil {
		v.store.counts.skipped.Add(1)
		return place{}, err
	}
	view, ok := payload.Pin()
	if !ok {
		v.store.counts.skipped.Add(1)
		return at, chunk.ErrTaken
	}
	defer payload.Unpin()
	if err := v.files.write(at, tag, number, view.Bytes[:size]); err != nil {
		v.report(err)
		return at, err
	}
	v.store.counts.written.Add(int64(size))
	return at, nil
}

// allocate finds a place, after giving back the room of what was evicted, so
// that the files never outgrow the capacity even for a moment.
func (v *volume) allocate(size int) (place, error) {
	for {
		v.reclaim()
		v.mu.Lock()
		records := int64(v.heads.live + v.chunks.live)
		if v.space.used()+records*recordOverhead+roundUp(cost(size), blockSize)+blockSize <= v.capacity {
			break
		}
		// Evicting small records frees only the blocks that they had to themselves.
		v.reserve(0)
		v.evict(v.policy.Excess())
		stuck := len(v.doomed) == 0
		v.mu.Unlock()
		if stuck {
			return place{}, errNoRoom
		}
	}
	defer v.mu.Unlock()
	if at, ok := v.space.take(size); ok {
		return at, nil
	}
	return place{}, errNoRoom
}

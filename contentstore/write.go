package contentstore

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

const (
	// A slow device costs hits, not viewers' time. While the oldest waiting write
	// is behind, those that wait keep to their backlog. One that is overdue is
	// dropped in any case.
	behind    = 250 * time.Millisecond
	overdue   = 5 * time.Second
	mostWaits = 16384
)

var errNoRoom = errors.New("no room")

// A fill is an admitted chunk that is still in its buffer.
type fill struct {
	object     *Object
	id, number uint32
	bytes      *chunk.Buffer
	queued     time.Time
	size       int
	sum        uint64
	wanted     bool // It has had a hit. Guarded by the volume's hitsMu.
}

// queue is the writer's work.
type queue struct {
	fills          []*fill
	heads          []uint32
	bytes, backlog int64
	timed          bool // Memory is never behind, however busy the CPU.
	closed         bool
	syncing        bool
	changed        sync.Cond // The writer waits on it for a sync to end, or for bytes to grow.
	wake           chan struct{}
	settle         chan chan struct{} // Each is closed once the work before it is done.
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) lagging(by time.Duration) bool {
	return q.timed && len(q.fills) > 0 && time.Since(q.fills[0].queued) > by
}

func (q *queue) accepts() bool { return !q.closed && len(q.fills) < mostWaits && !q.swamped() }

func (q *queue) swamped() bool { return q.bytes > q.backlog && q.lagging(behind) }

// outlastsSync waits for a sync to end, unless the chunks behind would run short of
// memory first. A direct write may not come back until the device has flushed its cache,
// which can take a third of a second, whereas the page cache takes a write at once.
func (q *queue) outlastsSync() bool {
	for q.syncing && q.bytes <= q.backlog/2 {
		q.changed.Wait()
	}
	return !q.syncing
}

func (q *queue) nextFill() (f *fill) {
	if len(q.fills) > 0 {
		f, q.fills[0], q.fills = q.fills[0], nil, q.fills[1:]
		q.bytes -= int64(f.size)
	}
	return f
}

// filled is called when a chunk has arrived, or has failed to.
func (v *volume) filled(f *fill) {
	size, complete := f.bytes.Progress()
	if view, ok := f.bytes.Pin(); ok { // Now, while its bytes are in the CPU's cache.
		f.size, f.sum = size, xxh3.Hash(view.Bytes[:size])
		f.bytes.Unpin()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if complete && v.filling[f.id] == f && f.object.Head.Length == ccn.UnknownLength {
		v.measured(f, size)
	}
	switch {
	case v.filling[f.id] != f:
		f.bytes.Release()
	case !complete || size == 0 && f.number > 0: // An empty chunk only showed where the body ends.
		v.removeChunk(f.id)
		f.bytes.Release()
	case !v.queue.accepts():
		v.skip(f)
	default:
		f.queued, v.queue.fills = time.Now(), append(v.queue.fills, f)
		v.queue.bytes += int64(size)
		v.queue.changed.Signal()
		v.queue.signal()
	}
}

func (v *volume) skip(f *fill) {
	if v.filling[f.id] == f {
		v.counts.skipped.Add(1)
		v.removeChunk(f.id)
	}
	f.bytes.Release()
}

func (v *volume) dropOverdueWrites() {
	for (v.queue.swamped() || v.queue.lagging(overdue)) && !v.queue.closed {
		v.skip(v.queue.nextFill())
	}
}

// measured takes in the size of a chunk whose object has no stated length.
func (v *volume) measured(f *fill, size int) {
	if size < ccn.ChunkSize {
		v.setLength(f.object, int64(f.number)*ccn.ChunkSize+int64(size))
	}
	if v.filling[f.id] == f {
		v.policy.Resize(f.id, v.demand(f.object.Name, f.number), cost(size))
		v.trim()
	}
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
	waiting := v.unwritten[o.id] != nil
	if v.replaceHead(o); len(v.queue.heads) < mostWaits {
		v.queue.heads = append(v.queue.heads, o.id)
		v.queue.signal()
	} else if !waiting {
		v.removeObject(o.id) // Or heads would pile up in memory.
	}
}

// run is the writer. It loads the volume, serves its queue, and closes it.
func (v *volume) run() {
	defer v.files.close()
	if !v.start() {
		return
	}
	var helpers sync.WaitGroup
	helpers.Go(v.keepSweeping)
	if !v.inRAM {
		helpers.Go(func() { v.store.every(syncPeriod, v.flush) })
		helpers.Go(v.scrub)
	}
	v.serveQueue()
	helpers.Wait()
	// Writing the format file again mends what may have happened to it meanwhile.
	if err := errors.Join(v.finish(), v.files.writeFormat()); err != nil {
		v.report(err)
	}
}

func (v *volume) serveQueue() {
	ticker := time.NewTicker(syncPeriod)
	defer ticker.Stop()
	for checkpoint := time.Now(); ; {
		select {
		case <-v.store.stop:
			return
		case <-v.queue.wake:
			v.writeWaiting()
		case done := <-v.queue.settle:
			v.writeWaiting()
			close(done)
		case <-ticker.C:
			if !v.writable() || !v.checkpointDue(time.Since(checkpoint)) {
				continue
			}
			if err := v.saveAll(chunkKind, v.writeWaiting); err != nil {
				v.writeFailed(err)
			}
			checkpoint = time.Now()
		}
	}
}

// writeWaiting does the work that is waiting now. What comes meanwhile signals anew.
func (v *volume) writeWaiting() {
	v.reclaim()
	v.mu.Lock()
	heads, fills := v.queue.heads, len(v.queue.fills)
	v.queue.heads = nil
	v.mu.Unlock()
	for _, id := range heads {
		v.writeHead(id)
	}
	for range fills {
		v.writeNextChunk()
	}
}

// finish leaves the files as the next start would like to find them.
func (v *volume) finish() error {
	v.mu.Lock()
	v.queue.closed = true
	v.countHits()
	v.mu.Unlock()
	if v.writeWaiting(); v.inRAM {
		return nil
	}
	for range retirementSyncs {
		v.flush()
		v.reclaim()
	}
	return errors.Join(v.saveAll(chunkKind, func() {}), v.saveSketch(), v.files.sync(), v.saveHeader(flagClean), v.files.sync())
}

func (v *volume) writeNextChunk() {
	v.mu.Lock()
	f := v.queue.nextFill()
	current := f != nil && v.filling[f.id] == f
	direct := current && !v.inRAM && v.flood.add(f.id, f.size, time.Now()) && f.size >= leastDirect && v.queue.outlastsSync()
	v.mu.Unlock()
	if f == nil {
		return
	}
	var at place
	began, err := v.store.ticks.Load(), errNoRoom
	if current {
		v.hitsMu.Lock()
		direct = direct && !f.wanted
		v.hitsMu.Unlock()
		at, err = v.put(record{objectID: f.object.objectID, number: f.number}, f.bytes, f.sum, direct)
	}
	v.mu.Lock()
	if err != nil || v.filling[f.id] != f {
		v.doom(doomed{at: at})
		v.skip(f)
		v.mu.Unlock()
		return
	}
	if v.chunks.at(f.id).at = at; !direct {
		v.chunks.at(f.id).checked.Store(began) // The page cache has it from us.
	}
	delete(v.filling, f.id)
	v.mu.Unlock()
	v.saveEntry(chunkKind, f.id)
	v.writeHead(f.object.id)
	f.bytes.Release()
}

// writeHead writes the head with this number, if it is newer than its record.
func (v *volume) writeHead(id uint32) {
	v.mu.RLock()
	o := v.unwritten[id]
	v.mu.RUnlock()
	if o == nil {
		return
	}
	payload := encodeHead(o.Name, o.Head, time.Now())
	at, err := v.put(record{objectID: o.objectID, number: headNumber}, chunk.Bytes(payload), xxh3.Hash(payload), false)
	v.mu.Lock()
	if current := v.unwritten[id] == o; err != nil || !current {
		if v.doom(doomed{at: at}); current {
			v.removeObject(id)
		}
		v.mu.Unlock()
		return
	}
	e := v.heads.at(id)
	old := e.at
	v.forgetHead(id)
	e.at, v.resident[id] = at, o
	v.headBytes += cost(int(at.size))
	if old.written() {
		v.retire(id, old)
	}
	v.mu.Unlock()
	if !old.written() {
		v.saveEntry(headKind, id)
	}
	v.store.copies.offer(o)
}

// put writes a record. Even when it fails, the caller owns the place.
func (v *volume) put(r record, payload chunk.Source, sum uint64, direct bool) (at place, err error) {
	size, _ := payload.Progress()
	if r.at, err = v.allocate(size); err != nil {
		return place{}, err
	}
	view, ok := payload.Pin()
	if !ok {
		return r.at, chunk.ErrTaken
	}
	defer payload.Unpin()
	if err := v.files.write(r, view.Bytes[:size], sum, direct); err != nil {
		v.writeFailed(err)
		return r.at, err
	}
	v.health.streak.Store(0)
	v.counts.written.Add(int64(size))
	return r.at, nil
}

// allocate finds a place, after giving back the room of what was evicted, so
// that the files never outgrow the capacity even for a moment.
func (v *volume) allocate(size int) (place, error) {
	for {
		v.reclaim()
		v.mu.Lock()
		if v.space.used()+v.bookkeeping()+roundUp(cost(size), blockSize)+blockSize <= v.Capacity {
			break
		}
		// Evicting small records frees only the blocks that they had to themselves.
		v.trim()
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

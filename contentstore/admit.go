package contentstore

import (
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

const (
	// maxVersions limits the variants and versions that are stored of one name.
	maxVersions = 32
	// recordOverhead is what the file system takes to keep track of a record.
	recordOverhead = 32
	// entryRoom is what an entry takes in the index file, or in memory.
	entryRoom = 48
)

// cost is what a record counts for against the capacity.
func cost(size int) int64 { return place{size: uint32(max(size, 0))}.length() + recordOverhead }

func headCost(name ccn.Name, h *ccn.Head) int64 {
	return cost(64 + len(name) + len(h.Header) + len(h.CORS) + len(h.Site) + len(h.Variant))
}

func (v *volume) demand(name ccn.Name, number uint32) policy.Demand {
	d := policy.Demand{Key: demandKey(v.nameHash(name), number)}
	s := v.store.config.Standing(name)
	if d.Gain, d.Home, d.Pinned = s.Gain, s.Home, s.Pinned; d.Home {
		d.Rendition = name.Rendition()
	}
	return d
}

// reserve tells the policy how much of the capacity is not there for chunks.
func (v *volume) reserve(extra int64) {
	// The slack is for records that open a block of which they use only a part.
	slack := 4*blockSize + v.Capacity/1024
	overhead := v.bookkeeping() - int64(v.heads.live+v.chunks.live)*recordOverhead // That part is in their cost.
	v.policy.Reserve(v.headBytes + v.retiring.bytes + v.space.waste() + overhead + v.shortfall + slack + extra)
}

// bookkeeping returns the room that is taken by anything but records.
func (v *volume) bookkeeping() int64 {
	bytes := int64(v.heads.live+v.chunks.live)*recordOverhead + int64(v.heads.top+v.chunks.top)*entryRoom
	if !v.inRAM {
		const smallFiles = 8 * blockSize // The folder, the format, and the index's first blocks.
		bytes += smallFiles + v.policy.SketchBytes()
	}
	return bytes
}

// trim evicts what no longer fits.
func (v *volume) trim() {
	v.reserve(0)
	v.evict(v.policy.Excess())
}

// noteHit lists a chunk for countHits. Hits are counted in batches so that they
// need no exclusive lock.
func (v *volume) noteHit(ref chunkRef, f *fill) {
	v.hitsMu.Lock()
	if f != nil {
		f.wanted = true
	}
	v.hits = append(v.hits, ref)
	v.hitsMu.Unlock()
}

// countHits brings the policy up to date. The volume must be locked.
func (v *volume) countHits() {
	v.hitsMu.Lock()
	v.hits, v.spare = v.spare[:0], v.hits
	v.hitsMu.Unlock()
	for _, ref := range v.spare {
		if id, e := ref.object.entry(ref.number); e != nil {
			d := v.demand(ref.object.Name, ref.number)
			d.Pinned = d.Pinned && !v.heads.at(e.head).superseded
			v.policy.Hit(id, d, int(e.hits.Swap(0)))
			v.store.copies.touch(ref.object)
			v.flood.hit(id)
			v.valued = true
		}
	}
	clear(v.spare)
}

func (v *volume) miss(name ccn.Name, number uint32) {
	d := v.demand(name, number)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.countHits()
	v.policy.Miss(d)
}

func (v *volume) wouldKeep(name ccn.Name, number uint32) bool {
	d := v.demand(name, number)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reserve(0)
	_, admitted := v.policy.Offer(d, v.policy.TypicalSize())
	return admitted
}

func (v *volume) hasRoom(name ccn.Name, head *ccn.Head, number int64) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reserve(headCost(name, head))
	return v.policy.HasRoom(cost(head.ChunkLength(number)))
}

// sameVariant reports whether two heads answer the same requests.
func sameVariant(a, b *ccn.Head) bool { return slices.Equal(a.Vary, b.Vary) && a.Variant == b.Variant }

func (v *volume) admit(name ccn.Name, head *ccn.Head, number uint32, bytes *chunk.Buffer) bool {
	stored := v.versions(name, nil)
	i := slices.IndexFunc(stored, func(s version) bool { return s.Head.Version == head.Version })
	outdated := slices.ContainsFunc(stored, func(s version) bool {
		return !s.superseded && s.Head.Version != head.Version && sameVariant(s.Head, head)
	})
	if outdated || !bytes.Retain() {
		return false
	}
	f := &fill{bytes: bytes, number: number, object: &Object{Name: name, Head: head, volume: v, objectID: v.identify(name, head.Version)}}
	if i >= 0 {
		f.object.Head = stored[i].Head
	} else if len(stored) >= maxVersions {
		oldest := slices.MinFunc(stored, func(a, b version) int { return a.Head.Born.Compare(b.Head.Born) })
		v.drop(name, oldest.Head.Version)
	}
	if !v.insert(f, v.demand(name, number)) {
		bytes.Release()
		return false
	}
	bytes.Then(func() { v.filled(f) })
	return true
}

// insert makes room for a chunk and puts it in the index, if the policy agrees.
func (v *volume) insert(f *fill, d policy.Demand) bool {
	o := f.object
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, e := v.chunk(v.head(o.objectID), f.number); e != nil {
		return false
	}
	if !v.queue.accepts() { // Nothing is evicted for a chunk that will not be written.
		v.counts.skipped.Add(1)
		return false
	}
	v.countHits()
	v.reserve(headCost(o.Name, o.Head))
	size := cost(o.Head.ChunkLength(int64(f.number)))
	losers, admitted := v.policy.Offer(d, size)
	if !admitted {
		v.counts.refused.Add(1)
		return false
	}
	v.evict(losers)
	if o.id = v.head(o.objectID); o.id == 0 {
		o.id = v.addHead(o.objectID)
		v.replaceHead(o)
	}
	f.id = v.chunks.claim()
	v.linkChunk(f.id, o.id, f.number)
	v.filling[f.id] = f
	v.policy.Add(f.id, d, size)
	v.counts.admitted.Add(1)
	return true
}

func (v *volume) evict(losers []uint32) {
	for _, id := range losers {
		v.removeChunk(id)
	}
	v.counts.evicted.Add(int64(len(losers)))
}

// replaceHead makes o the head of its entry, to be written later.
func (v *volume) replaceHead(o *Object) {
	v.forgetHead(o.id)
	v.unwritten[o.id] = o
	v.headBytes += headCost(o.Name, o.Head)
}

func (v *volume) forgetHead(id uint32) {
	if o := v.unwritten[id]; o != nil {
		v.headBytes -= headCost(o.Name, o.Head)
		delete(v.unwritten, id)
	}
	delete(v.resident, id)
}

func (o *Object) withHead(h *ccn.Head) *Object {
	renewed := &Object{Name: o.Name, Head: h, volume: o.volume, id: o.id, objectID: o.objectID}
	renewed.last.Store(o.last.Load())
	return renewed
}

func (v *volume) learn(name ccn.Name, current *ccn.Head) {
	stored := v.versions(name, nil)
	if len(stored) == 0 {
		return
	}
	replaces := slices.ContainsFunc(stored, func(s version) bool {
		return !s.superseded && s.Head.Version != current.Version && sameVariant(s.Head, current)
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range stored {
		switch {
		case v.heads.at(s.id).tag != s.tag:
		case s.Head.Version == current.Version:
			v.setSuperseded(s.id, false)
			v.renew(s.Object, current)
		case !replaces || !sameVariant(s.Head, current):
		case s.superseded:
			v.removeObject(s.id) // One old version is enough for the responses under way.
		default:
			v.setSuperseded(s.id, true)
			v.countHits()
			for _, id := range v.chunksOf(s.id) {
				v.policy.Demote(id, v.demandKey(id))
			}
		}
	}
}

func (v *volume) setSuperseded(head uint32, superseded bool) {
	if e := v.heads.at(head); e.superseded != superseded {
		e.superseded = superseded
		v.doom(doomed{head: head})
	}
}

func (v *volume) renew(o *Object, current *ccn.Head) {
	// The same head comes with every chunk, later each time by the trip it made.
	if o.Head.Fresh(time.Now()) && current.Born.Sub(o.Head.Born) < time.Second && o.Head.Header == current.Header {
		return
	}
	renewed := *current
	renewed.Length = max(current.Length, o.Head.Length)
	v.rewriteHead(o.withHead(&renewed))
}

func (v *volume) drop(name ccn.Name, gone ccn.Version) {
	object := v.identify(name, gone)
	v.mu.Lock()
	defer v.mu.Unlock()
	if id := v.head(object); id != 0 {
		v.removeObject(id)
	}
}

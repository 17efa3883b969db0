package contentstore

import (
	"context"
	"math/rand/v2"
	"time"
)

// The scrub reads everything once a week, or at scrubRate if that is faster, and
// so finds what has rotted before a viewer waits for it.
const (
	scrubPeriod = 7 * 24 * time.Hour
	scrubRate   = 2 << 20
	scrubRest   = time.Hour // Between passes.
	seekCost    = 64 << 10  // What a record counts for at least.
)

func (v *volume) scrub() {
	v.repin(context.Background()) // What is pinned may have changed while the node was down.
	for v.scrubOnce() && v.store.pause(scrubRest) {
	}
}

// Repin unpins what is no longer to be pinned.
func (s *Store) Repin(ctx context.Context) {
	for _, v := range s.volumes {
		if v.ready.Load() {
			v.repin(ctx)
		}
	}
}

func (v *volume) repin(ctx context.Context) {
	for id := uint32(1); id <= v.lastChunk() && v.isOpen() && ctx.Err() == nil; id++ {
		v.mu.RLock()
		pinned := v.entry(chunkKind, id).at.written() && v.policy.Pinned(id)
		v.mu.RUnlock()
		if pinned {
			v.revisit(id)
		}
	}
}

// Repin pins the chunks of an object if they are to be and there is room, and
// reports whether all are pinned.
func (o *Object) Repin() bool {
	v, all := o.volume, true
	d := v.demand(o.Name, 0)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.heads.at(o.id).tag != o.tag {
		return false
	}
	for _, id := range v.chunksOf(o.id) {
		d.Key = v.demandKey(id)
		v.policy.Repin(id, d)
		all = all && v.policy.Pinned(id)
	}
	return all
}

func (v *volume) isOpen() bool {
	select {
	case <-v.store.stop:
		return false
	default:
		return true
	}
}

func (v *volume) lastChunk() uint32 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.chunks.top
}

// scrubOnce starts anywhere, so that a node that often restarts still covers all.
func (v *volume) scrubOnce() bool {
	top := v.lastChunk()
	rate := max(scrubRate, float64(v.stats().Used)/scrubPeriod.Seconds())
	for i, start := uint32(0), rand.Uint32N(top+1); i < top; i++ {
		o, r := v.revisit((start+i)%top + 1)
		if o == nil {
			continue
		}
		o.judge(r, v.verify(r))
		v.counts.scrubbed.Add(int64(r.at.size))
		if !v.store.pause(time.Duration(float64(max(r.at.size, seekCost)) / rate * float64(time.Second))) {
			return false
		}
	}
	return v.isOpen()
}

// revisit checks a chunk's head, and pins or unpins the chunk as is now wanted.
func (v *volume) revisit(id uint32) (*Object, record) {
	v.mu.RLock()
	r, head := v.entry(chunkKind, id).record, v.chunks.at(id).head
	entry := *v.heads.at(head)
	v.mu.RUnlock()
	if !r.at.written() || !entry.at.written() || !v.isOpen() {
		return nil, r
	}
	o := v.loadHead(head, entry, false)
	if o == nil {
		return nil, r
	}
	d := v.demand(o.Name, r.number)
	v.mu.Lock()
	defer v.mu.Unlock()
	if id, e := o.entry(r.number); e != nil && !entry.superseded {
		v.policy.Repin(id, d)
	}
	return o, r
}

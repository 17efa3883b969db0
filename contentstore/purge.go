package contentstore

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

// Every lookup judges what it finds by the purges. The sweep does the same for
// what nobody asks for, to free its room and so that old rules can be let go.

const (
	// The swept file holds the number of the last purge that a sweep has covered,
	// and the XXH3 of that.
	sweptFile = "swept"
	// A sweep works in slices, and rests this many times as long after each.
	sweepSlice, sweepRest = 20 * time.Millisecond, 9
)

// ClearHead returns the head with the last purge that it is known to be clear of.
func (o *Object) ClearHead() *ccn.Head {
	cleared := o.cleared.Load()
	if cleared <= o.Head.Purge {
		return o.Head
	}
	head := *o.Head
	head.Purge = cleared
	return &head
}

// unpurged removes or marks stale those of the versions that a purge applies to.
func (v *volume) unpurged(all []version) []version {
	for i := range all {
		if all[i].Object = v.vet(all[i].Object, all[i].inherited); all[i].Object != nil {
			all[i].Object = v.vouch(all[i].Object)
		}
	}
	return slices.DeleteFunc(all, func(s version) bool { return s.Object == nil })
}

func (v *volume) vet(o *Object, inherited bool) *Object {
	purges := v.store.config.Purges
	suspect, known := inherited && !purges.CaughtUp(), purges.Known()
	if !suspect && (o.Head.Purge >= known || o.cleared.Load() >= known) {
		return o
	}
	verdict := purges.Judge(o.Name, max(o.Head.Purge, o.cleared.Load()), v.swept.Load())
	if verdict == purge.Clear && !suspect {
		o.cleared.Store(known)
		return o
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.heads.at(o.id).tag != o.tag:
		return nil
	case verdict == purge.Gone || suspect:
		v.removeObject(o.id)
		v.counts.purged.Add(1)
		return nil
	}
	if newer := v.inMemory(o.id); newer != nil && newer.Head.Purge >= known {
		return newer
	}
	marked := o.withHead(purge.MarkStale(o.Head, known, time.Now()))
	v.rewriteHead(marked)
	v.counts.purged.Add(1)
	return marked
}

// Reconsider says that Config.Vouched may have changed its mind.
func (s *Store) Reconsider() { s.epoch.Add(1) }

func (v *volume) vouch(o *Object) *Object {
	epoch := v.store.epoch.Load()
	if o.vouched.Load() == epoch {
		return o
	}
	if h := *o.Head; h.Lifetime+h.StaleWhileRevalidate+h.StaleIfError > 0 && !v.store.config.Vouched(o.Name, o.Head) {
		h.Lifetime, h.StaleWhileRevalidate, h.StaleIfError = 0, 0, 0
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.heads.at(o.id).tag != o.tag {
			return nil
		}
		o = o.withHead(&h)
		v.rewriteHead(o)
	}
	o.vouched.Store(epoch)
	return o
}

// arriving returns a head from outside as it may be stored, or nil.
func (s *Store) arriving(name ccn.Name, head *ccn.Head) *ccn.Head {
	known := s.config.Purges.Known()
	switch s.config.Purges.Judge(name, head.Purge, 0) {
	case purge.Gone:
		return nil
	case purge.Stale:
		return purge.MarkStale(head, known, time.Now())
	}
	return head
}

// Swept returns the last purge of which no volume holds anything.
func (s *Store) Swept() uint64 {
	least := uint64(math.MaxUint64)
	for _, v := range s.volumes {
		least = min(least, v.swept.Load())
	}
	return least
}

func (v *volume) keepSweeping() {
	purges := v.store.config.Purges
	// By the time that a sweep begins, what was judged before the purge has been inserted.
	for due := uint64(0); v.store.pause(time.Second); due = purges.Known() {
		if due > v.swept.Load() && purges.CaughtUp() && v.sweep() && v.saveSwept(due) {
			v.swept.Store(due)
		}
	}
}

// sweep reports whether it has seen every head.
func (v *volume) sweep() (whole bool) {
	v.mu.RLock()
	top := v.heads.top
	v.mu.RUnlock()
	whole = true
	for id, began := uint32(1), time.Now(); id <= top; id++ {
		v.mu.RLock()
		entry, o, waiting := *v.heads.at(id), v.inMemory(id), len(v.queue.heads)
		v.mu.RUnlock()
		if o == nil && entry.tag != 0 {
			if o = v.loadHead(id, entry, false); o == nil {
				v.mu.RLock()
				whole = whole && v.heads.at(id).tag != entry.tag
				v.mu.RUnlock()
			}
		}
		if o != nil {
			v.vet(o, false)
		}
		if worked := time.Since(began); worked > sweepSlice || waiting > mostWaits/2 {
			if !v.store.pause(sweepRest * max(worked, sweepSlice)) {
				return false
			}
			began = time.Now()
		}
	}
	return whole
}

// saveSwept waits until what the sweep did is durable, and then records it.
func (v *volume) saveSwept(number uint64) bool {
	if v.inRAM {
		return true
	}
	failures := v.counts.failures.Load()
	for range retirementSyncs + 1 {
		done := make(chan struct{})
		select {
		case v.queue.settle <- done:
			<-done
		case <-v.store.stop:
			return false
		}
		v.flush()
	}
	if v.counts.failures.Load() != failures || !v.writable() {
		return false
	}
	file, err := v.files.device.Open(sweptFile)
	if err == nil {
		b := le.AppendUint64(nil, number)
		err = errors.Join(file.WriteAt(0, le.AppendUint64(b, xxh3.HashSeed(b, v.files.secret))), file.Sync(), v.files.device.Sync(), file.Close())
	}
	return err == nil
}

func (v *volume) loadSwept() {
	if names, _ := v.files.device.List(); !slices.Contains(names, sweptFile) {
		return
	}
	file, err := v.files.device.Open(sweptFile)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	var b [16]byte
	if _, err := file.ReadAt(b[:], 0); err == nil && le.Uint64(b[8:]) == xxh3.HashSeed(b[:8], v.files.secret) {
		v.swept.Store(le.Uint64(b[:]))
	}
}

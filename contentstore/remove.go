package contentstore

import "time"

// Removing takes two steps. Under the lock, a record leaves the index and is
// doomed. Later, without the lock, its room is reclaimed.
type doomed struct {
	at    place
	chunk uint32 // An entry to release, once nobody has it pinned.
	tag   uint64 // A head whose copy in RAM is of no more use.
}

func (v *volume) doom(d doomed) {
	if d != (doomed{}) {
		v.doomed = append(v.doomed, d)
	}
}

// removeChunk takes a chunk out of the index, and with the last one its head.
func (v *volume) removeChunk(id uint32) {
	e := v.chunks.at(id)
	head, h := e.head, v.heads.at(e.head)
	v.policy.Remove(id, v.demandKey(id))
	v.chunks.unlink(id)
	delete(v.filling, id)
	v.doom(doomed{at: e.at, chunk: id})
	e.head = 0
	if h.chunks--; h.chunks > 0 {
		return
	}
	v.doomHeadRecord(h)
	v.doom(doomed{tag: h.tag})
	v.forgetHead(head)
	v.heads.unlink(head)
	v.heads.release(head)
}

func (v *volume) removeObject(head uint32) {
	for _, id := range v.chunksOf(head) {
		v.removeChunk(id)
	}
}

func (v *volume) doomHeadRecord(h *headEntry) {
	if h.at.written() {
		v.headBytes -= cost(int(h.at.size))
		v.doom(doomed{at: h.at})
	}
}

// tidy does what no request is waiting for.
func (v *volume) tidy() {
	v.mu.Lock()
	v.countHits()
	v.mu.Unlock()
	if v.writing.TryLock() {
		v.reclaim()
		v.writing.Unlock()
	}
}

// reclaim gives back the room of the doomed. The caller holds v.writing.
func (v *volume) reclaim() {
	v.mu.Lock()
	all := v.doomed
	v.doomed = nil
	v.mu.Unlock()
	for _, d := range all {
		if d.tag != 0 {
			v.store.copies.discard(d.tag)
		}
		if d.chunk != 0 {
			v.releaseEntry(d.chunk)
		}
		if d.at.written() {
			v.erase(d.at)
		}
	}
}

func (v *volume) releaseEntry(id uint32) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for e := v.chunks.at(id); e.pins.Load() > 0; v.mu.Lock() {
		v.mu.Unlock()
		time.Sleep(50 * time.Microsecond) // A pin lasts for one system call.
	}
	v.chunks.release(id)
}

func (v *volume) erase(at place) {
	if n, _ := at.where(); n < len(v.files.all()) {
		// Only the holder of v.writing changes the space, so this needs no lock.
		if offset, length := v.space.hole(at); length > 0 {
			if err := v.files.all()[n].Punch(offset, length); err != nil {
				v.report(err)
				return // Its pages may still be on their way to a viewer: never reuse them.
			}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.space.giveBack(at)
}

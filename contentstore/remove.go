package contentstore

import "time"

// Removing takes two steps. Under the lock, a record leaves the index and is
// doomed. Later the writer reclaims its room.
type doomed struct {
	at    place
	chunk uint32 // An entry to release, once nobody has it pinned.
	head  uint32 // An entry that has changed.
	tag   uint64 // A head whose copy in RAM is of no more use.
	// then is a place to doom once the changed entry is durable.
	then place
}

func (v *volume) doom(d doomed) {
	if d != (doomed{}) {
		v.doomed = append(v.doomed, d)
	}
}

// removeChunk takes a chunk out of the index, and with the last one its head.
func (v *volume) removeChunk(id uint32) {
	e := v.chunks.at(id)
	head := e.head
	v.policy.Remove(id, v.demandKey(id))
	v.chunks.unlink(id)
	delete(v.filling, id)
	v.doom(doomed{at: e.at, chunk: id})
	e.head = 0
	if v.heads.at(head).chunks--; v.heads.at(head).chunks == 0 {
		v.removeHead(head)
	}
}

func (v *volume) removeHead(id uint32) {
	if h := v.heads.at(id); h.at.written() {
		v.headBytes -= cost(int(h.at.size))
		v.doom(doomed{at: h.at, head: id, tag: h.tag})
	}
	v.forgetHead(id)
	v.heads.unlink(id)
	v.heads.release(id)
}

func (v *volume) removeObject(head uint32) {
	for _, id := range v.chunksOf(head) {
		v.removeChunk(id)
	}
}

// retirementSyncs is how many syncs a head's old record outlives its new one by.
// The first makes the new record durable, and the second the entry that points
// to it. A power cut at any moment thus leaves the object with one of the two.
const retirementSyncs = 2

// retiring is what is doomed once a sync that has not yet begun is over.
type retiring struct {
	waiting []doomed
	bytes   int64 // Of the old records.
}

func (r *retiring) beginSync() (covered []doomed) {
	covered, r.waiting = r.waiting, nil
	return covered
}

// retire gets rid of a head's old record.
func (v *volume) retire(head uint32, old place) {
	if v.headBytes -= cost(int(old.size)); v.inRAM {
		v.doom(doomed{at: old})
		return
	}
	v.retiring.waiting = append(v.retiring.waiting, doomed{head: head, then: old})
	v.retiring.bytes += old.length()
}

// reclaim gives back the room of the doomed.
func (v *volume) reclaim() {
	v.mu.Lock()
	all := v.doomed
	v.doomed = nil
	v.mu.Unlock()
	for _, d := range all {
		if d.tag != 0 {
			v.store.copies.discard(d.tag)
		}
		if d.head != 0 {
			v.saveEntry(headKind, d.head)
		}
		if d.chunk != 0 {
			if v.releaseEntry(d.chunk); d.at.written() {
				v.saveEntry(chunkKind, d.chunk)
			}
		}
		if d.at.written() {
			v.erase(d.at)
		}
		if d.then.written() {
			v.advance(d)
		}
	}
}

// advance takes a retirement past one of its syncs.
func (v *volume) advance(d doomed) {
	if d.head == 0 {
		v.erase(d.then)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if d.head == 0 {
		v.retiring.bytes -= d.then.length()
	} else {
		v.retiring.waiting = append(v.retiring.waiting, doomed{then: d.then})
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

// erase frees a record's blocks, and leaves no label by which a scan could bring
// it back.
func (v *volume) erase(at place) {
	if n, _ := at.where(); n < len(v.files.all()) {
		file, start := v.files.of(at)
		// Only the writer changes the space, so it can read it without the lock.
		offset, length := v.space.hole(at)
		var err error
		if length > 0 {
			err = file.Punch(offset, length)
		}
		if end := start + at.length(); err == nil && !v.inRAM && (length == 0 || end > offset+length) {
			err = file.WriteAt(end-labelSize, make([]byte, labelSize))
		}
		if file.dirty.Store(true); err != nil {
			// A slot's pages may be on their way to a viewer, so it must not be written
			// again. The next start finds it.
			if v.report(err); !at.inCell() {
				return
			}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.space.giveBack(at)
}

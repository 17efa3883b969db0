package contentstore

import (
	"sync/atomic"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// The index says what a volume holds and where. Names and heads are not in it:
// they are records like the chunks, and are read when they are needed.
type index struct {
	heads  table[headEntry]
	chunks table[chunkEntry]
}

// A headEntry is one version of one object.
type headEntry struct {
	tag    uint64 // A hash of name and version; 0 in an unused entry.
	at     place
	name   uint32 // A hash of the name.
	chunks uint32 // How many of its chunks are in the index,
	span   uint32 // all with a lower number than this.
	// superseded says that the origin has a newer version. This one is then found
	// only by version, for the responses that began with it.
	superseded bool
	inherited  bool // It was stored before the node started.
}

func (e *headEntry) object() objectID { return objectID{e.tag, e.name} }

// A chunkEntry is one chunk. Its atomic fields change under a read lock.
type chunkEntry struct {
	head   uint32 // 0 once it is removed.
	number uint32
	at     place
	hits   atomic.Uint32 // Requests that the policy has not yet been told of.
	pins   atomic.Int32
	// checked is the tick at which its bytes were last known to be right and in
	// the page cache, or 0.
	checked atomic.Uint32
}

func newIndex() index {
	return index{
		heads:  newTable(func(e *headEntry) uint32 { return e.name }),
		chunks: newTable(func(e *chunkEntry) uint32 { return chunkHash(e.head, e.number) }),
	}
}

func chunkHash(head, number uint32) uint32 {
	return uint32(rendezvous.Mix(uint64(head)<<32 | uint64(number)))
}

// chunk returns the entry of one of an object's chunks, or nil.
func (x *index) chunk(head, number uint32) (uint32, *chunkEntry) {
	for id, e := range x.chunks.candidates(chunkHash(head, number)) {
		if e.head == head && e.number == number {
			return id, e
		}
	}
	return 0, nil
}

// head returns the number of an object's head, or 0.
func (x *index) head(o objectID) uint32 {
	for id, e := range x.heads.candidates(o.name) {
		if e.tag == o.tag {
			return id
		}
	}
	return 0
}

func (x *index) addHead(o objectID) uint32 {
	id := x.heads.claim()
	*x.heads.at(id) = headEntry{name: o.name, tag: o.tag}
	x.heads.link(id)
	return id
}

// linkChunk makes the claimed entry id one of an object's chunks.
func (x *index) linkChunk(id, head, number uint32) {
	e, h := x.chunks.at(id), x.heads.at(head)
	e.head, e.number = head, number
	h.chunks, h.span = h.chunks+1, max(h.span, number+1)
	x.chunks.link(id)
}

// chunksOf returns the entries of all of an object's chunks.
func (x *index) chunksOf(head uint32) []uint32 {
	h := x.heads.at(head)
	ids := make([]uint32, 0, h.chunks)
	for number := h.span; len(ids) < cap(ids); number-- {
		if id, e := x.chunk(head, number-1); e != nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// demandKey is the key under which the policy knows a chunk, in every version.
func demandKey(name, number uint32) uint64 { return uint64(name)<<32 | uint64(number) }

func (x *index) demandKey(id uint32) uint64 {
	e := x.chunks.at(id)
	return demandKey(x.heads.at(e.head).name, e.number)
}

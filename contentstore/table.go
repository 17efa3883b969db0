package contentstore

import "iter"

const pageEntries = 1024

// A table is a chained hash table whose entries have small, stable numbers and
// stable addresses. It holds no pointers and costs 6 to 8 bytes an entry, where
// a Go map would cost as much as the entries themselves. Number 0 is no entry.
type table[E any] struct {
	hash    func(*E) uint32
	pages   []*page[E]
	buckets []uint32
	top     uint32 // The highest number in use so far.
	free    uint32 // A chain of numbers to use again.
	live    int
}

type page[E any] struct {
	entries [pageEntries]E
	next    [pageEntries]uint32
}

func newTable[E any](hash func(*E) uint32) table[E] {
	return table[E]{hash: hash, buckets: make([]uint32, 256)}
}

func (t *table[E]) at(id uint32) *E { return &t.pages[id/pageEntries].entries[id%pageEntries] }

func (t *table[E]) next(id uint32) *uint32 { return &t.pages[id/pageEntries].next[id%pageEntries] }

func (t *table[E]) bucket(hash uint32) *uint32 { return &t.buckets[hash&uint32(len(t.buckets)-1)] }

// claim returns the number of a zeroed entry, for the caller to fill and link.
func (t *table[E]) claim() uint32 {
	if id := t.free; id != 0 {
		t.free = *t.next(id)
		return id
	}
	t.extend(t.top + 1)
	return t.top
}

func (t *table[E]) extend(top uint32) {
	for t.top = top; len(t.pages) <= int(top/pageEntries); {
		t.pages = append(t.pages, new(page[E]))
	}
}

// link makes an entry findable.
func (t *table[E]) link(id uint32) {
	if t.live++; t.live > 2*len(t.buckets) {
		t.rehash(2 * len(t.buckets))
	}
	t.chain(id)
}

func (t *table[E]) chain(id uint32) {
	first := t.bucket(t.hash(t.at(id)))
	*t.next(id), *first = *first, id
}

func (t *table[E]) rehash(buckets int) {
	old := t.buckets
	t.buckets = make([]uint32, buckets)
	for _, id := range old {
		for id != 0 {
			following := *t.next(id)
			t.chain(id)
			id = following
		}
	}
}

// unlink hides an entry. Its number stays taken until it is released.
func (t *table[E]) unlink(id uint32) {
	from := t.bucket(t.hash(t.at(id)))
	for *from != id {
		from = t.next(*from)
	}
	*from = *t.next(id)
	t.live--
}

func (t *table[E]) release(id uint32) {
	*t.at(id) = *new(E)
	*t.next(id), t.free = t.free, id
}

// candidates yields the entries that may have a hash.
func (t *table[E]) candidates(hash uint32) iter.Seq2[uint32, *E] {
	return func(yield func(uint32, *E) bool) {
		for id := *t.bucket(hash); id != 0 && yield(id, t.at(id)); {
			id = *t.next(id)
		}
	}
}

package chunk

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A Buffer is a chunk in memory that one goroutine fills while any number read.
// It is a Source for each holder of a reference.
type Buffer struct {
	pool     *Pool
	onlyCopy bool
	length   int // Expected, or ccn.UnknownLength.

	pins   sync.RWMutex
	memory *[]byte // Nil once the pool has taken it back.

	mu      sync.Mutex
	arrived sync.Cond
	n       int
	done    bool
	err     error
	then    []func()

	// Guarded by the pool's mutex.
	refs, resting         int
	kept, complete, taken bool
	queue                 *queue
	place                 *list.Element
	since                 time.Time // When it joined that queue.
}

// Fill reads the chunk from r, handing on each piece as it comes. The chunk ends
// at its expected length, or else at ChunkSize or io.EOF. If end is not nil, it
// is asked whether the chunk really ended there before the last piece is shown.
// Fill must be called once on every Buffer, by the holder of a reference.
func (b *Buffer) Fill(r io.Reader, end func() error) error {
	limit := b.length
	if limit == ccn.UnknownLength {
		limit = ccn.ChunkSize
	}
	var n int
	var err error
	for n < limit && err == nil {
		if n == len(*b.memory) {
			b.grow(n)
		}
		var got int
		got, err = r.Read((*b.memory)[n:min(limit, len(*b.memory))])
		if n += got; got > 0 && n < limit && err == nil {
			b.mu.Lock()
			b.n = n
			b.mu.Unlock()
			b.arrived.Broadcast()
		}
	}
	switch {
	case errors.Is(err, io.EOF) && n < b.length:
		err = &ccn.Return{Reason: ccn.Broken, Detail: fmt.Sprintf("a chunk of %d bytes ended after %d", b.length, n)}
	case errors.Is(err, io.EOF):
		err = nil
	case err == nil && end != nil:
		err = end()
	}
	b.finish(n, err)
	return err
}

// grow moves a chunk of unknown length into more memory. Most are playlists,
// for which a whole megabyte would be wasted.
func (b *Buffer) grow(n int) {
	old, larger := b.memory, b.pool.enlarge(n, min(8*n, ccn.ChunkSize))
	copy(*larger, *old)
	b.pins.Lock()
	b.memory = larger
	b.pins.Unlock()
	recycle(old)
}

func (b *Buffer) finish(n int, err error) {
	b.mu.Lock()
	if b.done, b.err = true, err; err == nil {
		b.n = n
	}
	then := b.then
	b.then = nil
	b.mu.Unlock()
	b.pool.update(b, func() { b.complete, b.kept = true, b.kept && err == nil })
	for _, f := range then {
		f()
	}
	b.arrived.Broadcast()
}

// Then calls f, which must not block, once the fill has succeeded or failed.
func (b *Buffer) Then(f func()) {
	b.mu.Lock()
	done := b.done
	if !done {
		b.then = append(b.then, f)
	}
	b.mu.Unlock()
	if done {
		f()
	}
}

// Progress implements Source.
func (b *Buffer) Progress() (int, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.n, b.done && b.err == nil
}

// Await implements Source. What arrived before a failure is still handed out.
func (b *Buffer) Await(have int) (int, bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.n <= have && !b.done {
		b.arrived.Wait()
	}
	if b.n <= have && b.err != nil {
		return b.n, false, b.err
	}
	return b.n, b.done && b.err == nil, nil
}

// Pin implements Source.
func (b *Buffer) Pin() (View, bool) {
	b.pins.RLock()
	if b.memory == nil {
		b.pins.RUnlock()
		return View{}, false
	}
	return View{Bytes: *b.memory}, true
}

// Unpin implements Source.
func (b *Buffer) Unpin() { b.pins.RUnlock() }

// Retain adds a reference, unless the chunk is gone.
func (b *Buffer) Retain() bool {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if b.taken {
		return false
	}
	b.refs++
	b.pool.requeue(b)
	return true
}

// Release drops a reference.
func (b *Buffer) Release() { b.pool.update(b, func() { b.refs-- }) }

// Rest implements Source.
func (b *Buffer) Rest(resting bool) {
	b.pool.update(b, func() {
		if resting {
			b.resting++
		} else {
			b.resting--
		}
	})
}

// Keep says whether the chunk should stay when it has no references, for as
// long as the pool can spare its memory.
func (b *Buffer) Keep(keep bool) { b.pool.update(b, func() { b.kept = keep }) }

// Gone reports whether the pool has taken the chunk back.
func (b *Buffer) Gone() bool {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	return b.taken
}

package chunk

import (
	"container/list"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// grace is how long readers have to take a complete chunk before it can be
	// dropped to make room.
	grace = 2 * time.Second

	smallestClass = 12 // 4 KiB.
	largestClass  = 20
	firstGuess    = 16 << 10 // The memory for a chunk of unknown length.
)

// A Pool accounts for the memory of a node's Buffers. Past its budget it takes
// back complete chunks: first those that nobody reads, then those whose readers
// have fallen behind. Past its limit it refuses.
type Pool struct {
	budget, limit int64

	mu      sync.Mutex
	used    int64
	unread  list.List // Complete and kept, without references; oldest first.
	lagging list.List // Complete, with references; oldest first.
}

// NewPool returns a pool with a budget and a limit in bytes.
func NewPool(budget, limit int64) *Pool { return &Pool{budget: budget, limit: limit} }

// New returns an empty Buffer with one reference, for a chunk of this length,
// which may be ccn.UnknownLength.
func (p *Pool) New(length int) (*Buffer, error) {
	size := length
	if length == ccn.UnknownLength {
		size = firstGuess
	}
	size = 1 << class(size)
	if !p.reserve(size, p.limit) {
		return nil, &ccn.Return{Reason: ccn.Congested, Detail: fmt.Sprintf("fills hold their limit of %d MiB", p.limit>>20)}
	}
	b := &Buffer{pool: p, length: length, memory: allocate(size), refs: 1}
	b.arrived.L = &b.mu
	return b, nil
}

// Used returns the bytes that Buffers hold.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Roomy reports whether the pool can afford a chunk that nobody needs yet.
func (p *Pool) Roomy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used+ccn.ChunkSize <= p.budget || p.unread.Len() > 0 && p.used <= p.budget
}

// enlarge is never refused: a fill that has begun may finish.
func (p *Pool) enlarge(from, to int) *[]byte {
	p.reserve(to-from, 1<<62)
	return allocate(to)
}

func (p *Pool) reserve(size int, limit int64) bool {
	var taken []*Buffer
	p.mu.Lock()
	for p.used+int64(size) > p.budget {
		oldest := p.unread.Front()
		if oldest == nil {
			if oldest = p.lagging.Front(); oldest == nil || time.Since(oldest.Value.(*Buffer).filled) < grace {
				break
			}
		}
		b := oldest.Value.(*Buffer)
		p.take(b)
		taken = append(taken, b)
	}
	ok := p.used+int64(size) <= limit
	if ok {
		p.used += int64(size)
	}
	p.mu.Unlock()
	for _, b := range taken {
		b.free()
	}
	return ok
}

func (p *Pool) filled(b *Buffer, whole bool) {
	p.update(b, func() { b.filled, b.kept = time.Now(), b.kept && whole })
}

// update changes a Buffer's standing, and frees it if nothing needs it then.
func (p *Pool) update(b *Buffer, change func()) {
	p.mu.Lock()
	change()
	unneeded := b.refs == 0 && !b.kept && !b.taken
	if unneeded {
		p.take(b)
	}
	p.requeue(b)
	p.mu.Unlock()
	if unneeded {
		b.free()
	}
}

func (p *Pool) take(b *Buffer) {
	b.taken = true
	p.used -= int64(len(*b.memory))
	p.requeue(b)
}

func (p *Pool) requeue(b *Buffer) {
	var queue *list.List
	switch {
	case b.taken || b.filled.IsZero():
	case b.refs == 0:
		queue = &p.unread
	default:
		queue = &p.lagging
	}
	if queue == b.queue {
		return
	}
	if b.queue == &p.unread {
		b.filled = time.Now() // A new reader gets the whole grace.
	}
	if b.queue != nil {
		b.queue.Remove(b.place)
	}
	if b.queue = queue; queue != nil {
		b.place = queue.PushBack(b)
	}
}

// free recycles the memory of a Buffer that the pool has taken, once the pins
// on it are gone.
func (b *Buffer) free() {
	if !b.pins.TryLock() {
		// A pin can be held by a write to a disk that hangs.
		go func() {
			b.pins.Lock()
			b.freeLocked()
		}()
		return
	}
	b.freeLocked()
}

func (b *Buffer) freeLocked() {
	memory := b.memory
	b.memory = nil
	b.pins.Unlock()
	recycle(memory)
}

var classes [largestClass + 1]sync.Pool

func class(size int) int { return max(smallestClass, bits.Len(uint(max(size, 1)-1))) }

func allocate(size int) *[]byte {
	if memory, ok := classes[class(size)].Get().(*[]byte); ok {
		return memory
	}
	memory := make([]byte, 1<<class(size))
	return &memory
}

func recycle(memory *[]byte) { classes[class(len(*memory))].Put(memory) }

// Borrow lends scratch memory of at least size bytes, up to ChunkSize. The
// caller gives it back with the function.
func Borrow(size int) ([]byte, func()) {
	memory := allocate(size)
	return *memory, func() { recycle(memory) }
}

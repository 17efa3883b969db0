package chunk

import (
	"container/list"
	"fmt"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// Patience is how long a new chunk waits for memory before it is refused.
	Patience = 10 * time.Second

	// Chunks up to small, such as manifests, can also use smallReserve, so that
	// they do not queue behind large ones.
	small        = 64 << 10
	smallReserve = 2 << 20
	firstGuess   = 16 << 10 // The memory for a chunk of unknown length.
)

// A Pool keeps a node's Buffers within a budget. When that is used up it takes
// back complete chunks that nobody is reading, and new chunks wait their turn.
//
// Waiting cannot deadlock: a chunk gets its memory only once the node upstream
// has begun to send it, so every chunk that holds memory ends by itself.
type Pool struct {
	budget int64

	mu      sync.Mutex
	used    int64
	unread  queue // Kept, without references.
	resting queue // Their readers wait for something else.
	busy    queue // They have a reader that should be done in a moment.
	waiting list.List
}

// A queue is complete Buffers, oldest first, that can be taken after a grace.
type queue struct {
	list.List
	bytes int64
	grace time.Duration
}

// NewPool returns a pool with a budget in bytes.
func NewPool(budget int64) *Pool {
	return &Pool{budget: budget, resting: queue{grace: 50 * time.Millisecond}, busy: queue{grace: Patience / 2}}
}

// New returns an empty Buffer with one reference, for a chunk of this length,
// which may be ccn.UnknownLength.
func (p *Pool) New(length int) (*Buffer, error) {
	size := length
	if length == ccn.UnknownLength {
		size = firstGuess
	}
	size = 1 << class(size)
	if !p.reserve(int64(size), Patience, p.waiting.PushBack) {
		return nil, &ccn.Return{Reason: ccn.Congested, Detail: fmt.Sprintf("chunks in transit take all their %d MiB; give the node more ram", p.budget>>20)}
	}
	b := &Buffer{pool: p, length: length, memory: allocate(size), refs: 1}
	b.arrived.L = &b.mu
	return b, nil
}

// For is New for a chunk of an object. One that cannot be fetched again is not
// taken from its readers for resting.
func (p *Pool) For(head *ccn.Head, number int64) (*Buffer, error) {
	b, err := p.New(head.ChunkLength(number))
	if err == nil {
		b.onlyCopy = !head.Version.Resumable()
	}
	return b, err
}

// enlarge is served first, and never refused: a fill that has begun may finish.
func (p *Pool) enlarge(from, to int) *[]byte {
	if more := int64(to - from); !p.reserve(more, Patience/10, p.waiting.PushFront) {
		p.mu.Lock()
		p.used += more
		p.mu.Unlock()
	}
	return allocate(to)
}

// Budget returns the bytes that Buffers may hold.
func (p *Pool) Budget() int64 { return p.budget }

// Used returns the bytes that they do.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Roomy reports whether the pool can afford a chunk that nobody needs yet. It
// needs more room for one that could not be fetched again.
func (p *Pool) Roomy(v ccn.Version) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	needed := p.used - p.unread.bytes + ccn.ChunkSize
	return p.waiting.Len() == 0 && needed <= p.budget && (v.Resumable() || needed <= p.budget/4)
}

// Crowded reports whether chunks are waiting for memory.
func (p *Pool) Crowded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting.Len() > 0
}

func (p *Pool) reserve(size int64, patience time.Duration, join func(any) *list.Element) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len() == 0 && p.claim(size, p.budget) || size <= small && p.claim(size, p.budget+smallReserve) {
		return true
	}
	wake, deadline := make(chan struct{}, 1), time.Now().Add(patience)
	turn := join(wake)
	defer func() {
		p.waiting.Remove(turn)
		p.wakeFirst()
	}()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for time.Now().Before(deadline) {
		timer.Reset(time.Until(deadline))
		if p.waiting.Front() == turn {
			if p.claim(size, p.budget) {
				return true
			}
			timer.Reset(p.resting.grace / 4) // A grace may have run out by then.
		}
		p.mu.Unlock()
		select {
		case <-wake:
		case <-timer.C:
		}
		p.mu.Lock()
	}
	return false
}

func (p *Pool) wakeFirst() {
	if first := p.waiting.Front(); first != nil {
		select {
		case first.Value.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

// claim counts size bytes as used, if they fit under a limit once what can be
// taken has been.
func (p *Pool) claim(size, limit int64) bool {
	for _, q := range [...]*queue{&p.unread, &p.resting, &p.busy} {
		for p.used+size > limit && q.Len() > 0 && time.Since(q.Front().Value.(*Buffer).since) >= q.grace {
			p.take(q.Front().Value.(*Buffer))
		}
	}
	if p.used+size > limit {
		return false
	}
	p.used += size
	return true
}

// update changes a Buffer's standing, and frees it if nothing needs it then.
func (p *Pool) update(b *Buffer, change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); b.refs == 0 && !b.kept && !b.taken {
		p.take(b)
	}
	if p.requeue(b); b.refs == 0 {
		p.wakeFirst()
	}
}

func (p *Pool) take(b *Buffer) {
	b.taken = true
	p.used -= int64(len(*b.memory))
	p.requeue(b)
	b.free()
}

func (p *Pool) requeue(b *Buffer) {
	var q *queue
	switch {
	case b.taken || !b.complete:
	case b.refs == 0:
		q = &p.unread
	case b.refs == b.resting && !b.onlyCopy:
		q = &p.resting
	default:
		q = &p.busy
	}
	if q == b.queue {
		return
	}
	if b.queue != nil {
		b.queue.Remove(b.place)
		b.queue.bytes -= int64(len(*b.memory))
	}
	if b.queue = q; q != nil {
		b.place, b.since = q.PushBack(b), time.Now()
		q.bytes += int64(len(*b.memory))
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

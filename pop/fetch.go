package pop

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

const (
	// window is how many chunks a fetch reads past the furthest one asked for.
	window = 4
	// reach is how far ahead of a fetch a chunk can lie and still be waited for.
	reach = 24
	// trail is how many chunks a fetch holds behind its fastest reader.
	trail = 64
	// idleTimeout ends a fetch whose readers have all stopped asking.
	idleTimeout = time.Minute
	// Each waiting fetch holds a connection and its buffers. Past mostIdle of them,
	// one that could be resumed waits only for briefIdle.
	mostIdle  = 128
	briefIdle = 100 * time.Millisecond
)

// notFetched is the Return for a chunk that a fetch has lost, or stopped short of.
func (f *fetch) notFetched() error {
	if f.version.Resumable() {
		return &ccn.Return{Reason: ccn.Congested, Detail: "the chunk was dropped before it was sent"}
	}
	return &ccn.Return{Reason: ccn.VersionGone, Detail: "the fetch no longer has this chunk"}
}

// A fetch is one origin response, cut into chunks. It belongs to the PoP and
// follows its fastest reader, whoever leaves or falls behind.
type fetch struct {
	name    ccn.Name
	request ccn.Header
	purge   uint64      // The last that was known when it began.
	version ccn.Version // Zero until it is known.
	head    *ccn.Head   // Nil until the response has come.
	seeks   bool        // The origin may honour Range, so a far chunk need not be waited for.

	first, until int64          // The chunks that it covers.
	next         int64          // The chunk that it will read next.
	wanted       int64          // One past the furthest chunk asked for.
	awaited      map[int64]bool // Asked for, and not yet read to the end.
	chunks       map[int64]*heldChunk

	idling   bool // It waits for readers, not for the origin.
	outdated bool
	ended    bool
	endedAt  time.Time
	err      error
	changed  chan struct{} // Closed and replaced at every change.
}

type heldChunk struct {
	bytes *chunk.Buffer
	// owed says that the fetch has a reference, on behalf of an Interest to come.
	owed    bool
	resting bool // That Interest has not been seen.
}

func newFetch(in *ccn.Interest, until int64, purge uint64) *fetch {
	return &fetch{
		name: in.Name, request: in.Header, version: in.Version, purge: purge, seeks: true,
		first: in.Chunk, next: in.Chunk, wanted: in.Chunk + 1, until: until,
		awaited: map[int64]bool{in.Chunk: true}, chunks: map[int64]*heldChunk{}, changed: make(chan struct{}),
	}
}

func (f *fetch) signal() {
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fetch) want(number int64) {
	if number >= f.next {
		f.awaited[number] = true
	}
	if number >= f.wanted {
		f.wanted = number + 1
		f.signal()
	}
}

// serves reports whether the fetch can answer an Interest, now or soon.
func (f *fetch) serves(in *ccn.Interest, now time.Time) bool {
	if !in.Version.IsZero() {
		return in.Version == f.version && f.supplies(in.Chunk)
	}
	if f.head == nil || f.outdated || f.err != nil || !in.Joins(f.head, now) || (f.ended || f.idling) && !in.Accepts(f.head, now) {
		return false
	}
	if !f.version.Resumable() { // No other fetch could supply the rest.
		for number := in.Chunk + 1; number < min(in.Until, f.next+1); number++ {
			if !f.supplies(number) {
				return false
			}
		}
	}
	return f.supplies(in.Chunk)
}

func (f *fetch) supplies(number int64) bool {
	if f.head != nil && f.head.EndsBefore(number) {
		return true
	}
	if held := f.chunks[number]; held != nil {
		return !held.bytes.Gone()
	}
	return !f.ended && f.next <= number && number < f.until && (number < f.next+reach || !f.seeks)
}

func (f *fetch) letGo(number int64) {
	if held := f.chunks[number]; held != nil {
		held.settle()
		held.bytes.Keep(false)
		delete(f.chunks, number)
	}
}

func (h *heldChunk) settle() {
	if h.owed {
		if h.owed = false; h.resting {
			h.bytes.Rest(false)
		}
		h.bytes.Release()
	}
}

// await answers an Interest once the fetch has come to its chunk.
func (p *PoP) await(f *fetch, in *ccn.Interest, deadline time.Time) (chunk.Answer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		answer := chunk.Answer{Head: f.head, FromOrigin: true}
		switch held := f.chunks[in.Chunk]; {
		case f.head != nil && f.head.EndsBefore(in.Chunk):
			answer.Chunk = chunk.Empty
			return answer, nil
		case held != nil && held.bytes.Retain():
			held.settle()
			answer.Chunk = held.bytes
			return answer, nil
		case f.ended || in.Chunk < f.next || in.Chunk >= f.until:
			return chunk.Answer{}, cmp.Or(f.err, f.notFetched())
		case !p.sleep(f, deadline):
			return chunk.Answer{}, &ccn.Return{Reason: ccn.Expired, Detail: "the origin is slow"}
		}
	}
}

// sleep unlocks the PoP until the fetch changes, and reports whether it did so in time.
func (p *PoP) sleep(f *fetch, deadline time.Time) bool {
	changed := f.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-changed:
		return true
	case <-timer.C:
	case <-p.ctx.Done():
	}
	return false
}

// cut reads a body into chunks, until it ends or nobody wants more.
func (p *PoP) cut(f *fetch, body io.Reader) error {
	for {
		number, bytes, err := p.nextChunk(f)
		if bytes == nil {
			return err
		}
		var atEnd func() error
		if f.head.EndsBefore(number + 1) {
			atEnd = func() error { return expectEOF(body) }
		}
		if err := bytes.Fill(body, atEnd); err != nil {
			p.mu.Lock()
			f.letGo(number)
			p.mu.Unlock()
			bytes.Release()
			return err
		}
		p.completed(f, number, bytes)
		bytes.Release()
	}
}

// nextChunk waits until the next chunk is worth reading, and returns its buffer
// with a reference. There is none when the fetch is over.
func (p *PoP) nextChunk(f *fetch) (int64, *chunk.Buffer, error) {
	p.mu.Lock()
	due := f.next < f.until && p.awaitDemand(f)
	p.mu.Unlock()
	if !due {
		return 0, nil, nil
	}

	bytes, err := p.config.Pool.For(f.head, f.next)
	if err != nil {
		return 0, nil, err
	}
	bytes.Keep(true)
	bytes.Retain()
	p.mu.Lock()
	defer p.mu.Unlock()
	f.chunks[f.next] = &heldChunk{bytes: bytes, owed: true}
	f.letGo(f.next - trail)
	f.next++
	f.signal()
	return f.next - 1, bytes, nil
}

func (p *PoP) awaitDemand(f *fetch) bool {
	deadline := time.Now().Add(idleTimeout)
	if p.idle >= mostIdle && f.seeks {
		deadline = time.Now().Add(briefIdle)
	}
	p.idle, f.idling = p.idle+1, true
	defer func() { p.idle, f.idling = p.idle-1, false }()
	for f.next >= f.wanted && (f.next >= f.wanted+window || !p.config.Pool.Roomy(f.version)) {
		if !p.sleep(f, deadline) {
			return false
		}
	}
	return true
}

func (p *PoP) completed(f *fetch, number int64, bytes *chunk.Buffer) {
	size, _ := bytes.Progress()
	p.mu.Lock()
	if f.head.Length == ccn.UnknownLength && size < ccn.ChunkSize {
		measured := *f.head
		measured.Length = number*ccn.ChunkSize + int64(size)
		f.head, f.until = &measured, f.next
		f.signal()
	}
	held := f.chunks[number]
	unasked, skipped := held.owed && !f.awaited[number], number < f.wanted-reach
	delete(f.awaited, number)
	if held.resting = unasked; unasked {
		bytes.Rest(true)
	}
	p.mu.Unlock()
	// A store may evict what it takes, so it is no place for the only copy.
	if unasked && (p.config.Offer(f.name, f.head, number, bytes) && f.version.Resumable() || skipped) {
		p.mu.Lock()
		held.settle()
		p.mu.Unlock()
	}
}

func expectEOF(body io.Reader) error {
	switch n, err := io.ReadFull(body, make([]byte, 1)); {
	case n > 0:
		return &ccn.Return{Reason: ccn.OriginFailed, Detail: "the body is longer than its stated length"}
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

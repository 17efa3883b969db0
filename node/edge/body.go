package edge

import (
	"errors"
	"runtime"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

const (
	// maxAttempts limits the tries for a chunk that bring the viewer no further.
	maxAttempts = 4
	// secureTurn is how much a response encrypts before others get the CPU. The
	// scheduler would give each 10 ms, and a new request waits for a round of those.
	secureTurn = 256 << 10
)

// A body sends one version of an object to one viewer, chunk by chunk. It asks
// again, by version, for a chunk that breaks off or is taken away.
type body struct {
	edge     *Edge
	x        *Exchange
	head     *ccn.Head
	measured *ccn.Head // A later head that has the length, where the first had none.
	vary     []string
	object   *contentstore.Object // If the response began as a hit.
	text     []byte               // If the body is one of our own making.
	asking   *asking              // Once a chunk has been missing.

	current chunk.Source
	number  int64
	source  source
	// oneFetch says that every chunk crosses transit for this response, even one
	// that a store has taken before it is asked for.
	oneFetch bool
}

func (b *body) hold(number int64, src chunk.Source, from source) {
	b.current, b.number, b.source = src, number, from
}

func (b *body) letGo() {
	if b.current != nil {
		b.current.Release()
		b.current = nil
	}
}

func (b *body) close() {
	b.letGo()
	if b.asking != nil {
		b.asking.abandon()
	}
}

// send sends a part of the body. One of unknown length is sent to its end.
func (b *body) send(part httpcache.Range) error {
	if b.text != nil {
		_, err := b.x.Write(b.text[part.Start:part.End])
		return err
	}
	for attempts := 0; part.Length() > 0; {
		sent, err := b.sendSome(part)
		b.edge.count(b.x, b.source, sent)
		if part.Start += int64(sent); sent > 0 {
			attempts = 0
		}
		switch {
		case err == nil && sent == 0:
			return nil
		case err == nil:
			if b.x.Secure && part.Length() > 0 && part.Start%secureTurn < int64(sent) {
				runtime.Gosched()
			}
			continue
		case errors.Is(err, chunk.ErrTaken):
			err = &ccn.Return{Reason: ccn.Congested, Detail: err.Error()}
			b.ask().fellBehind()
		case !worthRetrying(err):
			return err
		}
		if attempts++; attempts > maxAttempts {
			return err
		}
		b.letGo()
		time.Sleep(time.Duration((attempts-1)*(attempts-1)) * 100 * time.Millisecond)
	}
	return nil
}

func worthRetrying(err error) bool {
	reason := ccn.AsReturn(err, ccn.NoReason).Reason
	return reason != ccn.NoReason && reason != ccn.VersionGone
}

// sendSome sends what there is of the part's first chunk, once there is any. It
// sends nothing, without an error, only at the end of a body of unknown length.
func (b *body) sendSome(part httpcache.Range) (int, error) {
	number, offset := part.Start/ccn.ChunkSize, int(part.Start%ccn.ChunkSize)
	if err := b.turnTo(number, ccn.Chunks(part.End)); err != nil {
		return 0, err
	}
	n, complete := b.current.Progress()
	if n <= offset && !complete {
		if err := b.x.Flush(); err != nil {
			return 0, err
		}
		b.ask().waited = true
		var err error
		if n, complete, err = b.current.Await(offset); err != nil {
			return 0, ccn.AsReturn(err, ccn.Broken)
		}
	}
	if expected := b.head.ChunkLength(number); complete && (n < offset || expected != ccn.UnknownLength && n != expected) {
		return 0, &ccn.Return{Reason: ccn.VersionGone, Detail: "a chunk does not have the length that its head gave"}
	}
	if n == offset {
		return 0, nil
	}
	return b.x.Send(b.current, offset, int(min(int64(n-offset), part.Length())))
}

// turnTo makes a chunk the current one, and asks ahead for those before until.
func (b *body) turnTo(number, until int64) error {
	if b.current != nil && b.number == number {
		if b.asking != nil {
			b.askAhead(number, until)
		}
		return nil
	}
	b.letGo()
	if b.object != nil {
		if src := b.object.Open(number, &b.x.stored); src != nil {
			b.hold(number, src, fromCache)
			return nil
		}
	}
	if b.x.Started() {
		if err := b.x.Flush(); err != nil {
			return err
		}
	}
	b.ask()
	b.askAhead(number, until)
	result, err := b.result(number, until)
	if err == nil {
		if b.hold(number, result.Chunk, sourceOf(result)); result.Head.Length != ccn.UnknownLength {
			b.measured = result.Head
		}
		if o := &b.x.outcome; b.object != nil && o.kind == hit && b.source != fromCache {
			o.kind = miss // For the log and the metrics: the chunk was lost or damaged.
		}
		if b.oneFetch {
			b.source = fromOrigin
		}
	}
	return err
}

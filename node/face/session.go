package face

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// LegBudget is how many Interests of one leg a face carries at once, each way.
	// Past it the face refuses. If the legs shared a budget, or waited for one,
	// Interests bound for a home could starve the very Interests that they wait for.
	LegBudget = 1024
	// A stream is counted for a moment longer at one end than at the other.
	maxStreams = 2 * LegBudget * int(ccn.Legs)

	// streamWindow lets a whole chunk travel without waiting for credit.
	streamWindow = ccn.ChunkSize + 64<<10

	handshakeTimeout = 5 * time.Second
	// DeadAfter is how long it takes to notice that a link has failed.
	DeadAfter = deadAfter * keepAlive
	// Each end pings every keepAlive, and gives up on a link that is quiet for
	// deadAfter of those.
	keepAlive, deadAfter = 250 * time.Millisecond, 6
	silenceTimeout       = 10 * time.Second
	// stallTimeout ends a transfer that does not move. It is longer than the time
	// that a PoP gives a silent origin and an edge a viewer that does not read.
	stallTimeout = 90 * time.Second
)

// A session is an authenticated connection that carries independent streams. A
// stream that is not read never holds up another.
type session interface {
	open(ctx context.Context) (stream, error)
	// accept fails only when the session is over.
	accept(ctx context.Context) (stream, error)
	// received grows whenever anything arrives.
	received() uint64
	// ping sends something that is answered, and does not wait for the answer.
	ping()
	secured() tls.ConnectionState
	close()
}

type stream interface {
	io.ReadWriter
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	// queue says whom the next writes give way to.
	queue(lane)
	// closeWrite says that nothing more will be written.
	closeWrite()
	// finish ends the stream, and still delivers what was written.
	finish()
	// abort ends the stream at once, at both ends.
	abort()
}

// A lane is sent before those that follow it. Within all but the first, the oldest stream
// goes first: chunks that shared the link packet by packet would all end late, and
// be handed on in pieces of a kilobyte, at twice the CPU.
type lane int8

const (
	prompt lane = iota // Interests, heads, and the pieces of a live chunk.
	short
	long

	largestPrompt, largestShort = 16 << 10, 256 << 10
)

// In TLS 1.3 the dialler's handshake is over before the other side has judged
// its certificate. So that side opens a first stream, with one byte, to say yes.
// The stream then carries News.

func sendWelcome(ctx context.Context, s session) (stream, error) {
	st, err := s.open(ctx)
	if err == nil {
		_, err = st.Write([]byte{1})
	}
	return st, err
}

func awaitWelcome(ctx context.Context, s session) (stream, error) {
	st, err := s.accept(ctx)
	if err == nil {
		deadline, _ := ctx.Deadline()
		_ = st.SetReadDeadline(deadline)
		_, err = io.ReadFull(st, make([]byte, 1))
		_ = st.SetReadDeadline(time.Time{})
	}
	return st, err
}

// keepPinging lets the neighbour hear of this node, however long an answer would take. The
// libraries' own keep-alives do not: yamux sends none while it receives, and quic-go
// spaces them by the round trip.
func keepPinging(ctx context.Context, s session) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.ping()
		}
	}
}

var errSilent = errors.New("the neighbour has fallen silent")

// awaitSilence returns when nothing arrives any more, or ctx ends. It counts ticks
// and not time, so that a process that was itself held up blames nobody.
func awaitSilence(ctx context.Context, s session) error {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for last, quiet := s.received(), 0; quiet < deadAfter; quiet++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if now := s.received(); now != last {
			last, quiet = now, -1
		}
	}
	return errSilent
}

// firstWindow is how much of a stream can arrive before it is read. No budget covers
// that, so a node with little memory starts lower, at the cost of a few round trips.
func (s *Set) firstWindow() uint32 {
	if s.config.Pool.Budget() < 24<<20 {
		return 256 << 10
	}
	return streamWindow
}

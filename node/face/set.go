// Package face links a node to its neighbours, over QUIC or over TLS on TCP.
//
// Both ends prove their names with the fleet's certificates. Either may dial,
// and a session carries Interests both ways, so one end can be behind NAT.
package face

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/identity"
)

// A Neighbour is the other end of a link.
type Neighbour struct {
	Name    string
	Address string // Where to dial it; empty if it has to dial us.
	TCP     bool   // TLS on TCP in place of QUIC.
}

// Config is what a Set needs.
type Config struct {
	Self        string
	Credentials *identity.Credentials
	Protocol    string         // For ALPN; by default ccn.Protocol.
	UDP         net.PacketConn // Either may be nil. The Set closes them.
	TCP         net.Listener
	Pool        *chunk.Pool
	Changed     func() // Called when a face goes up or down.
	// Talk is given the first stream of each session, until ctx ends. If it
	// returns sooner, that ends the session.
	Talk    func(ctx context.Context, stream io.ReadWriter) error
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Set is all the faces of a node.
type Set struct {
	config   Config
	metrics  metrics
	faces    atomic.Pointer[map[string]*Face]
	supplier chunk.Supplier

	draining   atomic.Bool
	answering  atomic.Int64
	lastAnswer atomic.Int64 // In Unix nanoseconds.

	ctx     context.Context
	cancel  context.CancelFunc
	closers []func()
	workers sync.WaitGroup
}

// NewSet returns a Set that has no faces yet.
func NewSet(config Config) *Set {
	config.Protocol = cmp.Or(config.Protocol, ccn.Protocol)
	s := &Set{config: config, metrics: newMetrics(config.Metrics)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.faces.Store(&map[string]*Face{})
	return s
}

// Start accepts neighbours, and has supplier answer their Interests.
func (s *Set) Start(supplier chunk.Supplier) error {
	s.supplier = supplier
	if s.config.TCP != nil {
		s.closers = append(s.closers, func() { _ = s.config.TCP.Close() })
		s.listenTCP(s.config.TCP)
	}
	if s.config.UDP != nil {
		if err := s.listenQUIC(s.config.UDP); err != nil {
			return err
		}
	}
	return nil
}

// SetNeighbours says which links there are. Those that have not changed keep their
// sessions. It comes after Start, and never twice at once.
func (s *Set) SetNeighbours(neighbours []Neighbour) {
	old, faces := *s.faces.Load(), map[string]*Face{}
	var added []*Face
	for _, n := range neighbours {
		if faces[n.Name] = old[n.Name]; old[n.Name] == nil || old[n.Name].Neighbour != n {
			f := &Face{set: s, Neighbour: n, metrics: s.metrics.of(n.Name), lost: make(chan struct{}, 1)}
			f.ctx, f.cancel = context.WithCancel(s.ctx)
			faces[n.Name], added = f, append(added, f)
		}
	}
	s.faces.Store(&faces)
	for name, f := range old {
		if faces[name] != f {
			f.cancel()
		}
		if faces[name] == nil {
			s.metrics.up.DeleteLabelValues(name)
		}
	}
	for _, f := range added {
		if f.Address != "" {
			s.workers.Go(f.keepDialling)
		}
	}
	s.config.Changed()
}

func (s *Set) face(neighbour string) *Face { return (*s.faces.Load())[neighbour] }

// Face returns the face to a neighbour, or nil.
func (s *Set) Face(neighbour string) chunk.Supplier {
	if f := s.face(neighbour); f != nil {
		return f
	}
	return nil
}

// Up returns the neighbours whose faces work, sorted.
func (s *Set) Up() (up []string) {
	for name, f := range *s.faces.Load() {
		if f.current() != nil {
			up = append(up, name)
		}
	}
	slices.Sort(up)
	return up
}

// Fault returns why a neighbour is kept out, if that is for its version or a revocation.
func (s *Set) Fault(neighbour string) string {
	f := s.face(neighbour)
	if f == nil {
		return ""
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fault
}

func (s *Set) accepting() *tls.Config {
	return s.config.Credentials.Accepting(func(node string) error {
		if s.face(node) == nil {
			return fmt.Errorf("the fleet file has no link between %s and %s", s.config.Self, node)
		}
		return nil
	}, s.protocols()...)
}

// admit runs a session that a neighbour dialled.
func (s *Set) admit(session session) {
	switch f := s.face(identity.PeerName(session.secured())); {
	case f == nil:
	case !s.agreed(session.secured()):
		f.noteFault(s.compareProtocols(f.ctx, session, false))
	default:
		if first, err := sendWelcome(f.ctx, session); err == nil {
			f.run(session, first)
		}
	}
	session.close()
}

// Refuse turns away the first Interests of new responses from now on. Those of
// responses under way are still answered.
func (s *Set) Refuse() { s.draining.Store(true) }

// LastAnswer returns when a neighbour last needed this node.
func (s *Set) LastAnswer() time.Time {
	if s.answering.Load() > 0 {
		return time.Now()
	}
	return time.Unix(0, s.lastAnswer.Load())
}

// AwaitQuiet returns once no neighbour has needed this node for a moment.
func (s *Set) AwaitQuiet(ctx context.Context) {
	// Long enough for the last bytes to land and the next Interest to come.
	const quiet = 500 * time.Millisecond
	for ctx.Err() == nil && time.Since(s.LastAnswer()) < quiet {
		time.Sleep(quiet / 20)
	}
}

// Close breaks every link. Transfers fail; Wait waits for them to end.
func (s *Set) Close() {
	s.cancel()
	for _, f := range *s.faces.Load() {
		f.closeSessions()
	}
	for _, closer := range s.closers {
		closer()
	}
}

// Wait returns when the goroutines of a closed Set have ended.
func (s *Set) Wait() { s.workers.Wait() }

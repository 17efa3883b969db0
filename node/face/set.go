// Package face links a node to its neighbours, over QUIC or over TLS on TCP.
//
// Both ends prove their names with the fleet's certificates. Either may dial,
// and a session carries Interests both ways, so one end can be behind NAT.
package face

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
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
	Neighbours  []Neighbour
	UDP         net.PacketConn // Either may be nil. The Set closes them.
	TCP         net.Listener
	Pool        *chunk.Pool
	Changed     func() // Called when a face goes up or down.
	Log         *slog.Logger
	Metrics     prometheus.Registerer
}

// A Set is all the faces of a node.
type Set struct {
	config   Config
	faces    map[string]*Face
	supplier chunk.Supplier

	draining   atomic.Bool
	answering  atomic.Int64
	lastAnswer atomic.Int64 // In Unix nanoseconds.

	ctx     context.Context
	cancel  context.CancelFunc
	closers []func()
	workers sync.WaitGroup
}

// NewSet returns faces that are down until Start.
func NewSet(config Config) *Set {
	s := &Set{config: config, faces: map[string]*Face{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	metrics := newMetrics(config.Metrics)
	for _, n := range config.Neighbours {
		s.faces[n.Name] = &Face{set: s, Neighbour: n, metrics: metrics.of(n.Name), lost: make(chan struct{}, 1)}
	}
	return s
}

// Start accepts and dials neighbours, and has supplier answer their Interests.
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
	for _, f := range s.faces {
		if f.Address != "" {
			s.workers.Go(f.keepDialling)
		}
	}
	return nil
}

// Face returns the face to a neighbour, or nil.
func (s *Set) Face(neighbour string) chunk.Supplier {
	if f := s.faces[neighbour]; f != nil {
		return f
	}
	return nil
}

// Cut returns the neighbours whose faces are down.
func (s *Set) Cut() map[string]bool {
	cut := map[string]bool{}
	for name, f := range s.faces {
		if f.current() == nil {
			cut[name] = true
		}
	}
	return cut
}

func (s *Set) accepting() *tls.Config {
	return s.config.Credentials.Accepting(ccn.Protocol, func(node string) error {
		if s.faces[node] == nil {
			return fmt.Errorf("the fleet file has no link between %s and %s", s.config.Self, node)
		}
		return nil
	})
}

// admit runs a session that a neighbour dialled.
func (s *Set) admit(peer string, session session) {
	if err := sendWelcome(s.ctx, session); err != nil {
		session.close()
		return
	}
	s.faces[peer].run(session)
}

// Refuse turns away the first Interests of new responses from now on. Those of
// responses under way are still answered.
func (s *Set) Refuse() { s.draining.Store(true) }

// AwaitQuiet returns once no neighbour has needed this node for a moment.
func (s *Set) AwaitQuiet(ctx context.Context) {
	// Long enough for the last bytes to land and the next Interest to come.
	const quiet = 500 * time.Millisecond
	for ctx.Err() == nil && (s.answering.Load() > 0 || time.Since(time.Unix(0, s.lastAnswer.Load())) < quiet) {
		time.Sleep(quiet / 20)
	}
}

// Close breaks every link. Transfers fail; Wait waits for them to end.
func (s *Set) Close() {
	s.cancel()
	for _, f := range s.faces {
		f.closeSessions()
	}
	for _, closer := range s.closers {
		closer()
	}
}

// Wait returns when the goroutines of a closed Set have ended.
func (s *Set) Wait() { s.workers.Wait() }

package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// MaxStreams limits the requests at once on a connection of HTTP/2 or HTTP/3.
const MaxStreams = 100

// multiplexed is a Server's HTTP/2 and HTTP/3.
type multiplexed struct {
	h2       *http.Server
	incoming chan net.Conn // It is net/http's listener.
	closed   chan struct{}
	close    func()

	h3        *http3.Server
	transport *quic.Transport
	listener  *quic.Listener
	accepted  chan struct{}  // Closed once h3 has the last of the listener's connections.
	conns     sync.WaitGroup // Those of QUIC.
	workers   *sync.WaitGroup
}

func (s *Server) serveMultiplexed(sockets Sockets) error {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		growStack(0)
		s.streams.RLock()
		defer s.streams.RUnlock()
		s.Edge().ServeHTTP(w, r)
	})
	m := &multiplexed{incoming: make(chan net.Conn), closed: make(chan struct{}), accepted: make(chan struct{}), workers: &s.workers}
	m.close = sync.OnceFunc(func() { close(m.closed) })
	m.h2 = &http.Server{
		Handler: handler, IdleTimeout: idleTimeout, MaxHeaderBytes: MaxRequestHeader, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: MaxStreams},
		ErrorLog: slog.NewLogLogger(s.Edge().Log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, corkKey{}, &c.(*tls.Conn).NetConn().(*handedOver).corked)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				c.(*tls.Conn).NetConn().(*handedOver).done()
			}
		},
	}
	m.h3 = &http3.Server{Handler: handler, ReadHeaderTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: MaxRequestHeader}
	m.transport = &quic.Transport{
		Conn: sockets.QUIC, StatelessResetKey: (*quic.StatelessResetKey)(sockets.ResetKey),
		// Under load, an address has to be shown to be the sender's before it gets a connection.
		VerifySourceAddress: func(net.Addr) bool { return s.open() > s.limit/2 },
		ConnContext: func(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
			if s.open() >= s.limit || !s.Edge().load.takesViewers() {
				s.noteShedConnection()
				return nil, errors.New("too many viewers")
			}
			s.overQUIC.Add(1)
			m.conns.Add(1)
			context.AfterFunc(ctx, func() {
				s.overQUIC.Add(-1)
				m.conns.Done()
			})
			return ctx, nil
		},
	}
	listener, err := m.transport.Listen(s.tlsConfig(http3.NextProtoH3), &quic.Config{MaxIncomingStreams: MaxStreams, MaxIdleTimeout: idleTimeout})
	if err != nil {
		return err
	}
	s.multiplexed, m.listener = m, listener
	s.workers.Go(func() { _ = m.h2.Serve(m) })
	s.workers.Go(func() {
		defer close(m.accepted)
		_ = m.h3.ServeListener(listener)
	})
	return nil
}

// growStack takes the stack that a response needs in one step. Left alone, that of each
// request's new goroutine is copied three times when deep, for 7% of a hit's CPU.
//
//go:noinline
func growStack(i int) byte {
	var room [11 << 10]byte
	return room[i]
}

// serveHTTP2 hands a connection to net/http, and has done called when that is finished with it.
func (m *multiplexed) serveHTTP2(w *secureWire, done func()) {
	w.under.done = done
	select {
	case m.incoming <- w.tls:
	case <-m.closed:
		done()
	}
}

func (m *multiplexed) Accept() (net.Conn, error) {
	select {
	case c := <-m.incoming:
		return c, nil
	case <-m.closed:
		return nil, net.ErrClosed
	}
}

func (m *multiplexed) Close() error {
	m.close()
	return nil
}

func (m *multiplexed) Addr() net.Addr { return m.transport.Conn.LocalAddr() }

func (m *multiplexed) shutdown(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { _ = errors.Join(m.h2.Shutdown(ctx), m.h2.Close()) })
	both.Go(func() {
		_ = m.listener.Close() // Or it would go on making connections that nobody serves.
		<-m.accepted
		// This closes the connections when ctx ends, but then waits for their handlers,
		// which may wait for the faces and the PoP to be closed.
		m.workers.Go(func() { _ = m.h3.Shutdown(ctx) })
		m.conns.Wait()
		_ = m.transport.Close()
	})
	both.Wait()
}

package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

// MaxConnections limits players' connections, unless descriptors run out sooner.
const MaxConnections = 100_000

// What a socket may queue unsent is what a stalled viewer holds of the kernel's memory. A plain one
// takes a whole chunk in one call, which saves a quarter of a hit's CPU, and mostly refers to the
// page cache. A secure one holds copies, and over HTTP/2 other responses wait behind them.
const mostUnsentPlain, mostUnsentSecure = 2 * ccn.ChunkSize, ccn.ChunkSize / 2

// Sockets are where players connect. Each may be nil, but QUIC comes with HTTPS.
type Sockets struct {
	HTTP, HTTPS *net.TCPListener
	QUIC        net.PacketConn
	// ResetKey lets a node that has restarted tell players that their QUIC connections are gone.
	ResetKey *[32]byte
}

// A Server accepts players' connections for an Edge.
type Server struct {
	edge         atomic.Pointer[Edge]
	listeners    []*socket.Listener
	certificates atomic.Pointer[Certificates]
	multiplexed  *multiplexed
	limit        int
	draining     atomic.Bool

	mu       sync.Mutex
	conns    map[*conn]struct{}
	overQUIC atomic.Int64

	stop    chan struct{}
	workers sync.WaitGroup
	streams sync.RWMutex // Read-locked by each request of HTTP/2 and HTTP/3.
}

// Serve starts serving. Even if that fails, the Server must be shut down.
func Serve(e *Edge, sockets Sockets, certificates *Certificates) (*Server, error) {
	s := &Server{limit: connectionLimit(), conns: map[*conn]struct{}{}, stop: make(chan struct{})}
	s.Replace(e, certificates)
	promauto.With(e.Metrics).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "vipeer_connections", Help: "Players' open connections."},
		func() float64 { return float64(s.open()) })
	err := s.listen(sockets.HTTP, nil)
	if sockets.HTTPS != nil && err == nil {
		if err = s.serveMultiplexed(sockets); err == nil {
			err = s.listen(sockets.HTTPS, s.tlsConfig("h2", "http/1.1"))
		}
		s.workers.Go(func() { s.every(time.Second, s.reloadCertificates) })
	}
	s.workers.Go(func() { s.every(time.Second, s.sweep) })
	s.workers.Go(func() { s.every(loadStep, func() { e.load.observe(time.Now(), cpuIsBusy) }) })
	return s, err
}

// Edge returns the Edge that new requests go to.
func (s *Server) Edge() *Edge { return s.edge.Load() }

// Replace has new requests go to another Edge, and new handshakes use other
// certificates, which are nil without HTTPS. No connection is dropped.
func (s *Server) Replace(e *Edge, certificates *Certificates) {
	s.edge.Store(e)
	if s.certificates.Store(certificates); certificates != nil {
		certificates.warn(e.Log)
	}
}

// Connections returns how many are open, and how many can be.
func (s *Server) Connections() (open, most int) { return s.open(), s.limit }

func (s *Server) listen(tcp *net.TCPListener, secure *tls.Config) error {
	if tcp == nil {
		return nil
	}
	mostUnsent := mostUnsentPlain
	if secure != nil {
		mostUnsent = mostUnsentSecure
	}
	listener, err := socket.Listen(tcp, mostUnsent)
	if err == nil {
		s.listeners = append(s.listeners, listener)
		s.workers.Go(func() { s.accept(listener, secure) })
	}
	return err
}

func (s *Server) reloadCertificates() {
	if changed, err := s.certificates.Load().reload(); err != nil {
		s.Edge().Log.Warn("the certificates have changed but cannot be used; the old ones stay", "error", err)
	} else if changed {
		s.Edge().Log.Info("the certificates are reloaded")
		s.certificates.Load().warn(s.Edge().Log)
	}
}

// connectionLimit leaves descriptors for origins, peers and the store.
func connectionLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return MaxConnections
	}
	return int(min(MaxConnections, files.Cur-files.Cur/4))
}

func (s *Server) open() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns) + int(s.overQUIC.Load())
}

func (s *Server) accept(listener *socket.Listener, secure *tls.Config) {
	for {
		tcp, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // Out of descriptors.
			continue
		}
		c := &conn{Conn: tcp, server: s}
		// Those who are watching go on, and whoever is new tries another edge.
		if !tcp.Behind() && s.Edge().load.takesViewers() && s.track(c) {
			c.start(secure)
			continue
		}
		if !s.draining.Load() {
			s.noteShedConnection()
		}
		if secure == nil {
			t := takeTurn(c)
			t.refuse(http.StatusServiceUnavailable, "this node has all the viewers that it can take")
			t.end()
		} else { // A handshake would be work that there is no room for.
			s.Edge().metrics.requests[refused].Inc()
		}
		_ = c.Close()
	}
}

func (s *Server) track(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns)+int(s.overQUIC.Load()) >= s.limit || s.draining.Load() {
		return false
	}
	s.conns[c] = struct{}{}
	s.workers.Add(1)
	return true
}

// forget closes a connection that nothing uses any more.
func (s *Server) forget(c *conn) {
	_ = c.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	s.workers.Done()
}

func (s *Server) every(period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			do()
		}
	}
}

func (s *Server) sweep() {
	for _, listener := range s.listeners {
		listener.Tick()
	}
	s.closeWhere((*conn).Overdue)
}

// closeWhere resets those that are not idle, so that no response can seem complete.
func (s *Server) closeWhere(condemned func(*conn) bool) {
	var all []*conn
	s.mu.Lock()
	for c := range s.conns {
		if condemned(c) {
			all = append(all, c)
		}
	}
	s.mu.Unlock()
	for _, c := range all {
		if !c.idle.Swap(false) {
			c.ResetOnClose()
		}
		_ = c.Close()
	}
}

func (s *Server) closeIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if c.idle.Swap(false) {
			_ = c.Close()
		}
	}
}

// Shutdown takes no new requests, and lets the responses under way finish. Those
// that are left when ctx ends are broken off.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.draining.Store(true)
	s.mu.Unlock()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	var others sync.WaitGroup
	if s.multiplexed != nil {
		others.Go(func() { s.multiplexed.shutdown(ctx) })
	}
	for s.open() > 0 && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond) // Lets a request that is on its way arrive.
		s.closeIdle()
	}
	s.closeWhere(func(*conn) bool { return true })
	others.Wait()
	close(s.stop)
}

// Wait returns once no response is being made. One that waits for a chunk ends
// when the faces and the PoP are closed.
func (s *Server) Wait() {
	s.workers.Wait()
	s.streams.Lock()
	defer s.streams.Unlock()
	for _, listener := range s.listeners {
		listener.Release()
	}
}

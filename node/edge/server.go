package edge

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

// MaxConnections limits players' connections, unless descriptors run out sooner.
const MaxConnections = 100_000

// A Server accepts players' connections for an Edge.
type Server struct {
	edge     *Edge
	listener *socket.Listener
	limit    int
	draining atomic.Bool

	mu    sync.Mutex
	conns map[*conn]struct{}

	stop    chan struct{}
	workers sync.WaitGroup
}

// Serve starts serving on a listener, which the Server will close.
func Serve(e *Edge, tcp *net.TCPListener) (*Server, error) {
	listener, err := socket.Listen(tcp)
	if err != nil {
		return nil, err
	}
	s := &Server{edge: e, listener: listener, limit: connectionLimit(), conns: map[*conn]struct{}{}, stop: make(chan struct{})}
	promauto.With(e.Metrics).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "vipeer_connections", Help: "Players' open connections."},
		func() float64 { return float64(s.open()) })
	s.workers.Go(s.accept)
	s.workers.Go(s.sweep)
	return s, nil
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
	return len(s.conns)
}

func (s *Server) accept() {
	for {
		tcp, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // Out of descriptors.
			continue
		}
		c := newConn(s, tcp)
		if !s.track(c) {
			c.refuse(http.StatusServiceUnavailable, "this node has all the connections that it can take")
			_ = c.Close()
			continue
		}
		s.workers.Go(func() {
			c.serve()
			_ = c.Close()
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.conns, c)
		})
	}
}

func (s *Server) track(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.limit || s.draining.Load() {
		return false
	}
	s.conns[c] = struct{}{}
	return true
}

func (s *Server) sweep() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			s.listener.Tick()
			s.closeWhere((*conn).Overdue)
		}
	}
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
	_ = s.listener.Close()
	for s.open() > 0 && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond) // Lets a request that is on its way arrive.
		s.closeIdle()
	}
	s.closeWhere(func(*conn) bool { return true })
	close(s.stop)
}

// Wait returns once no response is being made. One that waits for a chunk ends
// when the faces and the PoP are closed.
func (s *Server) Wait() {
	s.workers.Wait()
	s.listener.Release()
}

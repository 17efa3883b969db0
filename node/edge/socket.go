package edge

import (
	"net"
	"sync/atomic"
	"time"
)

// How long a viewer can keep a connection without using it.
const (
	RequestTimeout = 30 * time.Second // From a request's first byte to its last.
	IdleTimeout    = 2 * time.Minute  // Between requests.
	StallTimeout   = time.Minute      // Without taking a byte of a response.
)

// A socket is a player's connection. Its time limits are kept by the Server's
// sweep, once a second, which spares each request two timer operations.
type socket struct {
	*net.TCPConn
	system
	clock    *atomic.Int64 // Seconds.
	deadline atomic.Int64  // By the clock; 0 while the delay is ours.
	idle     bool
}

func (s *socket) allow(d time.Duration) { s.deadline.Store(s.clock.Load() + 1 + int64(d/time.Second)) }

func (s *socket) overdue() bool {
	deadline := s.deadline.Load()
	return deadline != 0 && s.clock.Load() >= deadline
}

// Read is how fasthttp gets requests.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.read(p)
	if s.idle && n > 0 {
		s.idle = false
		s.allow(RequestTimeout)
	}
	return n, err
}

func (s *socket) beginResponse() { s.deadline.Store(0) }

func (s *socket) endResponse() {
	s.idle = true
	s.allow(IdleTimeout)
}

// cut closes the connection so that no response can seem complete.
func (s *socket) cut() {
	_ = s.SetLinger(0)
	_ = s.TCPConn.Close()
}

// Package socket is the TCP side of serving players: connections that send
// chunks without copying them, and that are served in the order they asked.
package socket

import (
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// StallTimeout is how long a write may wait without the viewer taking a byte.
const StallTimeout = time.Minute

// A Conn is a player's connection. One goroutine reads and writes; any may close.
//
// Its time limit is not a timer, which would cost each request two updates. The
// owner of a Listener calls Tick once a second, and cuts what is Overdue.
type Conn struct {
	system
	remote   netip.AddrPort
	listener *Listener
	deadline atomic.Int64 // By the listener's clock; 0 for none.
}

// A Listener accepts Conns.
type Listener struct {
	systemListener
	address net.Addr
	clock   atomic.Int64 // In seconds.
}

// Tick advances the clock of the time limits by a second.
func (l *Listener) Tick() {
	l.clock.Add(1)
	l.tidy()
}

// Addr returns the address that is listened on.
func (l *Listener) Addr() net.Addr { return l.address }

// Allow sets the time limit. Zero lifts it. While a write waits, StallTimeout takes its place.
func (c *Conn) Allow(d time.Duration) {
	if d == 0 {
		c.deadline.Store(0)
	} else {
		c.deadline.Store(c.listener.clock.Load() + 1 + int64(d/time.Second))
	}
}

// Overdue reports whether the time limit has passed.
func (c *Conn) Overdue() bool {
	deadline := c.deadline.Load()
	return deadline != 0 && c.listener.clock.Load() >= deadline
}

// Remote returns the viewer's address.
func (c *Conn) Remote() netip.Addr { return c.remote.Addr().Unmap() }

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.WriteParts(p, nil, nil); err != nil {
		return 0, err
	}
	return len(p), nil
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.listener.address }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

// SetDeadline has no effect: Allow sets the time limit.
func (c *Conn) SetDeadline(time.Time) error { return nil }

// SetReadDeadline has no effect: Allow sets the time limit.
func (c *Conn) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline has no effect: a write fails after StallTimeout.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

//go:build !linux

package socket

import (
	"errors"
	"net"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// SendsPinned reports whether SendPinned can be used. Only on Linux is it known
// what becomes of the pages that sendfile has queued.
const SendsPinned = false

type (
	system         struct{ tcp *net.TCPConn }
	systemListener struct{ tcp *net.TCPListener }
)

// Listen takes over a listening socket.
func Listen(tcp *net.TCPListener, _ int) (*Listener, error) {
	return &Listener{systemListener: systemListener{tcp}, address: tcp.Addr()}, nil
}

// Accept returns the next connection.
func (l *Listener) Accept() (*Conn, error) {
	tcp, err := l.tcp.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &Conn{system: system{tcp}, listener: l, remote: tcp.RemoteAddr().(*net.TCPAddr).AddrPort()}, nil
}

func (l *Listener) tidy() {}

// Close stops accepting. The connections go on.
func (l *Listener) Close() error { return l.tcp.Close() }

// Release frees the listener, once its connections are closed.
func (l *Listener) Release() { _ = l.Close() }

// Start gives the connection a goroutine for good.
func (c *Conn) Start(serve func()) { go serve() }

// Park leaves the waiting to Read.
func (c *Conn) Park() bool { return false }

// Readable is not known here.
func (c *Conn) Readable() bool { return true }

// Hurry has no effect.
func (c *Conn) Hurry(bool) {}

// Behind is not known here.
func (c *Conn) Behind() bool { return false }

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) { return c.tcp.Read(p) }

// WriteParts sends three slices, any of which may be empty.
func (c *Conn) WriteParts(a, b, d []byte) error {
	defer c.deadline.Store(c.deadline.Load())
	c.Allow(StallTimeout)
	_, err := (&net.Buffers{a, b, d}).WriteTo(c.tcp)
	return err
}

// SendPinned is not supported.
func (c *Conn) SendPinned(header []byte, _ chunk.Source, _, _ int) (unsent, sent int, err error) {
	return len(header), 0, errors.ErrUnsupported
}

// Acknowledge has no effect.
func (c *Conn) Acknowledge() {}

// CloseWrite tells the viewer that nothing more will come.
func (c *Conn) CloseWrite() { _ = c.tcp.CloseWrite() }

// ResetOnClose makes Close discard what is unsent, and show as an error.
func (c *Conn) ResetOnClose() { _ = c.tcp.SetLinger(0) }

// Close implements net.Conn.
func (c *Conn) Close() error { return c.tcp.Close() }

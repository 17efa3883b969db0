package admin

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"sync"
)

// eitherListener takes plain HTTP, for Prometheus and curl, and TLS on the same
// port, so that the token need not cross a network in the clear.
type eitherListener struct {
	net.Listener
	secure *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: conn, stream: sync.OnceValue(func() io.ReadWriter {
		const handshake = 0x16 // No method starts with it.
		peeked := peekedConn{conn, bufio.NewReaderSize(conn, 16)}
		if first, err := peeked.in.Peek(1); err == nil && first[0] == handshake {
			return tls.Server(peeked, l.secure)
		}
		return peeked
	})}, nil
}

type eitherConn struct {
	net.Conn
	stream func() io.ReadWriter
}

func (c *eitherConn) Read(p []byte) (int, error)  { return c.stream().Read(p) }
func (c *eitherConn) Write(p []byte) (int, error) { return c.stream().Write(p) }

type peekedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/sys/unix"
)

const (
	responseTimeout = 30 * time.Second
	anySize         = -1
)

var errRefused = errors.New("refused, as with status 503")

// A connection makes HTTP/1.1 requests and throws the bodies away.
type connection struct {
	net.Conn
	host   string
	reader *bufio.Reader
}

func dial(ctx context.Context, addr string, config *tls.Config) (*connection, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	if config != nil {
		conn = tls.Client(conn, config)
	}
	return &connection{conn, addr, bufio.NewReader(conn)}, nil
}

// greet makes the TLS handshake, if there is one. A server refuses that by closing the connection.
func (c *connection) greet(ctx context.Context) (err error) {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		err = secure.HandshakeContext(ctx)
	}
	if err != nil {
		c.close()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		return errRefused
	}
	return err
}

func (c *connection) close() { _ = c.Close() }

// get fails unless the response is a 200 with exactly size bytes.
func (c *connection) get(path string, size byteSize) error {
	if err := c.exchange(path, "", http.StatusOK, int64(size)); err != nil {
		return fmt.Errorf("GET %s: %w", path, err)
	}
	return nil
}

func (c *connection) exchange(path, fields string, status int, size int64) error {
	if err := c.SetDeadline(time.Now().Add(responseTimeout)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", path, c.host, fields); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusServiceUnavailable {
		return errRefused
	} else if response.StatusCode != status {
		return fmt.Errorf("status %s", response.Status)
	}
	length := response.ContentLength
	if tcp, plain := c.Conn.(*net.TCPConn); plain && length == size && size != anySize {
		buffered, _ := c.reader.Discard(int(min(size, int64(c.reader.Buffered()))))
		err = discardUnread(tcp, size-int64(buffered))
	} else {
		length, err = io.Copy(io.Discard, response.Body)
	}
	if err == nil && length != size && size != anySize {
		return fmt.Errorf("body of %d bytes, want %d", length, size)
	}
	return err
}

// discardUnread has the kernel drop the next n bytes without copying them
// out, which is what MSG_TRUNC means on a TCP socket; see tcp(7).
func discardUnread(conn *net.TCPConn, n int64) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		for n > 0 && failure == nil {
			dropped, _, errno := unix.Syscall6(unix.SYS_RECVFROM, fd, 0, uintptr(n), unix.MSG_TRUNC, 0, 0)
			switch {
			case errno == unix.EAGAIN:
				return false
			case errno == unix.EINTR:
			case errno != 0:
				failure = errno
			case dropped == 0:
				failure = io.ErrUnexpectedEOF
			default:
				n -= int64(dropped)
			}
		}
		return true
	})
	return errors.Join(err, failure)
}

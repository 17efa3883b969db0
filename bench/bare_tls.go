//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
)

func sendTLS(_ context.Context, addr string, config *tls.Config, chunk []byte, listening func()) error {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	listening()
	conn, err := l.Accept()
	if err != nil {
		return err
	}
	secured := tls.Server(withBuffers(conn), config)
	for {
		if _, err := secured.Write(chunk); err != nil {
			return err
		}
	}
}

func receiveTLS(ctx context.Context, addr string, config *tls.Config, received *atomic.Int64) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return drain(tls.Client(withBuffers(conn), config), make([]byte, bareBuffer), received)
}

// A bufferedConn saves crypto/tls a system call for each 16 KiB record.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
	writer *bufio.Writer
}

func withBuffers(conn net.Conn) bufferedConn {
	return bufferedConn{conn, bufio.NewReaderSize(conn, int(bareBuffer)), bufio.NewWriterSize(conn, int(bareBuffer))}
}

func (c bufferedConn) Write(p []byte) (int, error) { return c.writer.Write(p) }

// Read flushes first, or each side of the handshake would wait for the other.
func (c bufferedConn) Read(p []byte) (int, error) {
	if err := c.writer.Flush(); err != nil {
		return 0, err
	}
	return c.reader.Read(p)
}

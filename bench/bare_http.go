//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// bareHTTPCommand, as the first argument, makes this program the least that a Go server can be:
//
//	bench bare-http ADDRESS FILE
const bareHTTPCommand = "bare-http"

// bareServer answers every request with the origin's one body of a size.
func bareServer(size byteSize) cacheServer {
	launch := func(_ context.Context, r *rig, addr string, _ capacity) (*process, error) {
		self, err := os.Executable()
		if err == nil {
			_, err = r.origin.stock(size, 0)
		}
		if err != nil {
			return nil, err
		}
		return r.start(r.serverCore, self, bareHTTPCommand, addr, r.origin.bodyPath(size))
	}
	return cacheServer{name: bareName, program: tasksetProgram, launch: launch}
}

// runBareHTTP has as many copies of the body as a cache has objects, so that the CPU's caches help it no more.
func runBareHTTP(addr, path string) error {
	body, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile("bodies", bytes.Repeat(body, hitObjects), 0o600)
	}
	if err != nil {
		return err
	}
	header := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", len(body))
	listener, err := net.Listen("tcp", addr)
	for n := 0; err == nil; n += 31 {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go answerBare(conn.(*net.TCPConn), header, body, n)
		}
	}
	return err
}

// answerBare takes each read for a request.
func answerBare(conn *net.TCPConn, header, body []byte, n int) {
	const largestCopied = 16 << 10
	bodies, err := os.Open("bodies")
	raw, _ := conn.SyscallConn()
	defer func() { _, _ = conn.Close(), bodies.Close() }()
	whole := append(header[:len(header):len(header)], body[:min(len(body), largestCopied)]...)
	for request := make([]byte, 1024); err == nil; n++ {
		if _, err = conn.Read(request); err == nil && len(body) <= largestCopied {
			_, err = conn.Write(whole)
		} else if err == nil {
			_ = raw.Write(func(fd uintptr) bool { return unix.Send(int(fd), header, unix.MSG_MORE) != unix.EAGAIN })
			_, _ = bodies.Seek(int64(n%hitObjects*len(body)), io.SeekStart)
			_, err = io.CopyN(conn, bodies, int64(len(body)))
		}
	}
}

package node_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

// A heldBack connection keeps what is written while held is set.
type heldBack struct {
	net.Conn
	held *bytes.Buffer
}

func (c *heldBack) Write(p []byte) (int, error) {
	if c.held != nil {
		return c.held.Write(p)
	}
	return c.Conn.Write(p)
}

func startSecure(t *testing.T) (n *Network, dial func() (*tls.Conn, *heldBack)) {
	name := filepath.Join(t.TempDir(), "a")
	trust := certify(t, name, "a.test")
	n = Start(t, secured(Single, name))
	return n, func() (*tls.Conn, *heldBack) {
		tcp, err := net.Dial("tcp", strings.TrimPrefix(n.Fleet.Node("edge").PlayerURL(true), "https://"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = tcp.Close() })
		_ = tcp.SetDeadline(time.Now().Add(time.Minute))
		under := &heldBack{Conn: tcp}
		conn := tls.Client(under, trust)
		if err := conn.Handshake(); err != nil {
			t.Fatal(err)
		}
		return conn, under
	}
}

func wantResponse(t *testing.T, r *bufio.Reader, path string) {
	t.Helper()
	response, err := http.ReadResponse(r, nil)
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(response.Body); !bytes.Equal(body, Body(path)) {
		t.Fatalf("%s: status %d with the wrong body", path, response.StatusCode)
	}
}

func TestRequestsOverTLSAreAnsweredHoweverTheirRecordsArrive(t *testing.T) {
	_, dial := startSecure(t)
	conn, under := dial()
	random, r := rand.New(rand.NewPCG(1, 1)), bufio.NewReader(conn)
	for range 100 {
		paths := []string{Object("a", 10), Object("b", 20_000), Object("c", 30)}[random.IntN(3):]
		under.held = new(bytes.Buffer)
		for _, path := range paths {
			_, _ = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: x\r\n\r\n")
		}
		for under.held.Len() > 0 {
			_, _ = under.Conn.Write(under.held.Next(1 + random.IntN(2<<random.IntN(9))))
			time.Sleep(100 * time.Microsecond)
		}
		for _, path := range paths {
			wantResponse(t, r, path)
		}
	}
}

func TestIdleConnectionsHoldNoGoroutines(t *testing.T) {
	n, dial := startSecure(t)
	path := Object("a", 10)
	request := "GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n"
	n.Viewer("edge").Fetch(path)
	const each = 200
	before := runtime.NumGoroutine()
	var conns []net.Conn
	for range each {
		secure, _ := dial()
		conns = append(conns, n.Viewer("edge").Dial(""), secure)
	}
	for range 2 {
		for _, conn := range conns {
			_, _ = io.WriteString(conn, request)
			wantResponse(t, bufio.NewReader(conn), path)
		}
	}
	if grown := runtime.NumGoroutine() - before; grown >= each {
		t.Errorf("%d idle connections hold %d goroutines", len(conns), grown)
	}
}

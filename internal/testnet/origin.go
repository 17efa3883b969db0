// Package testnet runs fleets, origins and viewers for tests, on real sockets.
package testnet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// Content is an endless body of which every byte depends on a seed and its position.
type Content string

// ReadAt implements io.ReaderAt.
//
//go:norace
func (c Content) ReadAt(p []byte, offset int64) (int, error) {
	seed := xxh3.HashString(string(c))
	var word [8]byte
	for done := 0; done < len(p); {
		at := offset + int64(done)
		binary.LittleEndian.PutUint64(word[:], rendezvous.Mix(seed+uint64(at/8)))
		done += copy(p[done:], word[at%8:])
	}
	return len(p), nil
}

// Bytes returns the bytes from start up to end.
func (c Content) Bytes(start, end int64) []byte {
	p := make([]byte, end-start)
	_, _ = c.ReadAt(p, start)
	return p
}

// Serve answers as a good origin does, with size bytes, a strong ETag and an
// hour's lifetime. Fields that are already set stay.
func (c Content) Serve(w http.ResponseWriter, r *http.Request, size int64) {
	for name, value := range map[string]string{
		"ETag": fmt.Sprintf(`"%x"`, xxh3.HashString(string(c))), "Cache-Control": "max-age=3600", "Content-Type": "video/mp4",
	} {
		if _, set := w.Header()[http.CanonicalHeaderKey(name)]; !set {
			w.Header().Set(name, value)
		}
	}
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(c, 0, size))
}

// Object returns the path of an object that an Origin has without being told.
// Its body is the Content of that path.
func Object(name any, size int64) string { return fmt.Sprintf("/objects/%d/%v", size, name) }

// Body returns the body of an Object.
func Body(path string) []byte { return Content(path).Bytes(0, sizeOf(path)) }

func sizeOf(path string) int64 {
	size, _ := strconv.ParseInt(strings.Split(path, "/")[2], 10, 64)
	return size
}

// An Origin is an HTTP server that counts what it is asked and what it sends.
type Origin struct {
	*httptest.Server
	sent atomic.Int64

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests []*http.Request
}

// NewOrigin starts an origin, which stops with the test.
func NewOrigin(t testing.TB) *Origin {
	o := &Origin{handlers: map[string]http.HandlerFunc{}}
	o.Server = httptest.NewServer(o)
	t.Cleanup(func() {
		o.CloseClientConnections()
		o.Close()
	})
	return o
}

// Handle sets the handler of a path, or with "" of all others.
func (o *Origin) Handle(path string, handler http.HandlerFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handlers[path] = handler
}

func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	o.requests = append(o.requests, r.Clone(r.Context()))
	handler, other := o.handlers[r.URL.Path], o.handlers[""]
	o.mu.Unlock()
	w = countingWriter{w, &o.sent}
	switch {
	case handler != nil:
		handler(w, r)
	case strings.HasPrefix(r.URL.Path, "/objects/"):
		Content(r.URL.Path).Serve(w, r, sizeOf(r.URL.Path))
	case other != nil:
		other(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Requests returns the requests so far whose paths start with a prefix.
func (o *Origin) Requests(prefix string) (requests []*http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range o.requests {
		if strings.HasPrefix(r.URL.Path, prefix) {
			requests = append(requests, r)
		}
	}
	return requests
}

// WantRequests fails the test unless there were n requests under a prefix.
func (o *Origin) WantRequests(t testing.TB, prefix string, n int) {
	t.Helper()
	if requests := o.Requests(prefix); len(requests) != n {
		var list bytes.Buffer
		for _, r := range requests[:min(len(requests), 10)] {
			fmt.Fprintf(&list, "\n  %s %s %s", r.Method, r.RequestURI, r.Header.Get("Range"))
		}
		t.Errorf("the origin saw %d requests for %s, want %d:%s", len(requests), prefix, n, &list)
	}
}

// Sent returns the body bytes sent so far.
func (o *Origin) Sent() int64 { return o.sent.Load() }

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Send writes part of a body, and flushes it.
func Send(w http.ResponseWriter, p []byte) {
	_, _ = w.Write(p)
	_ = http.NewResponseController(w).Flush()
}

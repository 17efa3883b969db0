package testnet

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Viewer makes requests to one node. It may be used from any goroutine.
type Viewer struct {
	URL       string
	t         testing.TB
	Transport http.RoundTripper
}

// Viewer returns a viewer at a node.
func (n *Network) Viewer(name string) *Viewer {
	return NewViewer(n.t, n.Fleet.Node(name).PlayerURL(false))
}

// NewViewer returns a viewer of the server at a URL.
func NewViewer(t testing.TB, url string) *Viewer {
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 256, ResponseHeaderTimeout: Patience}
	t.Cleanup(transport.CloseIdleConnections)
	return &Viewer{url, t, transport}
}

// A Reply is a response. Bytes and Err are set once its body has been read.
type Reply struct {
	*http.Response
	Bytes []byte
	Err   error
	t     testing.TB
}

// Open sends a request with fields, as names and values in turn, and returns at
// the response's header.
func (v *Viewer) Open(method, path string, body io.Reader, fields ...string) *Reply {
	request, err := http.NewRequest(method, v.URL+path, body)
	if err != nil {
		panic(err)
	}
	for pair := range slices.Chunk(fields, 2) {
		if request.Header.Add(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	r := &Reply{t: v.t}
	if r.Response, r.Err = v.Transport.RoundTrip(request); r.Err != nil {
		r.Response = &http.Response{Body: http.NoBody, Request: request}
	}
	return r
}

// Get makes a GET request and reads the response.
func (v *Viewer) Get(path string, fields ...string) *Reply {
	return v.Open(http.MethodGet, path, nil, fields...).Finish()
}

// Fetch gets an Object, and checks it.
func (v *Viewer) Fetch(path string) *Reply {
	v.t.Helper()
	return v.Get(path).Want(http.StatusOK, Body(path))
}

// Dial opens a connection and writes text to it.
func (v *Viewer) Dial(text string) net.Conn {
	v.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(v.URL, "http://"))
	if err != nil {
		v.t.Fatal(err)
	}
	v.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(3 * Patience))
	_, _ = io.WriteString(conn, text)
	return conn
}

// Raw sends a request as it is written, and returns at the response's header.
func (v *Viewer) Raw(request string) *Reply {
	v.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(v.Dial(request)), nil)
	if err != nil {
		v.t.Fatalf("%.80q: %v", request, err)
	}
	response.Request, _ = http.NewRequest(http.MethodGet, v.URL, nil)
	return &Reply{Response: response, t: v.t}
}

// Take reads n more bytes of the body.
func (r *Reply) Take(n int) *Reply {
	if r.Err == nil {
		more := make([]byte, n)
		n, r.Err = io.ReadFull(r.Body, more)
		r.Bytes = append(r.Bytes, more[:n]...)
	}
	return r
}

// Finish reads the rest of the body.
func (r *Reply) Finish() *Reply {
	if r.Err == nil {
		body := bytes.NewBuffer(r.Bytes)
		body.Grow(int(min(max(r.ContentLength, 0), 64<<20)) + bytes.MinRead)
		_, r.Err = body.ReadFrom(r.Body)
		r.Bytes = body.Bytes()
	}
	_ = r.Body.Close()
	return r
}

// Want fails the test unless the response has a status and, if not nil, a body.
func (r *Reply) Want(status int, body []byte) *Reply {
	r.t.Helper()
	switch {
	case r.Err != nil:
		r.t.Errorf("%s: %v after %d bytes", r.Request.URL, r.Err, len(r.Bytes))
	case r.StatusCode != status:
		r.t.Errorf("%s: status %d, want %d: %.200q", r.Request.URL, r.StatusCode, status, r.Bytes)
	case body != nil && !bytes.Equal(r.Bytes, body):
		r.t.Errorf("%s: got %d bytes %.60q, want %d bytes %.60q", r.Request.URL, len(r.Bytes), r.Bytes, len(body), body)
	}
	return r
}

// WantField fails the test unless a field of the response contains some text.
func (r *Reply) WantField(name, text string) *Reply {
	r.t.Helper()
	if value := strings.Join(r.Header.Values(name), ", "); !strings.Contains(value, text) || text == "" && value != "" {
		r.t.Errorf("%s: %s is %q, want %q", r.Request.URL, name, value, text)
	}
	return r
}

// WantStatus is WantField for Cache-Status.
func (r *Reply) WantStatus(text string) *Reply {
	r.t.Helper()
	return r.WantField("Cache-Status", text)
}

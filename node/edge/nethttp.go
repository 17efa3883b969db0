package edge

import (
	"cmp"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/gather"
	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

type corkKey struct{}

var exchanges = sync.Pool{New: func() any { return new(Exchange) }}

// ServeHTTP adapts the Edge to net/http, for HTTP/2 and HTTP/3.
func (e *Edge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response := &stream{w: w, control: http.NewResponseController(w), head: r.Method == http.MethodHead}
	response.cork, _ = r.Context().Value(corkKey{}).(*gather.Corked)
	var body []byte
	if r.ContentLength != 0 {
		_ = response.control.SetReadDeadline(time.Now().Add(requestTimeout))
		var err error
		if body, err = io.ReadAll(io.LimitReader(r.Body, ccn.MaxPassBody+1)); err != nil {
			panic(http.ErrAbortHandler)
		} else if len(body) > ccn.MaxPassBody {
			e.metrics.requests[refused].Inc()
			Refuse(response, http.StatusRequestEntityTooLarge, bodyTooLarge, nil)
			return
		}
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	x := exchanges.Get().(*Exchange)
	x.Responder, x.Request = response, Request{
		Method: r.Method, Target: r.RequestURI, Host: r.Host, Protocol: r.Proto, Header: ccn.HeaderOf(r.Header), Body: body,
		Peer: peer.Addr().Unmap(), Secure: true,
	}
	e.Serve(x)
	x.Responder, x.Request = nil, Request{}
	if exchanges.Put(x); response.aborted {
		panic(http.ErrAbortHandler) // This is how a handler resets its stream.
	}
}

// A stream is the Responder of one request of HTTP/2 or HTTP/3.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	cork    *gather.Corked // Of HTTP/2.
	head    bool

	status           int
	left             int64 // Of the body; negative if that is unknown.
	started, aborted bool
	allowed          time.Time // When the write deadline was last moved on.
}

func (s *stream) Begin(status int, length int64, fields ccn.Header, own []byte) {
	h := s.w.Header()
	clear(h)
	for name, value := range (fields + ccn.Header(own)).All() {
		h.Add(name, value)
	}
	if _, stated := h["Content-Type"]; !stated {
		h["Content-Type"] = nil // Or it would be guessed.
	}
	if s.status, s.left = status, length; length != ccn.UnknownLength && !bodiless(status) {
		h.Set("Content-Length", strconv.FormatInt(length, 10))
	} else if s.head {
		h["Content-Length"] = nil // Or quic-go would state the 0 bytes that were written.
	}
}

func (s *stream) Started() bool { return s.started }

func (s *stream) start() {
	if time.Since(s.allowed) > time.Second {
		s.allowed = time.Now()
		_ = s.control.SetWriteDeadline(s.allowed.Add(socket.StallTimeout))
	}
	if !s.started {
		s.started = true
		s.w.WriteHeader(s.status)
	}
}

func (s *stream) Flush() error {
	s.start()
	return s.control.Flush()
}

// Write leaves flushing to the Flush that comes before every wait, and to the end.
func (s *stream) Write(p []byte) (int, error) {
	if s.start(); s.head {
		return len(p), nil
	}
	if s.left -= int64(len(p)); s.cork == nil || len(p) <= smallPiece && crowded() { // A cork takes the room of a large piece.
		return s.w.Write(p)
	}
	s.cork.Cork()
	n, err := s.w.Write(p)
	return n, cmp.Or(err, s.cork.Uncork(s.left == 0)) // The frame that ends the stream follows.
}

func (s *stream) Send(src chunk.Source, offset, n int) (int, error) {
	return sendByCopy(s, src, offset, n)
}

func (s *stream) End() { s.start() }

func (s *stream) Abort() { s.aborted = true }

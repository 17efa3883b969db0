package edge

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// MaxRequestHeader limits the request line and the fields together.
	MaxRequestHeader = 16 << 10

	bodyTooLarge = "the request body is larger than 1 MiB"
)

// A turn serves the HTTP/1.1 requests that are waiting on a connection. fasthttp parses
// them. The loop around that is ours, because fasthttp's keeps a goroutine and
// buffers for as long as a connection lives.
type turn struct {
	*conn
	reader   *bufio.Reader // Only while a request is read, or more are waiting in it.
	response http1
	exchange Exchange
}

var (
	turns   = sync.Pool{New: func() any { return new(turn) }}
	readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, MaxRequestHeader) }}
)

func takeTurn(c *conn) *turn {
	t := turns.Get().(*turn)
	t.conn, t.response.socket, t.response.aborted = c, c.Conn, false
	t.exchange.Responder, t.exchange.Peer, t.exchange.Secure = &t.response, c.Remote(), c.secure != nil
	if c.secure != nil {
		t.response.socket = c.secure
	}
	return t
}

func (t *turn) end() {
	t.dropReader()
	t.conn, t.response.socket = nil, nil
	turns.Put(t)
}

func (t *turn) dropReader() {
	if t.reader != nil {
		t.reader.Reset(nil)
		readers.Put(t.reader)
		t.reader = nil
	}
}

// serveRequests reports whether it has parked the connection. If not, that is at its end.
func (t *turn) serveRequests() (parked bool) {
	for {
		err := t.peek()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if t.Park() {
				return true
			}
			continue
		}
		if !t.idle.Swap(false) || err != nil || !t.serveRequest() {
			break
		}
		t.expect(idleTimeout)
	}
	if t.secure != nil && !t.response.aborted {
		_ = t.secure.tls.CloseWrite()
	}
	return false
}

// peek never waits. The error is os.ErrDeadlineExceeded if no request has begun.
func (t *turn) peek() error {
	if t.reader == nil {
		var from net.Conn = t.Conn
		if t.secure != nil {
			from = t.secure.tls // It may have bytes that the socket does not know of.
		} else if !t.Readable() {
			return os.ErrDeadlineExceeded
		}
		t.reader = readers.Get().(*bufio.Reader)
		t.reader.Reset(from)
	}
	t.Hurry(true)
	defer t.Hurry(false)
	_, err := t.reader.Peek(1)
	return err
}

// serveRequest reports whether the connection can take another.
func (t *turn) serveRequest() bool {
	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	if err := t.read(request); err != nil {
		t.turnAway(err)
		return false
	}
	h, x := &request.Header, &t.exchange
	x.Method, x.Target, x.Host = view(h.Method()), view(h.RequestURI()), view(h.Host())
	x.Protocol = view(h.Protocol())
	x.Header, x.Body = ccn.Header(view(h.RawHeaders())), request.Body()
	t.response.reset(!h.IsHTTP11(), x.Method == http.MethodHead, h.ConnectionClose() || t.server.draining.Load())
	t.Allow(0)
	t.server.Edge().Serve(x)
	return !t.response.closing
}

func (t *turn) read(request *fasthttp.Request) error {
	t.Allow(requestTimeout)
	request.Header.DisableNormalizing()
	if err := request.Header.Read(t.reader); err != nil {
		return err
	}
	// fasthttp lets these pass, though a proxy in front may read them otherwise (RFC 9112, sections 5.2 and 6.1).
	if raw := view(request.Header.RawHeaders()); strings.Contains(raw, "\n ") || strings.Contains(raw, "\n\t") ||
		request.Header.ContentLength() != chunked && ccn.Header(raw).Has("Transfer-Encoding") {
		return errAmbiguous
	}
	if length := request.Header.ContentLength(); length > 0 || length == chunked {
		if strings.EqualFold(ccn.Header(view(request.Header.RawHeaders())).Get("Expect"), "100-continue") && length <= ccn.MaxPassBody {
			_ = t.response.socket.WriteParts([]byte("HTTP/1.1 100 Continue\r\n\r\n"), nil, nil)
		}
		if err := request.ContinueReadBody(t.reader, ccn.MaxPassBody, false); err != nil {
			return err
		}
	}
	if t.reader.Buffered() == 0 {
		t.dropReader()
	}
	return nil
}

var errAmbiguous = errors.New("a folded field, or an unknown transfer coding")

// chunked is the length that fasthttp gives a body in chunks.
const chunked = -1

// turnAway refuses a request that cannot be read. Closing a socket with unread
// bytes resets it, which could lose the message, so they are read.
func (t *turn) turnAway(err error) {
	status, message := http.StatusBadRequest, "this is no valid HTTP request"
	if _, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLong {
		status, message = http.StatusRequestHeaderFieldsTooLarge, "the request line and header are longer than 16 KiB"
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		status, message = http.StatusRequestEntityTooLarge, bodyTooLarge
	} else if errors.Is(err, io.EOF) {
		return
	}
	t.refuse(status, message)
	t.CloseWrite()
	t.Allow(time.Second)
	_, _ = io.CopyN(io.Discard, t.Conn, 16<<20)
}

func (t *turn) refuse(status int, message string) {
	t.server.Edge().metrics.requests[refused].Inc()
	t.response.reset(false, false, true)
	Refuse(&t.response, status, message, nil)
}

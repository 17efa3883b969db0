package edge

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

const (
	// MaxRequestHeader limits the request line and the fields together.
	MaxRequestHeader = 16 << 10

	bodyTooLarge = "the request body is larger than 1 MiB"

	handshakeTimeout = 10 * time.Second
	requestTimeout   = 30 * time.Second // From a request's first byte to its last.
	idleTimeout      = 2 * time.Minute  // Between requests.
)

// A conn is an HTTP/1.1 connection. fasthttp parses its requests. The loop around
// that is ours, because fasthttp's keeps a read buffer for as long as a connection
// lives or else allocates for each request, and most connections are idle or slow.
type conn struct {
	*socket.Conn
	server *Server
	secure *secureWire // Nil for plain HTTP.
	idle   atomic.Bool // Whoever clears it decides whether another request is served.
	// handshaking is the tick at which a TLS handshake began, plus one. The socket's
	// own time limit would be lifted by the handshake's writes.
	handshaking atomic.Int64
	reader      *bufio.Reader // Only while a request is read, or more are waiting in it.
	response    http1
	exchange    Exchange
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, MaxRequestHeader) }}

func newConn(s *Server, tcp *socket.Conn) *conn {
	c := &conn{Conn: tcp, server: s}
	c.response.socket, c.exchange.Responder, c.exchange.Peer = tcp, &c.response, tcp.Remote()
	return c
}

func (c *conn) serve() {
	defer func() {
		if fault := recover(); fault != nil {
			c.server.Edge().Log.Error("a bug broke a response", "panic", fmt.Sprint(fault), "stack", string(debug.Stack()))
			c.ResetOnClose()
		}
	}()
	if c.secure != nil && !c.handshake() {
		return
	}
	for patience := requestTimeout; c.awaitRequest(patience) && c.serveRequest(); {
		patience = idleTimeout
	}
	if c.secure != nil && !c.response.aborted {
		_ = c.secure.tls.CloseWrite()
	}
}

// handshake reports whether HTTP/1.1 follows. It serves HTTP/2 to its end.
func (c *conn) handshake() bool {
	c.handshaking.Store(c.server.ticks.Load() + 1)
	c.idle.Store(true)
	err := c.secure.tls.Handshake()
	if c.handshaking.Store(0); !c.idle.Swap(false) || err != nil {
		return false
	}
	if c.secure.tls.ConnectionState().NegotiatedProtocol == "h2" {
		c.server.multiplexed.serveHTTP2(c.secure)
		return false
	}
	c.response.socket, c.exchange.Secure = c.secure, true
	return true
}

func (c *conn) overdue() bool {
	began := c.handshaking.Load()
	return c.Overdue() || began != 0 && c.server.ticks.Load()-began >= int64(handshakeTimeout/time.Second)
}

// awaitRequest reports whether a request has begun.
func (c *conn) awaitRequest(patience time.Duration) bool {
	if c.reader != nil {
		return true
	}
	c.Allow(patience)
	c.idle.Store(true)
	var from io.Reader = c.Conn
	if c.secure != nil {
		from = c.secure.tls // It may have bytes that the socket does not know of.
	} else {
		c.AwaitReadable()
	}
	c.reader = readers.Get().(*bufio.Reader)
	c.reader.Reset(from)
	_, err := c.reader.Peek(1)
	return c.idle.Swap(false) && err == nil
}

// serveRequest reports whether the connection can take another.
func (c *conn) serveRequest() bool {
	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	if err := c.read(request); err != nil {
		c.turnAway(err)
		return false
	}
	h, x := &request.Header, &c.exchange
	x.Method, x.Target, x.Host = view(h.Method()), view(h.RequestURI()), view(h.Host())
	x.Protocol = view(h.Protocol())
	x.Header, x.Body = ccn.Header(view(h.RawHeaders())), request.Body()
	c.response.reset(!h.IsHTTP11(), x.Method == http.MethodHead, h.ConnectionClose() || c.server.draining.Load())
	c.Allow(0)
	c.server.Edge().Serve(x)
	return !c.response.closing
}

func (c *conn) read(request *fasthttp.Request) error {
	c.Allow(requestTimeout)
	request.Header.DisableNormalizing()
	if err := request.Header.Read(c.reader); err != nil {
		return err
	}
	// fasthttp lets these pass, though a proxy in front may read them otherwise (RFC 9112, sections 5.2 and 6.1).
	if raw := view(request.Header.RawHeaders()); strings.Contains(raw, "\n ") || strings.Contains(raw, "\n\t") ||
		request.Header.ContentLength() != chunked && ccn.Header(raw).Has("Transfer-Encoding") {
		return errAmbiguous
	}
	if length := request.Header.ContentLength(); length > 0 || length == chunked {
		if strings.EqualFold(ccn.Header(view(request.Header.RawHeaders())).Get("Expect"), "100-continue") && length <= ccn.MaxPassBody {
			_ = c.response.socket.WriteParts([]byte("HTTP/1.1 100 Continue\r\n\r\n"), nil, nil)
			c.Allow(requestTimeout)
		}
		if err := request.ContinueReadBody(c.reader, ccn.MaxPassBody, false); err != nil {
			return err
		}
	}
	if c.reader.Buffered() == 0 {
		c.reader.Reset(nil)
		readers.Put(c.reader)
		c.reader = nil
	}
	return nil
}

var errAmbiguous = errors.New("a folded field, or an unknown transfer coding")

// chunked is the length that fasthttp gives a body in chunks.
const chunked = -1

// turnAway refuses a request that cannot be read. Closing a socket with unread
// bytes resets it, which could lose the message, so they are read.
func (c *conn) turnAway(err error) {
	status, message := http.StatusBadRequest, "this is no valid HTTP request"
	if _, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLong {
		status, message = http.StatusRequestHeaderFieldsTooLarge, "the request line and header are longer than 16 KiB"
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		status, message = http.StatusRequestEntityTooLarge, bodyTooLarge
	} else if errors.Is(err, io.EOF) {
		return
	}
	c.refuse(status, message)
	c.CloseWrite()
	c.Allow(time.Second)
	_, _ = io.CopyN(io.Discard, c.Conn, 16<<20)
}

func (c *conn) refuse(status int, message string) {
	c.server.Edge().metrics.requests[refused].Inc()
	c.response.reset(false, false, true)
	Refuse(&c.response, status, message, nil)
}

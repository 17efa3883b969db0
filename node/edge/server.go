package edge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/valyala/fasthttp"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

const (
	// MaxRequestHeader limits the request line and the fields together.
	MaxRequestHeader = 16 << 10
	// MaxConnections limits players' connections, unless descriptors run out sooner.
	MaxConnections = 100_000

	requestTimeout = 30 * time.Second // From a request's first byte to its last.
	idleTimeout    = 2 * time.Minute  // Between requests.
)

// A Server serves an Edge over HTTP/1.1.
type Server struct {
	edge     *Edge
	http     *fasthttp.Server
	listener *socket.Listener
	limit    int
	draining atomic.Bool

	mu    sync.Mutex
	conns map[*conn]struct{}

	handlers sync.WaitGroup // One for each open connection.
	stop     chan struct{}
	workers  sync.WaitGroup
}

// A conn is a socket as fasthttp sees it.
type conn struct {
	*socket.Conn
	idle     bool // Between requests.
	server   *Server
	response http1
	exchange Exchange
}

// Serve starts serving on a listener, which the Server will close.
func Serve(e *Edge, tcp *net.TCPListener) (*Server, error) {
	listener, err := socket.Listen(tcp)
	if err != nil {
		return nil, err
	}
	s := &Server{edge: e, listener: listener, limit: connectionLimit(), conns: map[*conn]struct{}{}, stop: make(chan struct{})}
	s.http = &fasthttp.Server{
		Handler: s.handle, ErrorHandler: s.malformed, ExpectHandler: expect, Logger: silence{},
		ReadBufferSize: MaxRequestHeader, WriteBufferSize: 256, MaxRequestBodySize: ccn.MaxPassBody,
		Concurrency: 2 * MaxConnections, LazyRequestTime: true,
		DisablePreParseMultipartForm: true, DisableHeaderNamesNormalizing: true,
		NoDefaultServerHeader: true, NoDefaultDate: true, NoDefaultContentType: true,
	}
	promauto.With(e.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "vipeer_connections", Help: "Players' open connections."}, func() float64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		return float64(len(s.conns))
	})
	s.workers.Go(func() { _ = s.http.Serve(acceptor{s}) })
	s.workers.Go(s.sweep)
	return s, nil
}

// connectionLimit leaves descriptors for origins, peers and the store.
func connectionLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return MaxConnections
	}
	return int(min(MaxConnections, files.Cur-files.Cur/4))
}

type silence struct{}

func (silence) Printf(string, ...any) {}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	c, h := ctx.Conn().(*conn), &ctx.Request.Header
	x := &c.exchange
	x.Method, x.Target, x.Host = view(h.Method()), view(h.RequestURI()), view(h.Host())
	x.Header, x.Body = ccn.Header(view(h.RawHeaders())), ctx.Request.Body()
	c.response.reset(!h.IsHTTP11(), x.Method == http.MethodHead, h.ConnectionClose() || s.draining.Load())
	c.Allow(0)
	defer func() {
		if fault := recover(); fault != nil {
			s.edge.Log.Error("a bug broke a response", "panic", fmt.Sprint(fault), "stack", string(debug.Stack()))
			c.response.Abort()
		}
		c.Allow(idleTimeout)
		if c.idle = true; c.response.closing {
			ctx.SetConnectionClose()
		}
	}()
	s.edge.Serve(x)
}

func (s *Server) malformed(ctx *fasthttp.RequestCtx, err error) {
	status, message := http.StatusBadRequest, "this is no valid HTTP request"
	if _, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLong {
		status, message = http.StatusRequestHeaderFieldsTooLarge, "the request line and header are longer than 16 KiB"
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		status, message = http.StatusRequestEntityTooLarge, "the request body is larger than 1 MiB"
	}
	s.edge.metrics.requests[refused].Inc()
	ctx.Conn().(*conn).turnAway(status, message)
}

// turnAway refuses a request that has not been read in full. Closing a socket
// with unread bytes resets it, which could lose the message, so they are read.
func (c *conn) turnAway(status int, message string) {
	c.response.reset(false, false, true)
	Refuse(&c.response, status, message, nil)
	c.CloseWrite()
	c.Allow(time.Second)
	_, _ = io.CopyN(io.Discard, c.Conn, 16<<20)
}

func expect(ctx *fasthttp.RequestCtx) int {
	c := ctx.Conn().(*conn)
	if ctx.Request.Header.ContentLength() <= ccn.MaxPassBody {
		_, _ = c.Conn.Write([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
		c.Allow(requestTimeout)
	}
	return http.StatusContinue
}

// Read is how fasthttp gets requests.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.idle && n > 0 {
		c.idle = false
		c.Allow(requestTimeout)
	}
	return n, err
}

// Write drops the empty response that fasthttp adds after each of ours.
func (c *conn) Write(p []byte) (int, error) { return len(p), nil }

// Close is called by fasthttp, perhaps twice during a shutdown.
func (c *conn) Close() error {
	s := c.server
	s.mu.Lock()
	if _, open := s.conns[c]; open {
		delete(s.conns, c)
		s.handlers.Done()
	}
	s.mu.Unlock()
	return c.Conn.Close()
}

// An acceptor is the listener as fasthttp sees it.
type acceptor struct{ *Server }

func (a acceptor) Addr() net.Addr { return a.listener.Addr() }
func (a acceptor) Close() error   { return a.listener.Close() }

func (a acceptor) Accept() (net.Conn, error) {
	for {
		tcp, err := a.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, io.EOF
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // Out of descriptors; fasthttp would stop for good.
			continue
		}
		c := &conn{server: a.Server, Conn: tcp}
		c.response.socket, c.exchange.Responder = tcp, &c.response
		c.exchange.Viewer = tcp.Remote()
		c.Allow(requestTimeout)
		if a.track(c) {
			return c, nil
		}
		a.edge.metrics.requests[refused].Inc()
		c.response.reset(false, false, true)
		Refuse(&c.response, http.StatusServiceUnavailable, "this node has all the connections that it can take", nil)
		_ = tcp.Close()
	}
}

func (s *Server) track(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.limit || s.draining.Load() {
		return false
	}
	s.conns[c] = struct{}{}
	s.handlers.Add(1)
	return true
}

func (s *Server) sweep() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			s.listener.Tick()
			s.cutWhere((*socket.Conn).Overdue)
		}
	}
}

func (s *Server) cutWhere(condemned func(*socket.Conn) bool) {
	var cut []*conn
	s.mu.Lock()
	for c := range s.conns {
		if condemned(c.Conn) {
			cut = append(cut, c)
		}
	}
	s.mu.Unlock()
	for _, c := range cut {
		c.ResetOnClose() // So that no response can seem complete.
		_ = c.Conn.Close()
	}
}

// Shutdown takes no new requests, and lets the responses under way finish. Those
// that are left when ctx ends are broken off.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.draining.Store(true)
	s.mu.Unlock()
	_ = s.listener.Close()
	if _ = s.http.ShutdownWithContext(ctx); ctx.Err() != nil {
		s.cutWhere(func(*socket.Conn) bool { return true })
	}
	close(s.stop)
	s.workers.Wait()
}

// Wait returns once no handler runs. A handler that waits for a chunk ends when
// the faces and the PoP are closed.
func (s *Server) Wait() {
	s.handlers.Wait()
	s.listener.Release()
}

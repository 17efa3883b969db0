package face

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/vipeer-cdn/vipeer/internal/gather"
)

const (
	socketBuffer  = 256 << 10
	maxHandshakes = 256
)

// Over TCP, yamux provides the streams, each with its own flow control.
func (s *Set) yamuxConfig() *yamux.Config {
	c := yamux.DefaultConfig()
	c.AcceptBacklog, c.MaxIncomingStreams = maxStreams, uint32(maxStreams)
	// The window is fixed: yamux loses credit when it enlarges one, and the stream can stall.
	c.InitialStreamWindowSize, c.MaxStreamWindowSize = s.firstWindow(), s.firstWindow()
	c.EnableKeepAlive, c.ConnectionWriteTimeout = false, silenceTimeout
	c.MaxMessageSize, c.ReadBufSize, c.LogOutput = frameSize, 0, io.Discard
	return c
}

type tcpSession struct {
	mux    *yamux.Session
	socket *bufferedSocket
	conn   *batchedTLS
}

// open keeps ctx from yamux, which never forgets a stream whose context ended before its first frame was queued.
func (s tcpSession) open(ctx context.Context) (stream, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var st *yamux.Stream
	opened := make(chan error)
	go func() {
		var err error
		st, err = s.mux.OpenStream(context.WithoutCancel(ctx))
		select {
		case opened <- err:
		case <-ctx.Done():
			if err == nil {
				_ = st.Reset()
			}
		}
	}()
	select {
	case err := <-opened:
		return tcpStream{st}, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s tcpSession) accept(ctx context.Context) (stream, error) {
	defer context.AfterFunc(ctx, s.close)()
	st, err := s.mux.AcceptStream()
	return tcpStream{st}, err
}

func (s tcpSession) received() uint64 { return s.socket.reads.Load() }

// pingFrame is yamux's: version, type, the flag SYN, no stream, and a number that its
// own pings do not reach. Session.Ping would wait for each answer, behind all the data.
var pingFrame = []byte{0, 2, 0, 1, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}

func (s tcpSession) ping() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(silenceTimeout)) // The last that yamux set may have passed.
	if _, err := s.conn.Write(pingFrame); err != nil {
		s.close()
	}
}

func (s tcpSession) secured() tls.ConnectionState { return s.conn.ConnectionState() }

func (s tcpSession) close() { _ = s.mux.Close() }

type tcpStream struct{ *yamux.Stream }

func (s tcpStream) queue(lane)  {} // yamux sends whole frames, in turn.
func (s tcpStream) closeWrite() { _ = s.CloseWrite() }
func (s tcpStream) finish()     { _ = s.Close() }
func (s tcpStream) abort()      { _ = s.Reset() }

// A bufferedSocket reads many TLS records with one system call.
type bufferedSocket struct {
	net.Conn
	in    io.Reader
	reads atomic.Uint64
}

func (b *bufferedSocket) Read(p []byte) (int, error) {
	defer b.reads.Add(1)
	return b.in.Read(p)
}

// A batchedTLS is the connection that yamux uses. Each Write is a whole frame.
type batchedTLS struct {
	*tls.Conn
	socket *gather.Conn
	mu     sync.Mutex
	out    []byte
}

func (c *batchedTLS) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.socket.Begin(c.out)
	n, err := c.Conn.Write(p)
	if c.out = c.socket.End(); err == nil {
		_, err = c.socket.Conn.Write(c.out)
	}
	return n, err
}

// Close sends no TLS alert, which could wait on a dead link. End marks, not the
// end of a connection, say that a body is whole.
func (c *batchedTLS) Close() error { return c.socket.Close() }

// handshake secures a connection, as the side that secure and multiplex stand for.
func (s *Set) handshake(
	ctx context.Context, raw net.Conn, config *tls.Config,
	secure func(net.Conn, *tls.Config) *tls.Conn,
	multiplex func(net.Conn, *yamux.Config, func() (yamux.MemoryManager, error)) (*yamux.Session, error),
) (session, error) {
	socket := &bufferedSocket{Conn: raw, in: raw}
	config.DynamicRecordSizingDisabled = true
	gathered := &gather.Conn{Conn: socket}
	conn := secure(gathered, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, err
	}
	socket.in = bufio.NewReaderSize(raw, socketBuffer) // Only for those who have proved who they are.
	batched := &batchedTLS{Conn: conn, socket: gathered}
	mux, err := multiplex(batched, s.yamuxConfig(), nil)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return tcpSession{mux, socket, batched}, nil
}

func (s *Set) dialTCP(ctx context.Context, address string, config *tls.Config) (session, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return s.handshake(ctx, raw, config, tls.Client, yamux.Client)
}

func (s *Set) listenTCP(listener net.Listener) {
	handshakes := make(chan struct{}, maxHandshakes)
	s.workers.Go(func() {
		for {
			raw, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // Out of descriptors.
				continue
			}
			select {
			case handshakes <- struct{}{}:
				s.workers.Go(func() { s.acceptTCP(raw, handshakes) })
			default:
				_ = raw.Close()
			}
		}
	})
}

func (s *Set) acceptTCP(raw net.Conn, handshakes <-chan struct{}) {
	ctx, cancel := context.WithTimeout(s.ctx, handshakeTimeout)
	defer cancel()
	session, err := s.handshake(ctx, raw, s.accepting(), tls.Server, yamux.Server)
	<-handshakes
	if err != nil {
		s.config.Log.Debug("refused a peer", "from", raw.RemoteAddr(), "error", err)
		return
	}
	s.admit(session)
}

package face

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/quic-go/quic-go"
)

func (s *Set) quicConfig() *quic.Config {
	// Streams that nobody reads must not use up the connection's window, so that
	// is as large as all of theirs together.
	const connectionWindow = 2 * uint64(maxStreams) * streamWindow
	return &quic.Config{
		HandshakeIdleTimeout: handshakeTimeout, MaxIdleTimeout: silenceTimeout, KeepAlivePeriod: keepAlive, EnableDatagrams: true,
		MaxIncomingStreams: int64(maxStreams), MaxIncomingUniStreams: -1,
		InitialStreamReceiveWindow: uint64(s.firstWindow()), MaxStreamReceiveWindow: streamWindow,
		InitialConnectionReceiveWindow: connectionWindow, MaxConnectionReceiveWindow: connectionWindow,
	}
}

type quicSession struct {
	conn      *quic.Conn
	transport *quic.Transport // Set where the session has its own socket.
}

func (s quicSession) open(context.Context) (stream, error) {
	st, err := s.conn.OpenStream()
	return quicStream{st}, err
}

func (s quicSession) accept(ctx context.Context) (stream, error) {
	st, err := s.conn.AcceptStream(ctx)
	return quicStream{st}, err
}

func (s quicSession) received() uint64 { return s.conn.ConnectionStats().PacketsReceived }

// ping sends a datagram that nobody reads. quic-go answers no packet of 42 bytes or
// fewer with a stateless reset, so it is padded.
func (s quicSession) ping() { _ = s.conn.SendDatagram(make([]byte, 32)) }

func (s quicSession) secured() tls.ConnectionState { return s.conn.ConnectionState().TLS }

func (s quicSession) close() {
	_ = s.conn.CloseWithError(0, "")
	if s.transport != nil {
		closeTransport(s.transport)
	}
}

func closeTransport(t *quic.Transport) {
	_ = t.Close()
	_ = t.Conn.Close()
}

type quicStream struct{ *quic.Stream }

func (s quicStream) queue(l lane) {
	const defaultUrgency = 3
	s.SetPriority(defaultUrgency+int8(l), l == prompt)
}

func (s quicStream) closeWrite() { _ = s.Close() }

func (s quicStream) finish() {
	s.CancelRead(0)
	_ = s.Close()
}

func (s quicStream) abort() {
	s.CancelRead(0)
	s.CancelWrite(0)
}

// dialQUIC gives each session a socket of its own, bound to the one address
// that leads to the neighbour. A name may have several addresses: all are tried.
func (s *Set) dialQUIC(ctx context.Context, address string, config *tls.Config) (session, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	hosts, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	type outcome struct {
		session
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	for _, host := range hosts {
		go func() {
			s, err := s.dialQUICAt(ctx, net.JoinHostPort(host, port), config)
			outcomes <- outcome{s, err}
		}()
	}
	var first session
	for range hosts {
		switch o := <-outcomes; {
		case o.err != nil:
			err = errors.Join(err, o.err)
		case first != nil:
			o.close()
		default:
			first = o.session
			cancel()
		}
	}
	if first == nil {
		return nil, err
	}
	return first, nil
}

func (s *Set) dialQUICAt(ctx context.Context, address string, config *tls.Config) (session, error) {
	probe, err := net.Dial("udp", address) // Sends nothing; it only asks the routing table.
	if err != nil {
		return nil, err
	}
	_ = probe.Close()
	local := *probe.LocalAddr().(*net.UDPAddr)
	local.Port = 0
	socket, err := net.ListenUDP("udp", &local)
	if err != nil {
		return nil, err
	}
	transport := &quic.Transport{Conn: socket}
	conn, err := transport.Dial(ctx, probe.RemoteAddr(), config, s.quicConfig())
	if err != nil {
		closeTransport(transport)
		return nil, err
	}
	return quicSession{conn, transport}, nil
}

func (s *Set) listenQUIC(socket net.PacketConn) error {
	// With a key that survives restarts, neighbours learn of one at their first packet.
	reset := (*quic.StatelessResetKey)(s.config.Credentials.Secret("quic stateless reset"))
	transport := &quic.Transport{Conn: socket, StatelessResetKey: reset}
	listener, err := transport.Listen(s.accepting(), s.quicConfig())
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { closeTransport(transport) })
	s.workers.Go(func() {
		for {
			conn, err := listener.Accept(s.ctx)
			if err != nil {
				return
			}
			s.workers.Go(func() { s.admit(quicSession{conn: conn}) })
		}
	})
	return nil
}

package node

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"syscall"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

// sockets is what a node listens on. Those that it has no use for are nil.
type sockets struct {
	players        edge.Sockets
	admin, peerTCP *net.TCPListener
	peerUDP        net.PacketConn
	all            []io.Closer
}

// listen binds a node's addresses. Where one has port 0, the port that the system
// chose is written back, so that other nodes of the process can find it.
func listen(f *fleet.Fleet, n *fleet.Node) (_ *sockets, err error) {
	s := &sockets{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.players.HTTP, err = s.tcp(&n.HTTP); err != nil {
		return nil, cannotListen(n, "http", n.HTTP, err)
	}
	if s.players.HTTPS, err = s.tcp(&n.HTTPS); err == nil && n.HTTPS != "" {
		s.players.QUIC, err = s.udp(&n.HTTPS)
	}
	if err != nil {
		return nil, cannotListen(n, "https", n.HTTPS, err)
	}
	if s.admin, err = s.tcp(&n.Admin); err != nil {
		return nil, cannotListen(n, "admin", n.Admin, err)
	}
	if err = s.listenForPeers(f, n); err != nil {
		return nil, cannotListen(n, "peer", n.Peer, err)
	}
	return s, nil
}

func (s *sockets) listenForPeers(f *fleet.Fleet, n *fleet.Node) (err error) {
	var overTCP, overUDP bool
	for _, neighbour := range neighbours(f, n) {
		overTCP, overUDP = overTCP || neighbour.TCP, overUDP || !neighbour.TCP
	}
	if overTCP {
		s.peerTCP, err = s.tcp(&n.Peer)
	}
	if err != nil || !overUDP || n.Peer == "" {
		return err
	}
	s.peerUDP, err = s.udp(&n.Peer)
	return err
}

func (s *sockets) udp(address *fleet.Address) (net.PacketConn, error) {
	socket, err := net.ListenPacket("udp", string(*address))
	if err != nil {
		return nil, err
	}
	s.all = append(s.all, socket)
	setPort(address, socket.LocalAddr().(*net.UDPAddr).Port)
	return socket, nil
}

func (s *sockets) tcp(address *fleet.Address) (*net.TCPListener, error) {
	if *address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", string(*address))
	if err != nil {
		return nil, err
	}
	s.all = append(s.all, listener)
	setPort(address, listener.Addr().(*net.TCPAddr).Port)
	return listener.(*net.TCPListener), nil
}

func setPort(address *fleet.Address, port int) {
	if address.AnyPort() {
		host, _, _ := net.SplitHostPort(string(*address))
		*address = fleet.Address(net.JoinHostPort(host, strconv.Itoa(port)))
	}
}

func (s *sockets) close() {
	for _, socket := range s.all {
		_ = socket.Close()
	}
}

func cannotListen(n *fleet.Node, key string, address fleet.Address, err error) error {
	fix := ""
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		fix = "; stop the program that has it, or choose another port"
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		fix = "; use an address of this machine, and put the one that others reach in advertise or url"
	case errors.Is(err, syscall.EACCES):
		fix = "; ports below 1024 need CAP_NET_BIND_SERVICE"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("node %s cannot listen on its %s address %s: %w%s", n.Name, key, address, err, fix)
}

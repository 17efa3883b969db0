package node

import (
	"context"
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
func listen(n *fleet.Node) (_ *sockets, err error) {
	s := &sockets{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.players.HTTP, _, err = s.bind(&n.HTTP, false); err != nil {
		return nil, cannotListen(n, "http", n.HTTP, err)
	}
	if s.players.HTTPS, s.players.QUIC, err = s.bind(&n.HTTPS, true); err != nil {
		return nil, cannotListen(n, "https", n.HTTPS, err)
	}
	if s.admin, _, err = s.bind(&n.Admin, false); err != nil {
		return nil, cannotListen(n, "admin", n.Admin, err)
	}
	// Both transports, since a reload can bring a link of either.
	if !n.Fetches() {
		return s, nil
	} else if s.peerTCP, s.peerUDP, err = s.bind(&n.Peer, true); err != nil {
		return nil, cannotListen(n, "peer", n.Peer, err)
	}
	return s, nil
}

// bind listens on a TCP port, and perhaps on the same UDP port. A port that the
// system finds free for the one may be taken for the other, so it is asked again.
func (s *sockets) bind(address *fleet.Address, withUDP bool) (*net.TCPListener, net.PacketConn, error) {
	const attempts = 100
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // Its connections are dearer to accept, and inherit fewer options.
	for attempt := 1; *address != ""; attempt++ {
		tcp, err := plain.Listen(context.Background(), "tcp", string(*address))
		if err != nil {
			return nil, nil, err
		}
		host, _, _ := net.SplitHostPort(string(*address))
		bound := net.JoinHostPort(host, strconv.Itoa(tcp.Addr().(*net.TCPAddr).Port))
		var udp net.PacketConn
		if withUDP {
			if udp, err = net.ListenPacket("udp", bound); err != nil {
				if _ = tcp.Close(); address.AnyPort() && errors.Is(err, syscall.EADDRINUSE) && attempt < attempts {
					continue
				}
				return nil, nil, err
			}
			s.all = append(s.all, udp)
		}
		if s.all = append(s.all, tcp); address.AnyPort() {
			*address = fleet.Address(bound)
		}
		return tcp.(*net.TCPListener), udp, nil
	}
	return nil, nil, nil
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

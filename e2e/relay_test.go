package e2e

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

// A relay carries TCP and UDP to an address, until it is told to lose everything, or a tenth.
type relay struct {
	address string
	losing  atomic.Bool
	lossy   atomic.Bool
}

func (r *relay) loses() bool { return r.losing.Load() || r.lossy.Load() && rand.N(10) == 0 }

func newRelay(t *testing.T, to string) *relay {
	r := &relay{address: ports.Reserve(t)}
	tcp, err := net.Listen("tcp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	udp, err := net.ListenPacket("udp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.losing.Store(false)
		_, _ = tcp.Close(), udp.Close()
	})
	go r.carryStreams(tcp, to)
	go r.carryPackets(udp, to)
	return r
}

func (r *relay) carryStreams(listener net.Listener, to string) {
	carry := func(from, to net.Conn) {
		defer func() { _, _ = from.Close(), to.Close() }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			for r.loses() { // TCP only waits. Not even its end gets through.
				time.Sleep(10 * time.Millisecond)
			}
			if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
				return
			}
		}
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		if far, err := net.Dial("tcp", to); err != nil {
			_ = near.Close()
		} else {
			go carry(near, far)
			go carry(far, near)
		}
	}
}

func (r *relay) carryPackets(socket net.PacketConn, to string) {
	onward := map[string]net.Conn{}
	defer func() {
		for _, far := range onward {
			_ = far.Close()
		}
	}()
	for packet := make([]byte, 2048); ; {
		n, sender, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		if onward[sender.String()] == nil {
			far, _ := net.Dial("udp", to)
			onward[sender.String()] = far
			go func() {
				for packet := make([]byte, 2048); ; {
					if n, err := far.Read(packet); errors.Is(err, net.ErrClosed) {
						return
					} else if err == nil && !r.loses() { // A node that is down gives an error, and may come back.
						_, _ = socket.WriteTo(packet[:n], sender)
					}
				}
			}()
		}
		if !r.loses() {
			_, _ = onward[sender.String()].Write(packet[:n])
		}
	}
}

package face

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// narrow puts a path before a TCP server that queues what it sends, and passes on about 1 MiB a second.
func (l *link) narrow() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	server, _ := net.Dial("tcp", l.address)
	l.t.Cleanup(func() { _, _ = listener.Close(), server.Close() })
	l.address = listener.Addr().String()
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(server, client) }()
		for ; err == nil; time.Sleep(15 * time.Millisecond) {
			buffer := make([]byte, 16<<10)
			var n int
			n, err = server.Read(buffer)
			_, _ = client.Write(buffer[:n])
		}
		_ = client.Close()
	}()
}

// distant puts a path before a QUIC server that delays each packet, and returns where it leads.
func (l *link) distant(delay time.Duration) *atomic.Pointer[net.UDPAddr] {
	socket, _ := net.ListenPacket("udp", "127.0.0.1:0")
	l.t.Cleanup(func() { _ = socket.Close() })
	server := new(atomic.Pointer[net.UDPAddr])
	server.Store(l.udpAddress())
	l.address = socket.LocalAddr().String()
	go func() {
		for client := net.Addr(nil); ; {
			packet := make([]byte, 2048)
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			} else if client == nil {
				client = from
			}
			to := client
			if from.String() == client.String() {
				to = server.Load()
			} else if from.String() != server.Load().String() {
				continue
			}
			time.AfterFunc(delay, func() { _, _ = socket.WriteTo(packet[:n], to) })
		}
	}()
	return server
}

func (l *link) udpAddress() *net.UDPAddr {
	address, _ := net.ResolveUDPAddr("udp", l.address)
	return address
}

func TestANeighbourThatOnlyReceivesIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	overBoth(t, func(t *testing.T, l *link) {
		if !l.tcp {
			return // QUIC acknowledges what it receives.
		}
		small := *head
		small.Length = 256 << 10 // Too little for a window update.
		server := l.serve(func(*ccn.Interest) (chunk.Answer, error) {
			return chunk.Answer{Head: &small, Chunk: chunk.Bytes(payload[:small.Length])}, nil
		})
		l.narrow()
		f, results := l.client(), make(chan error, 12)
		first := f.current()
		for range cap(results) {
			go func() {
				answer, err := f.Express(interest("/v/a", ccn.LegHome))
				if err == nil {
					_, _, err = answer.Chunk.Await(ccn.ChunkSize)
					answer.Close()
				}
				results <- err
			}()
		}
		for range cap(results) {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
		if f.current() != first || server.face("client").current() == nil {
			t.Error("the link went down")
		}
	})
}

func TestAnIdleLinkWithALongRoundTripStaysUp(t *testing.T) {
	t.Parallel()
	overBoth(t, func(t *testing.T, l *link) {
		if l.tcp {
			return
		}
		l.serve(whole)
		l.distant(350 * time.Millisecond)
		f := l.client()
		first := f.current()
		if time.Sleep(2 * DeadAfter); f.current() != first {
			t.Error("the link went down")
		}
	})
}

func TestAnIdleLinkLearnsOfARestartByAReset(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		if l.tcp {
			return
		}
		l.serve(whole)
		server := l.distant(0)
		conn := l.client().current().(quicSession).conn
		time.Sleep(keepAlive) // For the larger packets that follow a handshake.
		l.serve(whole)
		server.Store(l.udpAddress())
		<-conn.Context().Done()
		if _, reset := errors.AsType[*quic.StatelessResetError](context.Cause(conn.Context())); !reset {
			t.Errorf("it ended with %v", context.Cause(conn.Context()))
		}
	})
}

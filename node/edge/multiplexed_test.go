package edge

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/testutils/simnet"
)

// overHTTP3 gives a test a connection in virtual time, which the player's end would keep for an hour.
func overHTTP3(t *testing.T, test func(*testing.T, *quic.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		public, private, _ := ed25519.GenerateKey(nil)
		cert, _ := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		s, certificates := &Server{limit: 10}, &Certificates{}
		certificates.current.Store(&[]tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}})
		s.certificates.Store(certificates)
		s.edge.Store(&Edge{Log: slog.New(slog.DiscardHandler), memory: &memory{}})

		network := &simnet.Simnet{Router: &simnet.PerfectRouter{}}
		endpoint := func(port int) net.PacketConn {
			return network.NewEndpoint(&net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}, simnet.NodeBiDiLinkSettings{Latency: time.Millisecond})
		}
		edge, player := endpoint(1), &quic.Transport{Conn: endpoint(2)}
		if err := s.serveMultiplexed(Sockets{QUIC: edge}); err != nil {
			t.Fatal(err)
		}
		defer func() {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			s.multiplexed.shutdown(ctx)
			s.Wait()
			_, _ = player.Close(), network.Close()
		}()
		conn, err := player.Dial(t.Context(), edge.LocalAddr(), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{http3.NextProtoH3}}, &quic.Config{MaxIdleTimeout: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		test(t, conn)
	})
}

func TestAnIdleHTTP3ConnectionLastsAsLongAsAnyOther(t *testing.T) {
	overHTTP3(t, func(t *testing.T, conn *quic.Conn) {
		began := time.Now()
		if <-conn.Context().Done(); time.Since(began).Round(time.Second) != idleTimeout {
			t.Errorf("it lasted for %s", time.Since(began))
		}
	})
}

func TestAnHTTP3RequestHasLimitedTimeForItsHeader(t *testing.T) {
	overHTTP3(t, func(t *testing.T, conn *quic.Conn) {
		st, _ := conn.OpenStream()
		_, _ = st.Write([]byte{1, 60}) // A HEADERS frame of 60 bytes begins.
		for began := time.Now(); st.Context().Err() == nil; time.Sleep(time.Second) {
			if _, _ = st.Write([]byte{0}); time.Since(began) > requestTimeout+2*time.Second {
				t.Fatal("the edge still waits")
			}
		}
	})
}

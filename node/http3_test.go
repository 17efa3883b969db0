package node_test

import (
	"context"
	"crypto/tls"
	"net/http"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestNoProtocolMakesUpALengthForHEAD(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, n *Network, v *Viewer) {
		n.Origin.Handle("/a", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			Send(w, []byte("ab"))
		})
		r := v.Open("HEAD", "/a", nil, "Authorization", "mine").Finish().Want(200, []byte{})
		if length := r.Header.Get("Content-Length"); length != "" && length != "2" {
			t.Errorf("the length is %s", length)
		}
	})
}

func TestShutdownBreaksOffAResponseThatWaitsForTheOrigin(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, n *Network, v *Viewer) {
		defer held(n, "/a", make([]byte, MiB), 10, true)()
		r := v.Open("GET", "/a", nil).Take(10)
		group, done := n.Remove("edge"), make(chan struct{})
		go func() {
			group.Close()
			close(done)
		}()
		select {
		case <-done:
		case <-time.After(15 * time.Second):
			t.Fatal("it waits for the origin")
		}
		if r.Finish().Err == nil {
			t.Error("the body seemed whole")
		}
	})
}

func TestAStoppingNodeLeavesNoQUICConnectionUnanswered(t *testing.T) {
	name := t.TempDir() + "/a"
	trust := certify(t, name, "a.test")
	n := Start(t, secured(Single, name))
	address := string(n.Node("edge").HTTPS)
	v, transport := NewViewer(t, "https://"+address), &http3.Transport{TLSClientConfig: trust}
	v.Transport = transport
	defer func() { _ = transport.Close() }()
	release := held(n, "/a", make([]byte, 100), 10, true)
	r := v.Open("GET", "/a", nil).Take(10)

	// One handshake is under way when the node begins to stop, and another starts later.
	begun, stopping, turnedAway := make(chan struct{}), make(chan struct{}), make(chan bool)
	dial := func(verify func(tls.ConnectionState) error) {
		config := trust.Clone()
		config.NextProtos, config.VerifyConnection = []string{http3.NextProtoH3}, verify
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		conn, err := quic.DialAddr(ctx, address, config, &quic.Config{HandshakeIdleTimeout: time.Second})
		if err == nil {
			_, _ = conn.AcceptUniStream(ctx) // That of HTTP/3's settings.
			_ = conn.CloseWithError(0, "")
		}
		turnedAway <- ctx.Err() == nil
	}
	go dial(func(tls.ConnectionState) error {
		close(begun)
		<-stopping
		return nil
	})
	<-begun
	group, done := n.Remove("edge"), make(chan struct{})
	go func() {
		group.Shutdown(t.Context())
		close(done)
	}()
	Eventually(t, "it takes no connection", func() bool {
		conn, err := tls.Dial("tcp", address, trust)
		return err != nil || conn.Close() != nil
	})
	close(stopping)
	go dial(nil)
	if first, second := <-turnedAway, <-turnedAway; !first || !second {
		t.Error("a connection was neither served nor closed")
	}
	release()
	r.Finish().Want(200, make([]byte, 100))
	<-done
}

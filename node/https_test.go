package node_test

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go/http3"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

// certify writes NAME.crt and NAME.key for a host, and returns what trusts them.
func certify(t *testing.T, name, host string) *tls.Config {
	return certifyFor(t, name, host, time.Hour)
}

func certifyFor(t *testing.T, name, host string, life time.Duration) *tls.Config {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(life)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	_ = os.WriteFile(name+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600)
	_ = os.WriteFile(name+".crt", cert, 0o600)
	config := &tls.Config{ServerName: host, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(cert)
	return config
}

func secured(layout string, names ...string) string {
	var files []string
	for _, name := range names {
		files = append(files, fmt.Sprintf("{cert: %q, key: %q}", name+".crt", name+".key"))
	}
	return strings.Replace(layout, "name: edge,", "name: edge, https: ANY, certificates: ["+strings.Join(files, ", ")+"],", 1)
}

func overEachProtocol(t *testing.T, test func(*testing.T, *Network, *Viewer)) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0", "HTTP/3.0"} {
		t.Run(protocol, func(t *testing.T) {
			name := filepath.Join(t.TempDir(), "a")
			trust := certify(t, name, "a.test")
			n := Start(t, secured(WithService(Single, `methods: ["*"]`), name))
			v := NewViewer(t, n.Fleet.Node("edge").PlayerURL(true))
			transport := v.Transport.(*http.Transport)
			if transport.TLSClientConfig, transport.ForceAttemptHTTP2 = trust, protocol == "HTTP/2.0"; protocol == "HTTP/3.0" {
				overQUIC := &http3.Transport{TLSClientConfig: trust, DisableCompression: true}
				v.Transport = overQUIC
				t.Cleanup(func() { _ = overQUIC.Close() })
			}
			if r := v.Fetch(Object("first", 1)).WantField("Alt-Svc", "h3="); r.Proto != protocol {
				t.Fatalf("the protocol is %q", r.Proto)
			}
			test(t, n, v)
		})
	}
}

func TestEveryProtocolServesTheSame(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, n *Network, v *Viewer) {
		together(6, func(i int) {
			path := Object("a", []int64{0, 4096, 65536, 7*16384 + 1, MiB, 5*MiB + 3}[i])
			v.Fetch(path).WantStatus("uri-miss")
			tag := v.Fetch(path).WantStatus("hit").Header.Get("ETag")
			v.Get(path, "If-None-Match", tag).Want(304, []byte{})
			v.Open("HEAD", path, nil).Finish().Want(200, []byte{}).WantField("Content-Length", fmt.Sprint(len(Body(path))))
		})
		v.Get(Object("a", MiB), "Range", "bytes=-5").Want(206, Body(Object("a", MiB))[MiB-5:])
		n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			size, _ := io.Copy(io.Discard, r.Body)
			_, _ = fmt.Fprint(w, r.RequestURI, size)
		})
		v.Open("POST", "/a%2Fb//c?x=%2f", strings.NewReader("abc")).Finish().Want(200, []byte("/a%2Fb//c?x=%2f3"))
		v.Open("POST", "/a", bytes.NewReader(make([]byte, MiB+1))).Finish().Want(413, nil)
		v.Get("/%2e%2e/a").Want(400, nil)
		serveText(n, "/film/a.mpd", string(pointed(n.Origin.URL)))
		v.Get("/film/a.mpd").Want(200, pointed(v.URL))
	})
}

func TestEveryProtocolStreamsAndShowsAFailure(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, n *Network, v *Viewer) {
		seen := make(chan struct{})
		n.Origin.Handle("/a", func(w http.ResponseWriter, _ *http.Request) {
			Send(w, []byte("ab"))
			<-seen
			panic(http.ErrAbortHandler)
		})
		r := v.Open("GET", "/a", nil).Take(2).Want(200, []byte("ab"))
		if close(seen); r.Finish().Err == nil {
			t.Error("the body seemed whole")
		}
	})
}

func TestEveryProtocolFinishesItsResponsesAtShutdown(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, n *Network, v *Viewer) {
		body := Content("a").Bytes(0, 3*MiB)
		release := held(n, "/a", body, 10, true)
		r := v.Open("GET", "/a", nil).Take(10)
		group, done := n.Remove("edge"), make(chan struct{})
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
			defer cancel()
			group.Shutdown(ctx)
			close(done)
		}()
		Eventually(t, "it is stopping", func() bool { return group[0].Ready() != nil })
		release()
		r.Finish().Want(200, body)
		<-done
	})
}

func TestCertificatesAreChosenByNameAndFollowTheirFiles(t *testing.T) {
	t.Parallel()
	a, b := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	trustA, trustB := certify(t, a, "a.test"), certify(t, b, "b.test")
	n := Start(t, secured(Single, a, b))
	works := func(trust *tls.Config) bool {
		conn, err := tls.Dial("tcp", string(n.Node("edge").HTTPS), trust)
		return err == nil && conn.Close() == nil
	}
	if !works(trustA) || !works(trustB) {
		t.Fatal("a name does not get its certificate")
	}
	renewed := certify(t, b, "b.test")
	Eventually(t, "the new one is used", func() bool { return works(renewed) })
	certifyFor(t, a, "a.test", -time.Hour)
	if time.Sleep(1200 * time.Millisecond); !works(trustA) {
		t.Error("an expired certificate replaced a good one")
	}
	_ = os.WriteFile(a+".crt", []byte("half written"), 0o600)
	if time.Sleep(1200 * time.Millisecond); !works(trustA) {
		t.Error("a bad file ended the old certificate")
	}
}

func TestViewersAndNeighboursCanUseIPv6(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	_ = probe.Close()
	n := Start(t, strings.NewReplacer("ANY", `"[::1]:0"`, "10.2.0.0/16", `"::1"`).Replace(Tree))
	n.Viewer("pop").Get("/a").WantField("Location", n.Viewer("edge2").URL+"/a")
	n.Viewer("edge").Fetch(Object("a", 2*MiB))
}

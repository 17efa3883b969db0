package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/vipeer-cdn/vipeer/internal/identity"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// signRevocation revokes a node in a copy of the authority, so that no node's folder has the news.
func signRevocation(t *testing.T, n *Network, name string) operate.RevokeRequest {
	state := t.TempDir()
	if err := os.CopyFS(filepath.Join(state, identity.AuthorityDir), os.DirFS(filepath.Join(n.Fleet.StateDir(), identity.AuthorityDir))); err != nil {
		t.Fatal(err)
	}
	authority, err := identity.Open(state, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer authority.Close()
	list, err := authority.Revoke(name)
	if err != nil {
		t.Fatal(err)
	}
	return operate.RevokeRequest{List: list}
}

func awaitShutOut(t *testing.T, n *Network, name string, neighbours ...string) {
	t.Helper()
	for _, neighbour := range neighbours {
		c := n.Operator(neighbour)
		Eventually(t, neighbour+" has shut out "+name, func() bool {
			r, err := c.Node(t.Context())
			return err == nil && r.LinkFaults[name] == "it is revoked" && n.Metric(neighbour, "vipeer_face_up", name) == 0
		})
	}
}

// intruder connects to NATS with a node's keys. Unlike the node, it heeds no revocation.
func intruder(n *Network, name string) (*nats.Conn, error) {
	keys, err := identity.Load(n.Fleet.StateDir(), name)
	if err != nil {
		return nil, err
	}
	return nats.Connect(n.Fleet.Control[0], nats.Secure(keys.Dialling("control")), nats.NoReconnect(), nats.Timeout(Patience))
}

func TestARevokedNodeLosesItsOpenLinksAndNATS(t *testing.T) {
	n := Start(t, Operated)
	conn, err := intruder(n, "core")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	c, request, began := n.Operator("edge"), signRevocation(t, n, "core"), time.Now()
	if _, err := c.Revoke(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	Eventually(t, "NATS has closed its connection", conn.IsClosed)
	for _, neighbour := range []string{"pop", "pop2", "edge", "edge2", "edge3"} {
		Eventually(t, "its link is down", func() bool { return n.Metric(neighbour, "vipeer_face_up", "core") == 0 })
	}
	t.Logf("cut off after %v", time.Since(began))
	awaitShutOut(t, n, "core", "pop", "pop2", "edge", "edge2", "edge3")
	if again, err := intruder(n, "core"); err == nil {
		again.Close()
		t.Error("NATS lets it in again")
	}
	n.Viewer("edge").Fetch(Object("a", 10))
}

func TestARevocationSpreadsWithoutNATSAndToNodesThatWereDown(t *testing.T) {
	n := Start(t, Operated)
	n.Remove("control").Close()
	n.Remove("edge2").Close()
	if _, err := n.Operator("edge").Revoke(t.Context(), signRevocation(t, n, "core")); err != nil {
		t.Fatal(err)
	}
	awaitShutOut(t, n, "core", "pop", "pop2", "edge", "edge3")
	n.Remove("core").Close()
	_ = os.Remove(filepath.Join(n.Fleet.StateDir(), "core", "heard.crl")) // It forgets what it may have heard.
	n.Run("core")
	n.Run("edge2")
	awaitShutOut(t, n, "core", "edge2")
	n.Run("control") // It has no links.
	Eventually(t, "NATS refuses it", func() bool {
		r, _ := n.Operator("control").Node(t.Context())
		return r.Keys.Revocations == stateOf(t, n.Operator("edge"), "edge").Keys.Revocations
	})
	keys, _ := identity.Load(n.Fleet.StateDir(), "pop")
	if conn, err := intruder(n, "core"); err == nil || keys.Held().Revocations != stateOf(t, n.Operator("edge"), "edge").Keys.Revocations {
		conn.Close()
		t.Error("NATS lets it in, or a restart would forget the revocation")
	}
}

func TestExpiryIsAMetricAndARemark(t *testing.T) {
	name := filepath.Join(t.TempDir(), "tv")
	certifyFor(t, name, "tv.example.net", 48*time.Hour)
	n := Prepare(t, strings.Replace(Single, "http: ANY", "https: ANY, certificates: [{cert: "+name+".crt, key: "+name+".key}]", 1))
	authority, err := identity.Open(n.Fleet.StateDir(), n.Fleet.Names())
	if err != nil {
		t.Fatal(err)
	}
	defer authority.Close()
	if err := authority.Renew([]string{"edge"}, 24*time.Hour); err != nil {
		t.Fatal(err)
	}
	n.Run("edge")
	for kind, days := range map[string]float64{"node": 1, "https": 2, "authority": 7300} {
		end := time.Unix(int64(n.Metric("edge", "vipeer_certificate_expiry_timestamp_seconds", kind)), 0)
		if left := time.Until(end).Hours() / 24; left > days || left < days-0.1 {
			t.Errorf("%s: %.1f days are left, want %v", kind, left, days)
		}
	}
	notes := stateOf(t, n.Operator("edge"), "edge").Notes
	if len(notes) != 2 || !strings.Contains(notes[0], "vipeer keys renew") || !strings.Contains(notes[1], "tv.crt expires") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestStatusNamesBothFormatsOfAFileThatAReloadRefused(t *testing.T) {
	n := Start(t, Single)
	for file, text := range map[string]string{
		n.File: "version: 2\nnew_key: 1\n" + n.Text,
		filepath.Join(n.Fleet.StateDir(), "edge", "keys.format"): "vipeer-keys 2\n",
	} {
		before, _ := os.ReadFile(file)
		_ = os.WriteFile(file, []byte(text), 0o600)
		reload(t, n, operate.Failed)
		if notes := strings.Join(stateOf(t, n.Operator("edge"), "edge").Notes, ""); !strings.Contains(notes, "has format 2") || !strings.Contains(notes, "reads format 1; upgrade") {
			t.Errorf("%s: the notes are %q", file, notes)
		}
		_ = os.WriteFile(file, before, 0o600)
	}
}

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

func TestAGeneratedFleetServesFromEveryEdge(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testnet.Content(r.URL.Path).Serve(w, r, 1000)
	}))
	defer origin.Close()
	text, stderr, err := run("", "topo", "tree", "--origin", origin.URL)
	if err != nil {
		t.Fatal(stderr)
	}
	// Only the ports change, as other tests run beside this one.
	text = regexp.MustCompile(`'127\.0\.0\.1:\d+'`).ReplaceAllStringFunc(text, func(string) string { return ports.Reserve(t) })
	file := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := fleet.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	start(t, "", "serve", file)
	for _, n := range f.Nodes {
		siteAt(t, "", string(n.Admin)).awaitReady(t)
	}
	for _, n := range f.With(fleet.Edge) {
		siteAt(t, string(n.HTTP), "").players.Get("/film/1.m4s").Want(200, testnet.Content("/film/1.m4s").Bytes(0, 1000))
	}
}

func TestTopoWritesAFileThatChecksAndSaysWhatItGuessed(t *testing.T) {
	dir := t.TempDir()
	network := `graph [ node [ id 0 label "A" ] node [ id 1 label "B" ] node [ id 2 label "C" ] edge [ source 0 target 1 ] edge [ source 1 target 2 ] ]`
	if err := os.WriteFile(filepath.Join(dir, "net.gml"), []byte(network), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, err := run(dir, "topo", "net.gml", "--out", "fleet.yaml", "--json", "--total", "3GiB", "--transport", "tls")
	var result struct{ Fleet fleet.Fleet }
	if err != nil || json.Unmarshal([]byte(stdout), &result) != nil || !strings.Contains(stderr, "Guessed the role pop") {
		t.Fatalf("%v\n%s\n%s", err, stdout, stderr)
	}
	if b := result.Fleet.Node("b"); !b.Is(fleet.PoP) || b.Capacity() != 1<<30 || result.Fleet.Links[0].Transport != fleet.TLS {
		t.Errorf("%+v", result.Fleet)
	}
	if stdout, stderr, err := run(dir, "check", "fleet.yaml"); err != nil || !strings.Contains(stdout, "3 nodes, 2 links") {
		t.Errorf("%s%s", stdout, stderr)
	}
	if stdout, stderr, err := run(dir, "topo", "net.gml", "--pop", "d"); err == nil || stdout != "" || !strings.HasPrefix(stderr, "net.gml: --pop") {
		t.Errorf("%v, %q, %q", err, stdout, stderr)
	}
}

package e2e

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestInitWritesAFileThatChecksAndCheckNamesAFault(t *testing.T) {
	dir := t.TempDir()
	for _, command := range []string{"init", "check", "init"} {
		if _, stderr, err := run(dir, command, "net/fleet.yaml"); err != nil {
			t.Fatalf("%s: %s", command, stderr)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "net/state/local/node.key")); err != nil {
		t.Error(err)
	}
	text, _ := os.ReadFile(filepath.Join(dir, "net/fleet.yaml"))
	_ = os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte(strings.Replace(string(text), "256MiB", "256", 1)), 0o600)
	for _, command := range []string{"check", "serve", "init"} {
		if stdout, stderr, err := run(dir, command, "bad.yaml"); err == nil || stdout != "" || !regexp.MustCompile(`^bad.yaml:\d+: .*256MiB`).MatchString(stderr) {
			t.Errorf("%s: %v, %q, %q", command, err, stdout, stderr)
		}
	}
	var result struct{ Faults []struct{ Line int } }
	if stdout, _, _ := run(dir, "check", "--json", "bad.yaml"); json.Unmarshal([]byte(stdout), &result) != nil || len(result.Faults) != 1 {
		t.Errorf("--json printed %q", stdout)
	}
}

func TestOneNodeServesAnHTTPSOriginFromFlagsOrFromThePrintedFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE works only on Linux")
	}
	dir, a := t.TempDir(), freeAddresses(t, 2)
	var connections sync.Map
	origin := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, true)
		testnet.Content(r.URL.Path).Serve(w, r, 1000)
	}))
	defer origin.Close()
	t.Setenv("SSL_CERT_FILE", filepath.Join(dir, "origin.crt"))
	_ = os.WriteFile(filepath.Join(dir, "origin.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw}), 0o600)

	flags := []string{"serve", "--origin", origin.URL + "/media", "--listen", a[0], "--admin", a[1], "--ram", "8MiB", "--disk", "16MiB"}
	file, _, _ := run(dir, append(flags, "--print-config")...)
	_ = os.WriteFile(filepath.Join(dir, "one.yaml"), []byte(file), 0o600)
	for i, args := range [][]string{flags, {"serve", "one.yaml"}} {
		p, node := start(t, dir, append(args, "--log-format", "json")...), siteAt(t, a[0], a[1])
		node.awaitReady(t)
		for _, letter := range "abcdefgh" {
			path := "/" + strings.Repeat(string(letter), i+1)
			node.players.Get(path).Want(200, testnet.Content("/media"+path).Bytes(0, 1000))
			node.players.Get(path).WantStatus("hit")
		}
		if err := p.stop(); err != nil {
			t.Errorf("after SIGTERM: %v", err)
		}
		for line := range strings.Lines(p.stderr.String()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("a log line is no JSON: %s", line)
			}
		}
	}
	count := 0
	for range connections.Range {
		count++
	}
	if count > 6 {
		t.Errorf("16 fetches in a row took %d connections", count)
	}
}

func TestThreeProcessesActAsOneCache(t *testing.T) {
	origin := testnet.NewOrigin(t)
	_, edge := startChain(t, origin.URL)
	for i := range 10 {
		path := testnet.Object(i, 2_500_000)
		edge.players.Fetch(path)
		edge.players.Fetch(path).WantStatus("hit")
	}
	origin.WantRequests(t, "/", 10)
	if got := edge.metric(t, "vipeer_response_bytes_total", "cache"); got != 25_000_000 {
		t.Errorf("the edge counts %v bytes from its cache", got)
	}
}

type demo struct{ Console, Page, DASH, HLS string }

func startDemo(t *testing.T) (d demo) {
	p := start(t, t.TempDir(), "demo", "--json", "--listen", "127.0.0.1:0")
	testnet.Eventually(t, "the demo is up", func() bool { return json.Unmarshal([]byte(p.stdout.String()), &d) == nil })
	return d
}

func TestTheDemoServesItsClipThroughAnEdge(t *testing.T) {
	d, v := startDemo(t), testnet.NewViewer(t, "")
	base := regexp.MustCompile(`<BaseURL[^>]*>([^<]*)</BaseURL>`).FindSubmatch(v.Get(d.DASH).Want(200, nil).Bytes)
	playlist := string(regexp.MustCompile(`(?m)^http.*`).Find(v.Get(d.HLS).Want(200, nil).Bytes))
	if base == nil || !strings.HasPrefix(playlist, string(base[1])) {
		t.Fatalf("DASH points at %q and HLS at %q", base, playlist)
	}
	v.Get(playlist).Want(200, nil).WantStatus("nice; fwd=uri-miss")
	v.Get(playlist).WantStatus("nice; hit")
}

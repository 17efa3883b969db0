package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

var program string

func TestMain(m *testing.M) {
	if settings := os.Getenv(natsVariable); settings != "" {
		runNATS(settings)
	}
	dir, err := os.MkdirTemp("", "vipeer-e2e-")
	if err != nil {
		panic(err)
	}
	program = filepath.Join(dir, "vipeer")
	if out, err := exec.Command("go", "build", "-o", program, "../cmd/vipeer").CombinedOutput(); err != nil {
		panic(string(out))
	}
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// run runs the program in a folder, to its end.
func run(dir string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	c := exec.Command(program, args...)
	c.Dir, c.Stdout, c.Stderr = dir, &out, &errOut
	err = c.Run()
	return out.String(), errOut.String(), err
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type process struct {
	*exec.Cmd
	stdout, stderr syncBuffer
}

// start runs the program until the test ends.
func start(t testing.TB, dir string, args ...string) *process {
	t.Helper()
	return launch(t, dir, exec.Command(program, args...))
}

func launch(t testing.TB, dir string, command *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: command}
	p.Dir, p.Stdout, p.Stderr = dir, &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGCONT)
		_ = p.Process.Signal(syscall.SIGTERM)
		_ = p.Process.Signal(syscall.SIGINT) // A second signal ends the grace period.
		if _ = p.Wait(); t.Failed() {
			t.Logf("%s:\n%s", strings.Join(command.Args[1:], " "), &p.stderr)
		}
	})
	return p
}

func (p *process) stop() error {
	_ = p.Process.Signal(syscall.SIGTERM)
	return p.Wait()
}

func freeAddresses(t *testing.T, n int) (addresses []string) {
	t.Helper()
	for range n {
		addresses = append(addresses, ports.Reserve(t))
	}
	return addresses
}

// A site is a node's addresses, as viewers.
type site struct {
	players, admin *testnet.Viewer
	*process
}

func siteAt(t testing.TB, players, admin string) site {
	return site{testnet.NewViewer(t, "http://"+players), testnet.NewViewer(t, "http://"+admin), nil}
}

func (s site) awaitReady(t *testing.T) {
	t.Helper()
	testnet.Eventually(t, "the node is ready", func() bool { return s.admin.Get("/readyz").StatusCode == 200 })
}

// metric sums the series of a metric, or those that have a label value.
func (s site) metric(t *testing.T, name, label string) (sum float64) {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(s.admin.Get("/metrics").Bytes))
	if err != nil {
		t.Fatal(err)
	}
	for _, series := range families[name].GetMetric() {
		if label == "" || strings.Contains(fmt.Sprint(series.GetLabel()), `"`+label+`"`) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	return sum
}

// startChain runs a tracker and PoP, a core and an edge as three processes.
// Its service can have more keys.
func startChain(t *testing.T, origin string, keys ...string) (tracker, edge site) {
	t.Helper()
	dir, a := t.TempDir(), freeAddresses(t, 8)
	text := fmt.Sprintf(`
services: [{name: vod, origins: [%s], %s}]
nodes:
  - {name: pop, roles: [pop, tracker], http: %s, admin: %s, peer: %s}
  - {name: core, roles: [core], admin: %s, peer: %s, disk: 1GiB}
  - {name: edge, roles: [edge], http: %s, admin: %s, clients: [127.0.0.0/8], ram: 64MiB}
links: [{between: [pop, core]}, {between: [core, edge], transport: tls}]
`, origin, strings.Join(keys, ", "), a[0], a[1], a[2], a[3], a[4], a[5], a[6])
	if err := os.WriteFile(filepath.Join(dir, "fleet.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, stderr, err := run(dir, "init", "fleet.yaml"); err != nil {
		t.Fatal(stderr)
	}
	tracker, edge = siteAt(t, a[0], a[1]), siteAt(t, a[5], a[6])
	for _, name := range []string{"pop", "core", "edge"} {
		edge.process = start(t, dir, "serve", "fleet.yaml", "--node", name)
	}
	for _, s := range []site{tracker, siteAt(t, "", a[3]), edge} {
		s.awaitReady(t)
	}
	return tracker, edge
}

func readText(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

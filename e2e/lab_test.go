//go:build lab && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/netem/lab"
)

// smallFleet has addresses and an origin that the lab must not use.
const smallFleet = `
steering_interval: 1s
services: [{name: vod, path: /vod/, origins: [http://127.0.0.1:1/]}]
nodes:
  - {name: pop, roles: [pop, tracker], http: 127.0.0.1:2, peer: 127.0.0.1:3, disk: 2TB}
  - {name: east, roles: [edge], http: 127.0.0.1:4}
  - {name: far-west, roles: [edge], http: 127.0.0.1:5}
links:
  - {between: [pop, east], delay: 2ms, rate: 100Mbit, transport: tls}
  - {between: [pop, far-west], delay: 10ms, jitter: 1ms, loss: 2%, rate: 50Mbit, transport: tls}
`

// labFolder has a fleet.yaml, and an experiment.yaml on it.
func labFolder(t testing.TB, fleet, experiment string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"fleet.yaml": fleet, "experiment.yaml": "fleet: fleet.yaml\n" + experiment} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func runLab(t testing.TB, dir string, flags ...string) (r lab.Result) {
	t.Helper()
	stdout, stderr, err := run(dir, append([]string{"lab", "experiment.yaml", "--json"}, flags...)...)
	if err != nil || json.Unmarshal([]byte(stdout), &r) != nil {
		t.Fatalf("%v: %s%s", err, stderr, stdout)
	}
	return r
}

func linkOf(r lab.Result, a, b string) lab.LinkResult {
	return r.Links[slices.IndexFunc(r.Links, func(l lab.LinkResult) bool { return l.Between == [2]string{a, b} })]
}

func TestLabPlaysThroughALinkFailureInFrance(t *testing.T) {
	france, stderr, err := run("", "topo", "france", "--rate", "200Mbit")
	if err != nil {
		t.Fatal(stderr)
	}
	// Nice's viewer starts at 1.6 s, before any node has noticed that its link to the PoP is dead.
	dir := labFolder(t, france, "failures: [{at: 1.5s, link: [paris, nice]}]\nlab: {duration: 14s, viewers: 13}\nwarmup: 0.25")
	for network, flags := range map[string][]string{"namespaces": nil, "mininet": {"--mininet"}} {
		t.Run(network, func(t *testing.T) {
			r := runLab(t, dir, flags...)
			if r.Network != network || r.Failed+r.Retried > 0 || len(r.Players) != 13 || r.OriginBytes == 0 {
				t.Errorf("on %s, %d players had %d failed and %d repeated requests: %q", r.Network, len(r.Players), r.Failed, r.Retried, r.Notes)
			}
			for _, p := range r.Players {
				if p.Segments < 2 || p.Error != "" {
					t.Errorf("a viewer did not get to watch: %+v", p)
				}
			}
			cut, others := linkOf(r, "paris", "nice").Bytes, linkOf(r, "lyon", "nice").Bytes+linkOf(r, "nice", "montpellier").Bytes
			if cut != 0 || others < 100_000 {
				t.Errorf("after the failure, the cut link carried %d bytes and Nice's others %d", cut, others)
			}
			for _, l := range r.Links {
				if l.Measured.Delay < 0.9*l.Configured.Delay || l.Measured.Rate == 0 {
					t.Errorf("a link is not shaped: %+v", l)
				}
			}
		})
	}
}

func TestLabPlayersLeaveAKilledEdge(t *testing.T) {
	r := runLab(t, labFolder(t, smallFleet, "failures: [{at: 1s, for: 5s, node: east}]\nlab: {duration: 8s}"))
	if r.Failed > 0 || !slices.ContainsFunc(r.Players, func(p lab.PlayerResult) bool { return p.Edge == "east" && p.EdgeChanges > 0 }) {
		t.Errorf("%d requests failed, or nobody left east: %+v, %q", r.Failed, r.Players, r.Notes)
	}
	if lossy := linkOf(r, "pop", "far-west"); lossy.Measured.Loss == 0 {
		t.Errorf("a link lost none of its probes: %+v", lossy)
	}
}

func TestLabReplaysRequestsOverTheirOwnLink(t *testing.T) {
	dir := labFolder(t, smallFleet, "workload: {trace: trace.csv}\nstrategies: [lce]")
	if err := os.WriteFile(filepath.Join(dir, "trace.csv"), []byte("time,edge,object,bytes\n0,east,a,3000000\n1,east,a,3000000\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := runLab(t, dir)
	if r.Requests != 2 || r.Failed != 0 || r.RequestedBytes != 6_000_000 || r.OriginBytes != 3_000_000 {
		t.Errorf("got %+v", r)
	}
	if used, idle := linkOf(r, "pop", "east").Bytes, linkOf(r, "pop", "far-west").Bytes; used < 3_000_000 || idle > 100_000 {
		t.Errorf("the edge's link carried %d bytes, and the other %d", used, idle)
	}
}

func TestLabOpensMininetsPromptOnTheRunningFleet(t *testing.T) {
	c := exec.Command(program, "lab", "fleet.yaml", "--prompt")
	c.Dir, c.Stdin = labFolder(t, smallFleet, ""), strings.NewReader("links\nfar-west /run/vipeer status --fleet /run/fleet.yaml\nexit\n")
	out, err := c.CombinedOutput()
	for _, want := range []string{"mininet>", "pop-eth1<->far-west-eth0 (OK OK)", "pop,tracker"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%v, and no %q in:\n%s", err, want, out)
		}
	}
}

// marked returns the command lines of the processes that have a variable in their environment.
func marked(variable string) (commands []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, p := range processes {
		if environment, _ := os.ReadFile(p + "/environ"); slices.Contains(strings.Split(string(environment), "\x00"), variable) {
			command, _ := os.ReadFile(p + "/cmdline")
			commands = append(commands, strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	return commands
}

func TestLabLeavesNothingBehind(t *testing.T) {
	for _, ending := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		for _, mininet := range []bool{false, true} {
			t.Run(fmt.Sprint(ending, " mininet=", mininet), func(t *testing.T) {
				dir := labFolder(t, smallFleet, "")
				traces := func() string {
					files, _ := filepath.Glob(dir + "/*")
					links, _ := filepath.Glob("/sys/class/net/*-eth*")
					ours, _ := filepath.Glob("/run/fleet.yaml")
					return fmt.Sprint(files, links, ours)
				}
				before, mark := traces(), "TMPDIR="+dir
				c := exec.Command(program, "lab", "fleet.yaml", fmt.Sprint("--mininet=", mininet))
				c.Env, c.SysProcAttr = append(os.Environ(), mark), &syscall.SysProcAttr{Setpgid: true}
				p := launch(t, dir, c)
				testnet.Eventually(t, "the nodes run", func() bool { return strings.Contains(fmt.Sprint(marked(mark)), "--node far-west") })
				if err := syscall.Kill(-p.Process.Pid, ending); err != nil { // The whole group, as a terminal does.
					t.Fatal(err)
				}
				if p.Wait() == nil || ending == syscall.SIGINT && (len(marked(mark)) > 0 || p.stderr.String() != "the lab was interrupted\n") {
					t.Errorf("the lab said %q, and left %q", &p.stderr, marked(mark))
				}
				testnet.Eventually(t, "no process is left", func() bool { return len(marked(mark)) == 0 })
				if after := traces(); after != before {
					t.Errorf("there were %s, and now there are %s", before, after)
				}
			})
		}
	}
}

// BenchmarkLongLink times one cold download over a link of 100 Mbit/s and 40 ms round trip.
func BenchmarkLongLink(b *testing.B) {
	for _, transport := range []string{"quic", "tls"} {
		for _, loss := range []string{"0%", "1%"} {
			for _, size := range []string{"5MB", "50MB"} {
				b.Run(transport+"/loss="+loss+"/"+size, func(b *testing.B) {
					dir := labFolder(b, fmt.Sprintf(`
services: [{name: vod, origins: [http://127.0.0.1:1/]}]
nodes: [{name: pop, roles: [pop], peer: 127.0.0.1:2}, {name: edge, roles: [edge], http: 127.0.0.1:3}]
links: [{between: [pop, edge], rate: 100Mbit, delay: 20ms, loss: %s, transport: %s}]`, loss, transport),
						"workload: {kind: zipf, requests: 1, objects: 1, size: "+size+"}\nlab: {duration: 5m}")
					var rates []float64
					for b.Loop() {
						r := runLab(b, dir)
						if rates = append(rates, r.DownloadRate/1e6); len(r.Notes) > 0 {
							b.Log(r.Notes)
						}
					}
					slices.Sort(rates)
					b.ReportMetric(rates[len(rates)/2], "Mbit/s")
				})
			}
		}
	}
}

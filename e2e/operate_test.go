package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestASingleNodeIsOperatedByItsStateFolder(t *testing.T) {
	origin, dir, a := testnet.NewOrigin(t), t.TempDir(), freeAddresses(t, 2)
	p, s := start(t, dir, "serve", "--origin", origin.URL, "--listen", a[0], "--admin", a[1], "--state", "here"), siteAt(t, a[0], a[1])
	s.awaitReady(t)
	says := func(want string, args ...string) {
		t.Helper()
		if stdout, stderr, _ := run(dir, append(args, "--state", "here")...); !strings.Contains(stdout+stderr, want) {
			t.Errorf("%v: got %q %q, want %q", args, stdout, stderr, want)
		}
	}
	path := testnet.Object("a", 3<<20)
	says("Stored 1 of 1 object, 3.0 MiB", "prefetch", path)
	s.players.Fetch(path).WantStatus("hit")
	says("3 of 3 chunks", "explain", path)
	_ = os.WriteFile(filepath.Join(dir, "list"), []byte("\xef\xbb\xbf# Old films\r\n\r\n \""+path+"\" \r\n/other*\r\n"), 0o600)
	says("Purged 2 paths", "purge", "--from", "list")
	says("No node holds it", "explain", path)
	says("is drained", "drain")
	s.admin.Get("/readyz").Want(503, nil)
	says("drained", "status")
	says("back in service", "drain", "--undo")
	says("vipeer  done", "reload")
	_ = os.WriteFile(filepath.Join(dir, "token"), []byte("guess"), 0o600)
	says("not the admin token", "purge", "--token-file", "token", path)
	_ = p.stop()
	says("no node answers", "status")
}

func TestSIGHUPReloadsTheFleetFile(t *testing.T) {
	origin := testnet.NewOrigin(t)
	d := deploy(t, testnet.Single, origin.URL)
	d.startAll()
	p, path := d.processes["edge"], testnet.Object("a", 10)
	for i, text := range []string{"nodes: [", strings.Replace(d.text, "name: vod,", "name: vod, path: /vod/,", 1)} {
		d.viewer("edge").Fetch(path)
		d.give("edge", text)
		_ = p.Process.Signal(syscall.SIGHUP)
		testnet.Eventually(t, "it says so", func() bool { return strings.Contains(p.stderr.String(), []string{"fleet.yaml:1", "msg=reloaded"}[i]) })
	}
	d.viewer("edge").Get("/vod"+path).Want(200, testnet.Body(path)).WantStatus("hit")
}

// BenchmarkPurge times the command, from its start until 20 processes, which hold
// 100,000 objects between them, have all confirmed.
func BenchmarkPurge(b *testing.B) {
	const objects, edges = 100_000, 19
	layout, links := "SERVICES\ncontrol: ANY\nnodes:\n  - {name: pop, roles: [pop, planner], peer: ANY, admin: ANY, disk: 1GiB}\n", "links:\n"
	for i := range edges {
		layout += fmt.Sprintf("  - {name: e%d, roles: [edge], http: ANY, admin: ANY, disk: 1GiB}\n", i)
		links += fmt.Sprintf("  - {between: [pop, e%d], transport: tls}\n", i)
	}
	origin := testnet.NewOrigin(b)
	d := deploy(b, layout+links, origin.URL)
	d.startAll()
	var list strings.Builder
	for i := range objects {
		fmt.Fprintln(&list, testnet.Object(i, 100))
	}
	d.must(os.WriteFile(filepath.Join(d.dir, "list"), []byte(list.String()), 0o600))
	fetch := func(every int) {
		var viewers sync.WaitGroup
		for edge := range edges {
			viewers.Go(func() {
				for i, v := edge, d.viewer(fmt.Sprint("e", edge)); i < objects; i += edges * every {
					v.Fetch(testnet.Object(i, 100)).WantStatus("fwd=uri-miss")
				}
			})
		}
		viewers.Wait()
	}
	for name, args := range map[string][]string{"prefix": {"/objects/*"}, "list": {"--from", "list"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				fetch(1)
				time.Sleep(3 * time.Second) // For the writes.
				b.StartTimer()
				d.purge(args)
				b.StopTimer()
				fetch(100)
				d.purge([]string{"/*"})
				b.StartTimer()
			}
		})
	}
}

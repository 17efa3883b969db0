package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// keys runs `vipeer keys`, and returns the holders that are not current.
func (d *deployment) keys(args ...string) (lacking []string) {
	d.t.Helper()
	var status struct {
		Holders []struct{ Name, State string }
	}
	d.must(d.operate(&status, append([]string{"keys"}, args...)...))
	for _, h := range status.Holders {
		if h.State != "current" {
			lacking = append(lacking, h.Name)
		}
	}
	return lacking
}

// update gives nodes their newest keys one by one, as an operator would. NATS servers
// run in the authority's own folder, and need only the signal.
func (d *deployment) update(names ...string) {
	d.t.Helper()
	for _, name := range names {
		d.copyKeys(name)
		d.hangUp(name)
	}
}

func (d *deployment) copyKeys(name string) {
	d.t.Helper()
	files, _ := filepath.Glob(filepath.Join(d.StateDir(), name, "*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		d.must(err)
		d.must(os.WriteFile(filepath.Join(d.dir, name, "state", name, filepath.Base(file)), text, 0o600))
	}
}

// hangUp has a process reload, and waits until it has.
func (d *deployment) hangUp(name string) {
	d.t.Helper()
	d.signalReload(name, map[bool]string{true: "msg=reloaded", false: "Reloaded server configuration"}[d.Node(name) != nil])
}

// signalReload sends SIGHUP, and waits until the process logs a text.
func (d *deployment) signalReload(name, done string) {
	d.t.Helper()
	p := d.processes[name]
	before := strings.Count(p.stderr.String(), done)
	d.must(p.Process.Signal(syscall.SIGHUP))
	testnet.Eventually(d.t, name+" logs "+done, func() bool { return strings.Count(p.stderr.String(), done) > before })
}

func (d *deployment) awaitCurrent() {
	d.t.Helper()
	testnet.Eventually(d.t, "all have their newest keys", func() bool { return len(d.keys("status")) == 0 })
}

func (d *deployment) wantRefusal(reason string, args ...string) {
	d.t.Helper()
	if err := d.operate(new(any), args...); err == nil || !strings.Contains(err.Error(), reason) {
		d.t.Fatalf("%v: want a refusal with %q, got %v", args, reason, err)
	}
}

const pair = `SERVICES
control: ANY
nodes:
  - {name: pop, roles: [pop, tracker, planner], http: ANY, peer: ANY, admin: ANY, ram: 64MiB}
  - {name: edge, roles: [edge], http: ANY, admin: ANY, ram: 64MiB, clients: [127.0.0.0/8]}
links: [{between: [pop, edge]}]`

func TestKeysRotateNodeByNodeAndNoStepCutsTheFleetInTwo(t *testing.T) {
	d := deploy(t, pair, testnet.NewOrigin(t).URL)
	d.startAll()
	if stdout, _, err := run(d.dir, "init", "fleet.yaml"); err != nil || strings.Contains(stdout, "new keys") {
		t.Fatalf("init, after the folders were moved: %v\n%s", err, stdout)
	}
	d.wantRefusal("runs the control plane", "keys", "revoke", "pop")
	d.wantRefusal("no rotation", "keys", "finish")
	oldToken := readText(t, identity.TokenPath(d.StateDir()))

	d.keys("rotate")
	d.wantRefusal("under way", "keys", "rotate")
	d.update("edge")
	d.wantRefusal("could cut off pop", "keys", "finish")
	d.kill("edge") // Its new keys must open a new link, and NATS, at a node that has only the old.
	d.start("edge")
	d.awaitWell()
	d.update("pop")
	d.awaitCurrent()
	d.keys("finish")
	d.update("pop")
	d.must(d.operate(new(any), "drain", "edge", "--undo"))
	d.update("edge")
	d.awaitCurrent()
	d.viewer("edge").Fetch(testnet.Object("a", 10))
	d.must(os.WriteFile(filepath.Join(d.dir, "old"), []byte(oldToken), 0o600))
	d.wantRefusal("not the admin token", "reload", "--token-file", "old")

	version, _, _ := run(d.dir, "--version")
	testnet.Eventually(t, "status shows each node's version and file", func() bool {
		status, _, _ := run(d.dir, "status", "--fleet", "fleet.yaml")
		return strings.Count(status, strings.TrimSuffix(strings.Fields(version)[1], ",")+"  "+d.Sum()) == 2
	})
}

func TestAnOutsideClusterShutsOutARevokedNodeAndFollowsARotation(t *testing.T) {
	layout := strings.Replace(pair, "control: ANY", "control: [nats://ANY]", 1)
	servers := []string{"nats1"}
	if os.Getenv("VIPEER_HEAVY") != "" { // Elections take seconds.
		layout, servers = strings.Replace(layout, "[nats://ANY]", "[nats://ANY, nats://ANY, nats://ANY]", 1), []string{"nats1", "nats2", "nats3"}
	}
	d := deploy(t, layout, testnet.NewOrigin(t).URL)
	d.startAll()
	stolen, err := identity.Load(filepath.Join(d.dir, "edge", "state"), "edge")
	d.must(err)
	intrude := func() (*nats.Conn, error) {
		return nats.Connect(d.Control[0], nats.Secure(stolen.Dialling(identity.Cluster)), nats.NoReconnect(), nats.Timeout(testnet.Patience))
	}
	conn, err := intrude()
	d.must(err)
	defer conn.Close()

	d.wantRefusal("no way leads to a PoP from edge", "keys", "revoke", "pop")
	began := time.Now()
	d.keys("revoke", "edge")
	d.update(servers...)
	testnet.Eventually(t, "NATS has closed its connection", conn.IsClosed)
	pop := siteAt(t, "", string(d.Node("pop").Admin))
	testnet.Eventually(t, "its link is down", func() bool { return pop.metric(t, "vipeer_face_up", "") == 0 })
	t.Logf("cut off after %v", time.Since(began))

	d.keys("renew", "edge")
	d.update(append(servers, "edge")...)
	if again, err := intrude(); err == nil {
		again.Close()
		t.Error("the name's new keys have let the old ones in again")
	}
	d.awaitWell()

	d.keys("rotate", "authority")
	d.update("edge", "pop")
	d.wantRefusal("could cut off", "keys", "finish")
	for _, name := range servers {
		if d.update(name); len(servers) > 1 { // Its routes must come up anew, with keys of either age.
			d.kill(name)
			d.start(name)
			testnet.Eventually(t, "it has a route", func() bool { return strings.Contains(d.processes[name].stderr.String(), "Route connection created") })
			d.awaitWell()
			d.purge([]string{"/a"})
		}
	}
	d.awaitCurrent()
	d.keys("finish")
	d.update(slices.Concat([]string{"pop"}, servers, []string{"edge"})...)
	d.awaitCurrent()
	d.awaitWell()
}

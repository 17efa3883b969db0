package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// With natsVariable set to a settings file, the test program is a NATS server.
const natsVariable = "VIPEER_TEST_NATS"

func runNATS(settings string) {
	options, err := server.ProcessConfigFile(settings)
	if err != nil {
		panic(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	os.Exit(0)
}

// A deployment is a fleet of processes, each of which has only its own files.
type deployment struct {
	*fleet.Fleet
	t         testing.TB
	dir, text string
	flags     []string // For serve.
	processes map[string]*process
}

func deploy(t testing.TB, layout, origin string) *deployment {
	t.Helper()
	d := &deployment{t: t, dir: t.TempDir(), text: testnet.Expand(t, layout, origin), processes: map[string]*process{}}
	d.must(os.WriteFile(filepath.Join(d.dir, "fleet.yaml"), []byte(d.text), 0o600))
	if _, stderr, err := run(d.dir, "init", "fleet.yaml"); err != nil {
		t.Fatal(stderr)
	}
	var err error
	d.Fleet, err = fleet.Load(filepath.Join(d.dir, "fleet.yaml"))
	d.must(err)
	for _, name := range d.Names() {
		d.must(os.MkdirAll(filepath.Join(d.dir, name, "state"), 0o700))
		d.must(os.Rename(filepath.Join(d.StateDir(), name), filepath.Join(d.dir, name, "state", name)))
		d.give(name, d.text)
	}
	return d
}

func (d *deployment) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// give writes a node's copy of the fleet file.
func (d *deployment) give(name, text string) {
	d.must(os.WriteFile(filepath.Join(d.dir, name, "fleet.yaml"), []byte(text), 0o600))
}

// start runs nodes, and the servers nats1, nats2 and so on of a cluster.
func (d *deployment) start(names ...string) {
	for _, name := range names {
		if d.Node(name) != nil {
			d.processes[name] = start(d.t, filepath.Join(d.dir, name), append([]string{"serve", "fleet.yaml", "--node", name}, d.flags...)...)
			continue
		}
		self, _ := os.Executable()
		command := exec.Command(self)
		command.Env = append(os.Environ(), natsVariable+"="+name+".conf")
		d.processes[name] = launch(d.t, filepath.Join(d.StateDir(), identity.Cluster), command)
	}
}

func (d *deployment) startAll() {
	for i := range d.Control {
		if d.ControlHost() == nil {
			d.start("nats" + strconv.Itoa(i+1))
		}
	}
	d.start(d.Names()...)
	d.awaitWell()
}

func (d *deployment) kill(name string) {
	_ = d.processes[name].Process.Kill()
	_ = d.processes[name].Wait()
}

// operate runs a command on the fleet, and reads its result.
func (d *deployment) operate(result any, args ...string) error {
	stdout, stderr, err := run(d.dir, append(args, "--fleet", "fleet.yaml", "--json")...)
	if err != nil {
		return fmt.Errorf("%w: %s", err, stderr)
	}
	return json.Unmarshal([]byte(stdout), result)
}

func (d *deployment) awaitWell() {
	d.t.Helper()
	testnet.Eventually(d.t, "all nodes are well", func() bool {
		var status operate.Status
		return d.operate(&status, "status") == nil && !slices.ContainsFunc(status.Nodes, func(n operate.NodeStatus) bool {
			return n.Report == nil || n.State != "up" || len(n.LinksDown) > 0 || !n.CaughtUp
		})
	})
}

// purge fails the test unless a purge is in force on all nodes but some.
func (d *deployment) purge(args []string, pending ...string) {
	d.t.Helper()
	var result operate.PurgeResult
	d.must(d.operate(&result, append([]string{"purge"}, args...)...))
	for _, o := range result.Nodes {
		if (o.State == operate.Done) == slices.Contains(pending, o.Node) {
			d.t.Errorf("the purge is %s on %s", o.State, o.Node)
		}
	}
}

func (d *deployment) viewer(name string) *testnet.Viewer {
	return testnet.NewViewer(d.t, d.Node(name).PlayerURL(false))
}

package testnet

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner"
)

// Layouts are fleet files in which ORIGIN is the origin's URL, ANY a free address
// and SERVICES the usual service.
const (
	// Single is one node that does everything.
	Single = `SERVICES
nodes: [{name: edge, roles: [edge, pop, tracker], http: ANY, admin: ANY, ram: 64MiB}]`

	// Tree is two edges under a core under a PoP, with both transports.
	Tree = `SERVICES
nodes:
  - {name: pop, roles: [pop, tracker], http: ANY, peer: ANY, admin: ANY, ram: 64MiB}
  - {name: core, roles: [core], peer: ANY, ram: 64MiB}
  - {name: edge, roles: [edge], http: ANY, peer: ANY, admin: ANY, ram: 64MiB, clients: [127.0.0.0/8]}
  - {name: edge2, roles: [edge], http: ANY, peer: ANY, ram: 64MiB, clients: [10.2.0.0/16]}
links:
  - {between: [pop, core]}
  - {between: [core, edge], transport: tls}
  - {between: [core, edge2]}`

	// Operated has a control plane on a node of its own, two PoPs and two trackers,
	// and two ways to each edge.
	Operated = `SERVICES
control: ANY
nodes:
  - {name: control, roles: [planner], admin: ANY}
  - {name: pop, roles: [pop, tracker], http: ANY, peer: ANY, admin: ANY, ram: 32MiB}
  - {name: pop2, roles: [pop, tracker], http: ANY, peer: ANY, admin: ANY, ram: 32MiB}
  - {name: core, roles: [core], peer: ANY, admin: ANY, ram: 32MiB}
  - {name: core2, roles: [core], peer: ANY, admin: ANY, ram: 32MiB}
  - {name: edge, roles: [edge], http: ANY, admin: ANY, ram: 64MiB, disk: 64MiB, clients: [127.0.0.0/8]}
  - {name: edge2, roles: [edge], http: ANY, admin: ANY, ram: 32MiB, clients: [10.2.0.0/16]}
  - {name: edge3, roles: [edge], http: ANY, admin: ANY, ram: 32MiB, clients: [10.3.0.0/16]}
links:
  - {between: [pop, core]}
  - {between: [pop2, core], transport: tls}
  - {between: [core, edge]}
  - {between: [core, edge2], transport: tls}
  - {between: [core, edge3]}
  - {between: [pop, core2], cost: 2, transport: tls}
  - {between: [pop2, core2], cost: 2}
  - {between: [core2, edge], cost: 2, transport: tls}
  - {between: [core2, edge2], cost: 2}
  - {between: [core2, edge3], cost: 3}`
)

// Patience is how long a test waits for what should happen at once.
const Patience = 20 * time.Second

// A Network is a running fleet and its origin.
type Network struct {
	Fleet      *fleet.Fleet
	File, Text string // Of the fleet.
	Origin     *Origin
	t          testing.TB
	nodes      node.Group
}

// Everywhere runs a test on one node, and again through edge, core and PoP.
func Everywhere(t *testing.T, test func(*testing.T, *Network)) {
	t.Helper()
	EverywhereWith(t, "", test)
}

// WithService returns a layout whose service has more keys.
func WithService(layout, keys string) string {
	return strings.Replace(layout, "SERVICES", "services: [{name: vod, origins: [ORIGIN], "+keys+"}]", 1)
}

// EverywhereWith is Everywhere for a service that has more keys.
func EverywhereWith(t *testing.T, keys string, test func(*testing.T, *Network)) {
	t.Helper()
	t.Run("single", func(t *testing.T) { test(t, Start(t, WithService(Single, keys))) })
	t.Run("tree", func(t *testing.T) { test(t, Start(t, WithService(Tree, keys))) })
}

// Expand returns the fleet file that a layout stands for.
func Expand(t testing.TB, layout, origin string) string {
	t.Helper()
	text := strings.NewReplacer("SERVICES", "services: [{name: vod, origins: ["+origin+"]}]", "ORIGIN", origin).Replace(layout)
	for strings.Contains(text, "ANY") {
		text = strings.Replace(text, "ANY", ports.Reserve(t), 1)
	}
	return text
}

// Prepare reads a layout and makes its keys, but starts no node.
func Prepare(t testing.TB, layout string) *Network {
	t.Helper()
	n := &Network{t: t, Origin: NewOrigin(t)}
	n.File = filepath.Join(t.TempDir(), "fleet.yaml")
	n.Write(layout)
	t.Cleanup(func() { n.nodes.Close() })
	return n
}

// Write replaces the fleet file, and makes the keys of new nodes.
func (n *Network) Write(layout string) {
	n.t.Helper()
	n.Text = Expand(n.t, layout, n.Origin.URL)
	err := os.WriteFile(n.File, []byte(n.Text), 0o600)
	if err == nil {
		n.Fleet, err = fleet.Load(n.File)
	}
	if err == nil {
		_, err = identity.Issue(n.Fleet.StateDir(), n.Fleet.Names())
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

// Operator returns a client, with the token, of the first of some nodes that answers.
func (n *Network) Operator(names ...string) *operate.Client {
	n.t.Helper()
	var addresses []string
	for _, name := range names {
		addresses = append(addresses, string(n.Fleet.Node(name).Admin))
	}
	token, _ := os.ReadFile(identity.TokenPath(n.Fleet.StateDir()))
	client, err := operate.Dial(n.t.Context(), addresses, identity.Trusting(n.Fleet.StateDir(), nil))
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(client.Close)
	client.Token = strings.TrimSpace(string(token))
	return client
}

// Start runs all the nodes of a layout, and waits for their links.
func Start(t testing.TB, layout string) *Network {
	t.Helper()
	n := Prepare(t, layout)
	n.Run(n.Fleet.Names()...)
	n.AwaitLinks()
	return n
}

// Run starts nodes. One that ran before gets its old addresses.
func (n *Network) Run(names ...string) {
	n.t.Helper()
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	group, err := node.Start(n.Fleet, names, node.Options{
		Log:       slog.New(slog.NewTextHandler(n.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Analytics: planner.NewAnalytics,
		Load:      func() (*fleet.Fleet, error) { return fleet.Load(n.File) },
	})
	if err != nil {
		n.t.Fatal(err)
	}
	n.nodes = append(n.nodes, group...)
}

// AwaitLinks waits until every running node knows all links to work.
func (n *Network) AwaitLinks() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if err := n.nodes.AwaitLinks(ctx); err != nil {
		n.t.Fatal("the links did not come up")
	}
}

// Node returns a running node.
func (n *Network) Node(name string) *node.Node {
	return n.nodes[slices.IndexFunc(n.nodes, func(n *node.Node) bool { return n.Name == name })]
}

// Remove hands over a running node, for the test to stop.
func (n *Network) Remove(name string) node.Group {
	removed := n.Node(name)
	n.nodes = slices.DeleteFunc(slices.Clone(n.nodes), func(n *node.Node) bool { return n == removed })
	return node.Group{removed}
}

// Metric returns the sum of a node's series that have a name and the label values.
func (n *Network) Metric(name, metric string, labels ...string) (sum float64) {
	families, err := n.Node(name).Metrics.Gather()
	if err != nil {
		n.t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			matched := 0
			for _, label := range series.GetLabel() {
				if slices.Contains(labels, label.GetValue()) {
					matched++
				}
			}
			if family.GetName() == metric && matched == len(labels) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

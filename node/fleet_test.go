package node_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node"
)

const pair = `SERVICES
nodes:
  - {name: pop, roles: [pop], peer: ANY, ram: 16MiB}
  - {name: edge, roles: [edge], http: ANY, peer: ANY, admin: ANY, ram: 16MiB}
links: [{between: [pop, edge], transport: TRANSPORT}]`

func overBoth(t *testing.T, test func(t *testing.T, layout string)) {
	for _, transport := range []string{"quic", "tls"} {
		t.Run(transport, func(t *testing.T) { test(t, strings.Replace(pair, "TRANSPORT", transport, 1)) })
	}
}

func TestOneSideDiallingIsEnough(t *testing.T) {
	overBoth(t, func(t *testing.T, layout string) {
		for _, hidden := range []string{"pop", "edge"} {
			n := Prepare(t, layout)
			n.Fleet.Node(hidden).Peer = ""
			n.Run("pop", "edge")
			n.AwaitLinks()
			for i := range 8 { // Homes lie at both ends.
				n.Viewer("edge").Fetch(Object(i, MiB+1))
			}
		}
	})
}

func TestANodeIsDialledAtTheNameItAdvertises(t *testing.T) {
	overBoth(t, func(t *testing.T, layout string) {
		n := Prepare(t, layout)
		n.Fleet.Node("edge").Peer = ""
		n.Run("pop")
		n.Write(n.Text) // The edge gets a copy of its own.
		n.Fleet.Node("edge").Peer = ""
		pop := n.Fleet.Node("pop")
		_, port, _ := net.SplitHostPort(string(pop.Peer))
		pop.Peer, pop.Advertise = "127.0.0.1:1", fleet.Address("localhost:"+port)
		n.Run("edge")
		n.AwaitLinks()
		n.Viewer("edge").Fetch(Object("a", 10))
	})
}

func TestLinksComeBackAndReadinessFollowsThem(t *testing.T) {
	t.Parallel()
	overBoth(t, func(t *testing.T, layout string) {
		n := Start(t, layout)
		v, admin := n.Viewer("edge"), NewViewer(t, "http://"+string(n.Node("edge").Admin))
		v.Fetch(Object("kept", 10))
		admin.Get("/readyz").Want(200, nil)

		n.Remove("pop").Close()
		Eventually(t, "the edge is not ready", func() bool { return admin.Get("/readyz").StatusCode == 503 })
		admin.Get("/healthz").Want(200, nil)
		v.Fetch(Object("kept", 10))
		v.Get(Object("new", 10)).Want(503, nil).WantStatus("no-route")

		n.Run("pop")
		Eventually(t, "the edge is ready", func() bool { return admin.Get("/readyz").StatusCode == 200 })
		n.AwaitLinks()
		v.Fetch(Object("new", 10))
		if metrics := string(admin.Get("/metrics").Bytes); !strings.Contains(metrics, `vipeer_face_up{neighbour="pop"} 1`) {
			t.Errorf("the metrics do not show the face:\n%s", metrics)
		}
	})
}

func TestANodeOfAnotherFleetIsRefused(t *testing.T) {
	t.Parallel()
	overBoth(t, func(t *testing.T, layout string) {
		n := Prepare(t, layout)
		other := t.TempDir()
		if _, err := identity.Issue(other, []string{"edge"}); err != nil {
			t.Fatal(err)
		}
		own := filepath.Join(n.Fleet.StateDir(), "edge")
		if err := os.RemoveAll(own); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(filepath.Join(other, "edge"), own); err != nil {
			t.Fatal(err)
		}
		n.Run("pop", "edge")
		for i := range 50 {
			n.Viewer("edge").Get(Object(i, 10)).Want(503, nil)
		}
		n.Origin.WantRequests(t, "/", 0)
	})
}

func TestADeadHomeIsBypassed(t *testing.T) {
	n := Start(t, Tree)
	n.Remove("edge2").Close()
	for i := range 40 {
		n.Viewer("edge").Fetch(Object(i, 1000))
	}
	n.Origin.WantRequests(t, "/", 40)
}

func TestAFullHomeSendsTheEdgeStraightToThePoP(t *testing.T) {
	n := Start(t, strings.ReplaceAll(Tree, "64MiB", "1MiB"))
	v := n.Viewer("edge2")
	for i := range 400 { // Fills the homes with what is worth more than one request.
		v.Fetch(Object(fmt.Sprint("popular", i/4, "x"), 100_000))
	}
	for i := range 100 {
		v.Fetch(Object(fmt.Sprint("rare", i, "x"), 100_000))
	}
	if n.Metric("edge", "vipeer_interest_returns_total", "declined") == 0 {
		t.Error("the home never declined")
	}
	n.Origin.WantRequests(t, "/objects/100000/rare", 100)
}

func TestNodesThatDisagreeAboutHomesNeverDeadlock(t *testing.T) {
	for name, links := range map[string]string{
		"tree": `[{between: [pop, core]}, {between: [core, a], transport: tls}, {between: [core, b]}, {between: [core, c]}]`,
		"ring": `[{between: [pop, core]}, {between: [core, a]}, {between: [a, b], transport: tls}, {between: [b, c]}, {between: [c, pop]}]`,
	} {
		t.Run(name, func(t *testing.T) {
			n := Prepare(t, `SERVICES
nodes:
  - {name: pop, roles: [pop], peer: ANY, ram: 1MiB}
  - {name: core, roles: [core], peer: ANY, ram: 1MiB}
  - {name: a, roles: [edge], http: ANY, peer: ANY, ram: 16MiB}
  - {name: b, roles: [edge], http: ANY, peer: ANY, ram: 16MiB}
  - {name: c, roles: [edge], http: ANY, peer: ANY, ram: 16MiB}
links: `+links)
			for _, name := range n.Fleet.Names() {
				n.Run(name) // Apart, so that each reads the file by itself.
			}
			n.AwaitLinks()
			agreed, sizes := n.Text, regexp.MustCompile(`16MiB`)
			viewers := []*Viewer{n.Viewer("a"), n.Viewer("b"), n.Viewer("c")}
			for round := range 6 {
				random := rand.New(rand.NewPCG(1, uint64(round)))
				for _, name := range n.Fleet.Names() {
					n.Write(sizes.ReplaceAllStringFunc(agreed, func(string) string { return fmt.Sprint(1<<random.IntN(10), "MiB") }))
					if _, err := (node.Group{n.Node(name)}).Reload(); err != nil {
						t.Fatal(err)
					}
				}
				together(96, func(i int) {
					for j := range 6 {
						size := []int64{2000, 40_000, MiB + 1}[j%5%3]
						viewers[i%3].Fetch(Object(fmt.Sprint(round, "-", j, "-", i/24), size))
					}
				})
			}
			for _, name := range n.Fleet.Names() {
				Eventually(t, name+" has nothing pending", func() bool { return n.Metric(name, "vipeer_pending_interests") == 0 })
			}
		})
	}
}

func TestShutdownLetsResponsesFinish(t *testing.T) {
	for _, stopped := range []string{"edge", "core", "pop"} {
		n := Start(t, Tree)
		body := Content("a").Bytes(0, 6*MiB)
		release := held(n, "/a", body, 10, true)
		r := n.Viewer("edge").Open("GET", "/a", nil).Take(10)
		group, done := n.Remove(stopped), make(chan struct{})
		go func() {
			group.Shutdown(context.Background())
			close(done)
		}()
		Eventually(t, "it is stopping", func() bool { return group[0].Ready() != nil })
		release()
		r.Finish().Want(200, body)
		<-done
	}
}

func TestShutdownBreaksOffWhatOutlastsItsGrace(t *testing.T) {
	n := Start(t, Single)
	held(n, "/a", make([]byte, 100), 10, false)
	r := n.Viewer("edge").Open("GET", "/a", nil).Take(10)
	n.Remove("edge").Close()
	if r.Finish().Err == nil {
		t.Error("the body seemed whole")
	}
}

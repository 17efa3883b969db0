package node_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/vipeer-cdn/vipeer/internal/demo/sample"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func stateOf(t *testing.T, c *operate.Client, name string) operate.NodeStatus {
	t.Helper()
	status, err := c.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return status.Nodes[slices.IndexFunc(status.Nodes, func(n operate.NodeStatus) bool { return n.Name == name })]
}

func drain(t *testing.T, c *operate.Client, request operate.DrainRequest) *operate.DrainResult {
	t.Helper()
	result, err := c.Drain(t.Context(), request, func(*operate.DrainResult) {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// sentTo returns the edge to which a tracker redirects a viewer on loopback.
func sentTo(n *Network, tracker string) string {
	location := n.Viewer(tracker).Get("/film/1.m4s").Header.Get("Location")
	for _, edge := range n.Fleet.Nodes {
		if edge.HTTP != "" && strings.HasPrefix(location, edge.PlayerURL(false)+"/") {
			return edge.Name
		}
	}
	return location
}

func TestOnlyTheFleetsCredentialsOpenTheControlPlaneAndTheAPI(t *testing.T) {
	n := Start(t, Operated)
	other := t.TempDir()
	_, _ = identity.Issue(other, []string{"edge"})
	own, _ := identity.Load(n.Fleet.StateDir(), "edge")
	foreign, _ := identity.Load(other, "edge")
	bare, borrowed := own.Dialling("control"), own.Dialling("control")
	bare.GetClientCertificate, borrowed.GetClientCertificate = nil, foreign.Dialling("control").GetClientCertificate
	for name, config := range map[string]*tls.Config{"own": own.Dialling("control"), "none": bare, "another fleet's": borrowed} {
		conn, err := nats.Connect(n.Fleet.Control[0], nats.Secure(config), nats.NoReconnect())
		if (err == nil) != (name == "own") {
			t.Errorf("with %s keys: %v", name, err)
		}
		conn.Close()
	}
	admin := NewViewer(t, "http://"+string(n.Fleet.Node("pop").Admin))
	for _, call := range []string{"purge", "drain", "prefetch", "reload"} {
		admin.Open("POST", operate.APIPath+call, strings.NewReader("{}")).Finish().Want(401, nil)
		admin.Open("POST", operate.APIPath+call, strings.NewReader("{}"), "Authorization", "Bearer ").Finish().Want(401, nil)
		admin.Get(operate.APIPath+call).Want(405, nil)
	}
	token, _ := os.ReadFile(identity.TokenPath(n.Fleet.StateDir()))
	bearer := "Bearer " + strings.TrimSpace(string(token))
	admin.Open("POST", operate.APIPath+"purge", strings.NewReader(`{"paths": ["/a"]}`), "Authorization", bearer).Finish().Want(200, nil)
	admin.Open("POST", operate.APIPath+"purge", strings.NewReader(`{"paths": ["/a"], "soft": true}`), "Authorization", bearer).Finish().Want(400, nil)
	if _, err := operate.Dial(t.Context(), []string{string(n.Fleet.Node("pop").Admin)}, identity.Trusting(other, nil)); err == nil {
		t.Error("another fleet's operator took this node for theirs")
	}
}

func TestStatusShowsWhoIsThereWithOrWithoutTheControlPlane(t *testing.T) {
	t.Parallel()
	n := Start(t, Operated)
	n.Viewer("edge").Fetch(Object("a", MiB))
	c := n.Operator("pop")
	Eventually(t, "the edge shows its work", func() bool {
		s := stateOf(t, c, "edge")
		return s.State == "up" && s.Capacity == 64*MiB && s.Stored >= MiB && s.Egress > 0 && len(s.Notes) == 0
	})
	n.Remove("edge3").Close()
	Eventually(t, "the loss shows", func() bool {
		return stateOf(t, c, "edge3").State == "down" && slices.Contains(stateOf(t, c, "core").Notes, "no link to edge3")
	})
	n.Remove("control").Close()
	Eventually(t, "links tell the rest", func() bool {
		return stateOf(t, c, "control").State == "unknown" && stateOf(t, c, "edge2").State == "up" && stateOf(t, c, "edge3").State == "down"
	})
}

func TestTrackersFollowDeathAndDrainsWhichOutliveRestarts(t *testing.T) {
	t.Parallel()
	n := Start(t, Operated)
	c := n.Operator("control")
	drain(t, c, operate.DrainRequest{Node: "edge"})
	if a, b := sentTo(n, "pop"), sentTo(n, "pop2"); a == "edge" || a != b {
		t.Errorf("the trackers send viewers to %s and %s", a, b)
	}
	n.Viewer("edge").Fetch(Object("still-served", 10))
	for _, name := range []string{"control", "edge", "pop"} {
		n.Remove(name).Close()
	}
	n.Run("edge", "pop")
	NewViewer(t, "http://"+string(n.Fleet.Node("edge").Admin)).Get("/readyz").Want(503, []byte("the node is drained\n"))
	n.Remove("edge").Close()
	n.Run("control")
	Eventually(t, "the PoP is back on the control plane", func() bool { return n.Metric("pop", "vipeer_control_up") == 1 })
	drain(t, n.Operator("pop"), operate.DrainRequest{Node: "edge", Undo: true})
	n.Run("edge")
	Eventually(t, "viewers come back", func() bool { return sentTo(n, "pop") == "edge" })
	n.Remove("edge").Close()
	Eventually(t, "they leave the dead edge", func() bool { return strings.HasPrefix(sentTo(n, "pop"), "edge") && sentTo(n, "pop") != "edge" })
}

func TestADrainedNodeFallsIdleWhileVideoFlows(t *testing.T) {
	n := Start(t, "steering_interval: 1s\n"+Operated)
	var stop atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i, v := 0, n.Viewer("edge"); !stop.Load(); i++ {
			v.Fetch(Object(i, 100))
		}
	}()
	for _, name := range []string{"core", "pop2"} {
		if !drain(t, n.Operator("control"), operate.DrainRequest{Node: name, Wait: true}).Idle {
			t.Errorf("%s is not idle", name)
		}
	}
	before := n.Metric("core", "vipeer_interests_total") + n.Metric("pop2", "vipeer_interests_total")
	stop.Store(true)
	<-done
	for i := range 50 {
		n.Viewer("edge2").Fetch(Object(fmt.Sprint("later", i), 100))
	}
	if after := n.Metric("core", "vipeer_interests_total") + n.Metric("pop2", "vipeer_interests_total"); after != before {
		t.Errorf("the drained nodes saw %v more Interests", after-before)
	}
	drain(t, n.Operator("control"), operate.DrainRequest{Node: "core2"})
	drain(t, n.Operator("control"), operate.DrainRequest{Node: "pop"})
	n.Viewer("edge").Fetch(Object("no-other-way", 100))
}

func TestAnOverloadedEdgeSpillsToTheNext(t *testing.T) {
	n := Start(t, strings.Replace(Operated, "disk: 64MiB", "bandwidth: 100kbit", 1))
	v := n.Viewer("edge")
	Eventually(t, "viewers go elsewhere", func() bool {
		v.Fetch(Object("a", 10_000))
		return sentTo(n, "pop") == "edge2"
	})
}

func TestHomesMoveOnlyAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	for grace, moved := range map[string]bool{"1h": false, "0s": true} {
		n := Start(t, "home_grace: "+grace+"\n"+Operated)
		c := n.Operator("pop")
		home := func(path, edge string) string {
			e, err := c.Explain(t.Context(), path, "", edge)
			if err != nil {
				t.Fatal(err)
			}
			return e.Home
		}
		var orphans []string
		for i := 0; len(orphans) < 12; i++ {
			if path := Object(i, 10); home(path, "edge") == "edge3" {
				orphans = append(orphans, path)
			}
		}
		n.Remove("edge3").Close()
		Eventually(t, "it is missed", func() bool { return home(orphans[0], "edge") != "edge3" && home(orphans[0], "edge2") != "edge3" })
		// Until they move, each edge stands in for the home by itself.
		if agreed := !slices.ContainsFunc(orphans, func(path string) bool { return home(path, "edge") != home(path, "edge2") }); agreed != moved {
			t.Errorf("with a grace of %s, the edges agree on new homes: %v", grace, agreed)
		}
	}
}

func TestExplainShowsTheEdgeThePathAndTheHolders(t *testing.T) {
	n := Start(t, Operated)
	for i := range 10 {
		path := Object(i, MiB+1)
		n.Viewer("edge2").Fetch(path)
		e, err := n.Operator("control").Explain(t.Context(), path, "10.2.3.4", "")
		if err != nil {
			t.Fatal(err)
		}
		var way, holders []string
		for _, leg := range e.Path {
			way = append(way, leg.Hops...)
		}
		for _, h := range e.Holders {
			holders = append(holders, h.Node)
		}
		// With room everywhere, the nodes that hold it are those that it came through.
		if e.Edge != "edge2" || e.Choice.Prefix != "10.2.0.0/16" || !slices.Contains(way, e.Home) ||
			!slices.Equal(slices.Compact(slices.Sorted(slices.Values(way))), slices.Sorted(slices.Values(holders))) {
			t.Errorf("%+v", e)
		}
	}
}

func TestAPrefetchedTitleCostsItsViewersNoTransit(t *testing.T) {
	for _, manifest := range []string{sample.DASH, sample.HLS} {
		n := Start(t, Operated)
		n.Origin.Handle("", sample.Handler("").ServeHTTP)
		result, err := n.Operator("pop").Prefetch(t.Context(), operate.PrefetchRequest{URL: manifest}, func(*operate.PrefetchResult) {})
		fetched := n.Origin.Requests("/")
		if err != nil || result.Stored != result.Objects || result.Objects < 3*7+1 || len(fetched) != result.Objects {
			t.Fatalf("%+v, %v, by %d requests", result, err, len(fetched))
		}
		for _, r := range fetched {
			n.Viewer("edge3").Get(r.URL.Path).Want(200, nil)
		}
		n.Origin.WantRequests(t, "/", len(fetched))
	}
}

func TestAPrefetchGetsIntoAFullNodeAndSaysWhatFailed(t *testing.T) {
	n := Start(t, strings.Replace(Single, "64MiB", "16MiB", 1))
	v, c := n.Viewer("edge"), n.Operator("edge")
	for i := range 20 * 5 {
		v.Fetch(Object(i/5, MiB))
	}
	prefetch := func(url string) (*operate.PrefetchResult, error) {
		return c.Prefetch(t.Context(), operate.PrefetchRequest{URL: url, Nodes: []string{"edge"}}, func(*operate.PrefetchResult) {})
	}
	wanted := Object("premiere", 5*MiB+1)
	if result, err := prefetch(wanted); err != nil || result.Stored != 1 || result.Bytes != 5*MiB+1 {
		t.Errorf("%+v, %v", result, err)
	}
	v.Fetch(wanted).WantStatus("hit")

	serveText(n, "/a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nlost.ts\n#EXTINF:2,\nhttp://elsewhere.test/b.ts\n#EXTINF:2,\nprivate.ts\n#EXT-X-ENDLIST\n")
	serveText(n, "/live.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n1.ts\n")
	n.Origin.Handle("/private.ts", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Cache-Control", "private") })
	if result, err := prefetch("/a.m3u8"); err != nil || result.Stored != 1 || result.Failed != 2 || result.Elsewhere != 1 || len(result.Faults) != 2 {
		t.Errorf("%+v, %v", result, err)
	}
	for url, want := range map[string]string{"/live.m3u8": "is live", "/absent.mpd": "404"} {
		if _, err := prefetch(url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAPrefetchCarriesTheTokenAsAPlayerWould(t *testing.T) {
	n := Start(t, WithService(Single, "carry_query: [tok]"))
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("tok") != "secret" {
			w.WriteHeader(403)
			return
		}
		sample.Handler("").ServeHTTP(w, r)
	})
	result, err := n.Operator("edge").Prefetch(t.Context(), operate.PrefetchRequest{URL: sample.HLS + "?tok=secret"}, func(*operate.PrefetchResult) {})
	if err != nil || result.Stored < 3*7 || result.Failed > 0 {
		t.Errorf("%+v, %v", result, err)
	}
}

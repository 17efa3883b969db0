package node_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func TestTheOverviewSumsTheTrafficOfAllNodes(t *testing.T) {
	const size = 100_000
	n := testnet.Start(t, testnet.Operated)
	for _, edge := range []string{"edge", "edge", "edge2", "edge3"} {
		n.Viewer(edge).Fetch(testnet.Object("a", size))
	}
	admin := testnet.NewViewer(t, "http://"+string(n.Fleet.Node("pop").Admin))
	var o operate.Overview
	var sum operate.Point
	testnet.Eventually(t, "all requests are counted", func() bool {
		o, sum = operate.Overview{}, operate.Point{}
		if err := json.Unmarshal(admin.Get("/api/v1/overview?seconds=3600").Want(200, nil).Bytes, &o); err != nil {
			t.Fatal(err)
		}
		for _, p := range o.Points {
			sum.Requests, sum.Served, sum.Transit = sum.Requests+p.Requests, sum.Served+p.Served, sum.Transit+p.Transit
		}
		return sum.Requests == 4 && sum.Served == 4*size && sum.Transit > 0
	})
	if sum.Transit != size || len(o.Links) != len(n.Fleet.Links) || len(o.Nodes) != len(n.Fleet.Nodes) {
		t.Errorf("%v bytes of transit, %d links and %d nodes", sum.Transit, len(o.Links), len(o.Nodes))
	}
}

func TestTheAPICannotBeReadUnderAStrangersHostName(t *testing.T) {
	n := testnet.Start(t, testnet.Single)
	admin := testnet.NewViewer(t, "http://"+string(n.Fleet.Node("edge").Admin))
	for host, status := range map[string]int{"localhost:9101": 200, "[::1]:9101": 200, "edge": 200, "edge.vipeer.svc": 200, "rebound.example:9101": 421} {
		admin.Get("/api/v1/status", "Host", host).Want(status, nil)
		admin.Get("/metrics", "Host", host).Want(200, nil)
	}
}

func TestTheOverviewClaimsNoSavingForAPoPThatHasForgotten(t *testing.T) {
	n := testnet.Start(t, testnet.Tree) // With no control plane, the edge hears nothing from the PoP.
	n.Viewer("edge").Fetch(testnet.Object("a", 1000))
	admin := testnet.NewViewer(t, "http://"+string(n.Fleet.Node("edge").Admin))
	testnet.Eventually(t, "the edge's miss counts as transit", func() bool {
		var o operate.Overview
		_ = json.Unmarshal(admin.Get("/api/v1/overview").Bytes, &o)
		return slices.ContainsFunc(o.Points, func(p operate.Point) bool { return p.Transit == 1000 })
	})
}

func TestExplainNamesTheOldTier(t *testing.T) {
	n := testnet.Start(t, testnet.WithService(testnet.Single, "cutover: {old: 'http://old.example.net/', share: 100%}"))
	e, err := n.Operator("edge").Explain(t.Context(), "/a.mpd", "198.51.100.7", "")
	if err != nil || e.OldTier == nil || e.OldTier.Old != "http://old.example.net/" {
		t.Errorf("%+v, %v", e, err)
	}
}

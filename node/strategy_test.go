package node_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestTenViewersAtTenEdgesCostTheOriginOneCopy(t *testing.T) {
	layout, links := "SERVICES\nnodes:\n  - {name: pop, roles: [pop], peer: ANY, ram: 8MiB}\n", "links:\n"
	for i := range 10 {
		layout += fmt.Sprintf("  - {name: e%d, roles: [edge], http: ANY, ram: 64MiB}\n", i)
		links += fmt.Sprintf("  - {between: [pop, e%d], transport: tls}\n", i)
	}
	n := Start(t, layout+links)
	// The title is more than the PoP can store, or hold in passing.
	const segments, size = 60, 700_000
	for edge := range 10 {
		for i, v := 0, n.Viewer(fmt.Sprint("e", edge)); i < segments; i++ {
			v.Fetch(Object(fmt.Sprintf("film/%d.m4s", i), size))
		}
	}
	n.Origin.WantRequests(t, "/", segments)
}

func TestEachStrategyLeavesItsOwnCopiesOnRealNodes(t *testing.T) {
	for strategy, want := range map[string][3]string{
		"lce": {"pop core edge", "pop core edge", "pop core edge"},
		"lcd": {"pop", "pop core", "pop core edge"},
		// A node is sure only if the field has told it of the room and the path below it.
		"probcache:window=1":                {"pop core edge", "pop core edge", "pop core edge"},
		"hash:routing=direct":               {"", "", ""},
		"hash:admission=lcd:routing=direct": {"pop", "pop core", "pop core edge"},
	} {
		n := Start(t, "strategy: "+strategy+"\n"+Tree)
		for i, want := range want {
			n.Viewer("edge").Fetch(Object("a", 10))
			var holders []string
			for _, name := range n.Fleet.Names() {
				if n.Metric(name, "vipeer_store_objects") > 0 {
					holders = append(holders, name)
				}
			}
			if got := strings.Join(holders, " "); got != want {
				t.Errorf("%s, after %d requests: %q, want %q", strategy, i+1, got, want)
			}
		}
	}
}

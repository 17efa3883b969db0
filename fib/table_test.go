package fib

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

func TestPathsAreAsCheapAsThoseOfFloydAndWarshall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const n = 7
		var topology Topology
		var direct [n][n]float64
		for a := range n {
			topology.Nodes = append(topology.Nodes, Node{Name: fmt.Sprint(a), Capacity: rapid.Int64Range(0, 5).Draw(t, "capacity")})
			for b := range a {
				direct[a][b] = math.Inf(1)
				if cost := rapid.IntRange(-4, 5).Draw(t, "cost"); cost > 0 {
					direct[a][b] = float64(cost)
					topology.Links = append(topology.Links, Link{fmt.Sprint(a), fmt.Sprint(b), float64(cost)})
				}
				direct[b][a] = direct[a][b]
			}
		}
		best := direct
		for via := range n {
			for i := range n * n {
				if topology.Nodes[via].Capacity > 0 {
					best[i/n][i%n] = min(best[i/n][i%n], best[i/n][via]+best[via][i%n])
				}
			}
		}
		paths := topology.Paths("0", func(Link) bool { return true })
		for to := range n {
			path, reached := paths[fmt.Sprint(to)]
			walked, at := 0.0, 0
			for _, hop := range path.Hops {
				walked, at = walked+direct[at][hop[0]-'0'], int(hop[0]-'0')
			}
			if reached == math.IsInf(best[0][to], 1) || reached && (path.Cost != best[0][to] || walked != path.Cost || at != to) {
				t.Fatalf("to %d: %+v, want the cost %v", to, path, best[0][to])
			}
		}
	})
}

var star = Topology{
	Nodes: []Node{{"pop", 1, true}, {"core", 1, false}, {"a", 2, false}, {"b", 4, false}, {"tracker", 0, false}},
	Links: []Link{{"pop", "core", 1}, {"core", "a", 1}, {"core", "b", 1}, {"tracker", "pop", 1}},
}

func TestHomesFollowCapacityAndOnlyADeadNodesMove(t *testing.T) {
	all, other, cut := New("a", star, nil, View{}), New("tracker", star, nil, View{}), New("core", star, nil, View{Cut: map[Link]bool{star.Links[2]: true}})
	fewer := New("a", star, nil, View{Gone: map[string]bool{"b": true}})
	const names = 40_000
	share := map[string]float64{}
	for i := range names {
		name := ccn.Name(fmt.Sprint("/vod/", i))
		home, _ := all.Home(all.Target(name))
		share[home] += 8.0 / names
		agreed, _ := other.Home(other.Target(name))
		moved, _ := fewer.Home(fewer.Target(name))
		behindCut, _ := cut.Home(cut.Target(name))
		if agreed != home || moved == "b" || home != "b" && (moved != home || behindCut != home) {
			t.Fatalf("%s: homes %s, %s, %s and %s", name, home, agreed, moved, behindCut)
		}
	}
	for _, n := range star.Nodes {
		if math.Abs(share[n.Name]-float64(n.Capacity)) > 0.1 {
			t.Errorf("%s has %.2f eighths of the homes, want %d", n.Name, share[n.Name], n.Capacity)
		}
	}
}

func TestLegsOnlyAdvanceAndTheLongestPrefixDecides(t *testing.T) {
	table := New("a", star, NewEntries(Entry{Prefix: "/vod/"}, Entry{Prefix: "/vod/film/", Holders: []string{"pop", "core"}}, Entry{Prefix: "/vod/film/extra/"},
		Entry{Prefix: "/vod/show/", Holders: []string{"core"}, Kinds: []uint64{ccn.Name("/vod/show/other").Kind()}}), View{})
	toPoP, toHome := Route{Leg: ccn.LegPoP, Hops: []string{"core", "pop"}}, Route{Leg: ccn.LegHome, Hops: []string{"core", "b"}, Detour: true}
	for prefix, want := range map[string][]Route{
		"/vod/films":       {toHome, toPoP},
		"/vod/a?/film/":    {toHome, toPoP},
		"/vod/film/":       {{Leg: ccn.LegHolder, Hops: []string{"core"}}, toHome, toPoP},
		"/vod/film/extra/": {toHome, toPoP},
		"/vod/show/":       {toHome, toPoP},
		"/other/":          nil,
	} {
		name := ccn.Name(prefix)
		for home, _ := table.Home(table.Target(name)); home != "b"; home, _ = table.Home(table.Target(name)) {
			name += "x"
		}
		var got []Route
		for route, ok := table.Next(table.Target(name), ccn.LegNone); ok; route, ok = table.Next(table.Target(name), route.Leg) {
			got = append(got, route)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

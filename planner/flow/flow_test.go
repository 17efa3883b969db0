package flow

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shortestPaths is min-cost max-flow by Bellman-Ford, on a copy of the network.
func shortestPaths(g *Network, source, sink int32) (amount, cost int64) {
	for edges := slices.Clone(g.edges); ; amount++ {
		distance, via := map[int32]int64{source: 0}, map[int32]int{}
		for range g.out {
			for i, e := range edges {
				d, reached := distance[edges[i^1].to]
				if old, seen := distance[e.to]; reached && e.room > 0 && (!seen || d+e.cost < old) {
					distance[e.to], via[e.to] = d+e.cost, i
				}
			}
		}
		if _, reached := distance[sink]; !reached {
			return amount, cost
		}
		for v := sink; v != source; v = edges[via[v]^1].to {
			edges[via[v]].room--
			edges[via[v]^1].room++
		}
		cost += distance[sink]
	}
}

func TestPushRelabelAgreesWithShortestPaths(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := 2 + r.IntN(12)
		g := NewNetwork(n)
		for range r.IntN(6 * n) {
			from := r.IntN(n)
			g.AddArc(from, (from+1+r.IntN(n-1))%n, r.Int64N(6), r.Int64N(1+1<<(seed%20)))
		}
		wantAmount, wantCost := shortestPaths(g, 0, 1)
		if amount, cost, err := g.MinCostMaxFlow(t.Context(), 0, 1); err != nil || amount != wantAmount || cost != wantCost {
			t.Fatalf("seed %d: %d at %d (%v), want %d at %d", seed, amount, cost, err, wantAmount, wantCost)
		}
	}
}

func TestTransportAgreesWithPushRelabelWhateverTheGuess(t *testing.T) {
	var p Transport
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		var capacity, guess []float64
		for range 1 + r.IntN(8) {
			capacity, guess = append(capacity, []float64{0, math.Inf(1), 3, r.Float64() * 30}[r.IntN(4)]), append(guess, r.Float64()*20)
		}
		p.Reset(capacity)
		for range r.IntN(40) {
			var routes []Route
			for _, sink := range r.Perm(len(capacity))[r.IntN(len(capacity)):] {
				routes = append(routes, Route{int32(sink), float64(r.IntN(20))})
			}
			p.Supply(p.AddSource(routes, float64(r.IntN(30))), r.Float64()*5)
		}
		want, _ := p.PushRelabel(t.Context())
		for _, guess := range [][]float64{nil, guess} {
			if got, err := p.Solve(t.Context(), guess); err != nil || math.Abs(got.Cost-want) > 1e-5 {
				t.Fatalf("seed %d, guess %v: %v (%v), want %v", seed, guess, got.Cost, err, want)
			}
		}
	}
}

func TestPushRelabelFindsKnownOptima(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with DIMACS files under flow/")
	}
	for power, want := range map[int]int64{8: 142274536, 10: 369269289, 12: 783715427} {
		text, err := os.ReadFile(filepath.Join(data, "flow", fmt.Sprintf("netgen8-%d.min", power)))
		if err != nil {
			t.Fatal(err)
		}
		sink := 1<<power + 1
		g := NewNetwork(sink + 1)
		for line := range strings.Lines(string(text)) {
			var from, to int
			var low, amount, cost int64
			if n, _ := fmt.Sscanf(line, "a %d %d %d %d %d", &from, &to, &low, &amount, &cost); n == 5 {
				g.AddArc(from, to, amount, cost)
			} else if n, _ := fmt.Sscanf(line, "n %d %d", &to, &amount); n == 2 && amount > 0 {
				g.AddArc(0, to, amount, 0)
			} else if n == 2 {
				g.AddArc(to, sink, -amount, 0)
			}
		}
		if _, cost, err := g.MinCostMaxFlow(t.Context(), 0, sink); err != nil || cost != want {
			t.Errorf("2^%d nodes: %d (%v), want %d", power, cost, err, want)
		}
	}
}

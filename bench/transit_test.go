//go:build linux

package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/vipeer-cdn/vipeer/netem/workload"
)

func TestReplayMakesEachRequestOnceAtItsEdge(t *testing.T) {
	var mu sync.Mutex
	got := map[string]int{}
	p := replay{objects: []workload.Object{{Path: "a", Bytes: 2}, {Path: "b", Bytes: 2}, {Path: "longer", Bytes: 3}}}
	for edge := range 2 {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			got[fmt.Sprint(edge, r.URL.Path)]++
			_, _ = w.Write([]byte("ok"))
		}))
		defer server.Close()
		p.edges = append(p.edges, server.Listener.Addr().String())
	}
	wantError(t, p.play(t.Context(), slices.Repeat([]workload.Request{{Edge: 0, Object: 1}, {Edge: 1, Object: 0}}, 20)), "")
	if want := map[string]int{"0/b": 20, "1/a": 20}; !maps.Equal(got, want) {
		t.Errorf("the edges saw %v, want %v", got, want)
	}
	wantError(t, p.play(t.Context(), []workload.Request{{Object: 2}}), "want 3")
}

func TestSimulatorAndCachesGetOneTraceAndOneTree(t *testing.T) {
	c := transitCase{room: 32}
	f, replayed, err := c.prepare(c.storage())
	wantError(t, err, "")
	_, simulated, err := c.prepare(32 * transitSize)
	wantError(t, err, "")
	if len(replayed.Requests) != 64_000 || !slices.Equal(replayed.Requests, simulated.Requests) || !slices.Equal(replayed.Objects, simulated.Objects) {
		t.Error("the traces differ, or are not to scale")
	}
	if parentOf(f, "edge5").Name != "core2" || parentOf(f, "core2").Name != "pop" || parentOf(f, "pop") != nil {
		t.Error("edge5 does not reach the origin through core2 and pop")
	}
}

func TestHoldingsKeepTheirExtremes(t *testing.T) {
	got := figures{}
	got.addHoldings([]holding{{objects: 4, bytes: 3 << 20}, {objects: 8, bytes: 1 << 20}})
	if want := (figures{meanHeld.key: 6, leastHeld.key: 4, mostHeld.key: 8, mostHeldBytes.key: 3}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTransitIsJudgedWithAndWithoutTheHold(t *testing.T) {
	var got []string
	for _, v := range judgeTransit(standings{
		{"vipeer-ram", figures{originBytes.key: 564, unstoredBytes.key: 624}},
		{"sim-repprob", figures{originBytes.key: 600}},
		{"nginx", figures{originBytes.key: 1000}},
	}) {
		got = append(got, fmt.Sprint(v.measured, " ", v.met))
	}
	if want := []string{"-6.0% false", "0.564 true", "+4.0% true", "0.624 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

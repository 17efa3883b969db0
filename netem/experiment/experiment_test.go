package experiment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const tree = "version: 1\nfleet: {topo: tree, size: 20MiB}\n"

func load(t *testing.T, text string) (*Experiment, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "e.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func simulate(t *testing.T, text string) *Results {
	t.Helper()
	e, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	r, err := e.Simulate(t.Context(), func(Progress) {})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAFaultNamesItsLineAndFix(t *testing.T) {
	for text, want := range map[string]string{
		"version: 2\nfleet: {topo: tree}":                  "e.yaml:1: this program reads version 1",
		"seeds: 2":                                         "e.yaml:1: the experiment has no fleet; add",
		"\nfleet: lost.yaml":                               "e.yaml:2: the fleet cannot be read",
		"fleet: {topo: tree, join: perhaps}":               "e.yaml:1: join: \"perhaps\" is neither true nor false",
		tree + "strategy: lce":                             `e.yaml:3: unknown key "strategy"`,
		tree + "strategies:\n- lce\n- best":                `e.yaml:5: "best" is no strategy; use one of repprob`,
		tree + "sizes: [1, 0]":                             `e.yaml:3: sizes: "0" is no size`,
		tree + "sizes: [1, 2GiB]":                          "e.yaml:3: the sizes 1 and 2GiB are not alike",
		tree + "seeds:\n- 4\n- 4":                          "e.yaml:5: the seed 4 is listed twice",
		tree + "seeds: 0":                                  "e.yaml:3: seeds: there cannot be 0 seeds",
		tree + "strategies: all\nseeds: 9000":              "e.yaml:4: that makes 72000 runs",
		tree + "warmup: 100%":                              "e.yaml:3: a warm-up of 1 leaves nothing",
		tree + "workload:\n  kind: zipf\n  alfa: 1":        `e.yaml:5: unknown key "alfa" in workload`,
		tree + "workload:\n  kind: live\n  objects: 4":     "e.yaml:5: a live workload has no objects",
		tree + "workload: {trace: lost.csv}":               "e.yaml:3: the trace cannot be read",
		tree + "workload: {trace: e.yaml, alpha: 1}":       "e.yaml is replayed as it is",
		tree + "workloads:\n- {alpha: 1}\n- {alpha: 2}":    `e.yaml:5: two workloads are called "zipf"`,
		tree + "failures:\n- {at: 1s, link: [pop, edge1]}": "e.yaml:4: the fleet has no link",
		tree + "failures:\n- {node: pop}":                  "e.yaml:4: this failure has no time",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestValuesCanBeWrittenInSeveralWays(t *testing.T) {
	for text, want := range map[string]string{
		"seeds: 3":                        "zipf 2000000 [repprob] [1] [1 2 3]",
		"seeds: [3]\nsizes: 0.5, 2x":      "zipf 2000000 [repprob] [0.5 2] [3]",
		"workload: churn\nsizes: [1G]":    "churn 2000000 [repprob] [1GiB] [1]",
		"workload: {requests: 1e5}":       "zipf 100000 [repprob] [1] [1]",
		"workloads: [{requests: 10_000}]": "zipf 10000 [repprob] [1] [1]",
		"strategies: LCE, lcd, lce":       "zipf 2000000 [lce lcd] [1] [1]",
	} {
		e, err := load(t, tree+text)
		if err == nil {
			e, err = e.complete()
		}
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := fmt.Sprint(e.Workloads[0].Name, " ", e.Workloads[0].Requests, e.Strategies, e.Sizes, e.Seeds); got != want {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestTheExamplesAreValid(t *testing.T) {
	for _, name := range []string{"reference", "france"} {
		if e, err := Load("../../examples/" + name + ".yaml"); err != nil || len(e.Seeds) < 2 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestResultsDoNotDependOnTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var texts []string
	for _, cores := range []int{1, 5} {
		runtime.GOMAXPROCS(cores)
		r := simulate(t, tree+"workload: {requests: 2000, objects: 500}\nstrategies: repprob, probcache\nsizes: 1, 2\nseeds: 2")
		text, err := json.Marshal([]any{r.Runs, r.Summaries})
		if texts = append(texts, string(text)); err != nil || len(r.Runs) != 8 {
			t.Fatal(len(r.Runs), err)
		}
	}
	if texts[0] != texts[1] {
		t.Error("the results differ")
	}
}

func TestAllSizesAndStrategiesGetTheSameRequests(t *testing.T) {
	r := simulate(t, tree+"workload: {kind: sessions, requests: 2000, segments: 10}\nstrategies: repprob, lce\nsizes: 1, 4\nseeds: 2")
	seeds := map[int64]uint64{}
	for _, run := range r.Runs {
		seeds[run.Sim.RequestedBytes] = run.Seed
	}
	if len(seeds) != 2 {
		t.Errorf("the seeds by the bytes requested: %v", seeds)
	}
}

func TestACapacityDoesWhatItsMultipleDoes(t *testing.T) {
	bytes := func(size string) int64 {
		return simulate(t, tree+"workload: {requests: 2000, objects: 500}\nsizes: "+size).Runs[0].Sim.OriginBytes
	}
	if own, twice, stated := bytes("1"), bytes("2"), bytes("40MiB"); twice != stated || twice >= own {
		t.Errorf("the origin sent %d, %d at twice the size, and %d at 40MiB", own, twice, stated)
	}
}

func TestCancellingStopsTheRunsThatAreLeft(t *testing.T) {
	e, err := load(t, tree+"workload: {requests: 40000, objects: 500}\nseeds: 1000")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := 0.0
	if _, err := e.Simulate(ctx, func(p Progress) { done = p.Done; cancel() }); !errors.Is(err, context.Canceled) || done > 500 {
		t.Errorf("%v, after %v runs", err, done)
	}
}

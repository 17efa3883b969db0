package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// simFolder has a fleet of one edge under a core and a PoP, and more files.
func simFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	if _, stderr, err := run(dir, "topo", "tree", "--fanout", "1,1", "--size", "20MiB", "--out", "fleet.yaml"); err != nil {
		t.Fatal(stderr)
	}
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func simulate(t *testing.T, dir, args string, into any) string {
	t.Helper()
	stdout, stderr, err := run(dir, strings.Fields("sim "+args)...)
	if err == nil && into != nil {
		err = json.Unmarshal([]byte(stdout), into)
	}
	if err != nil {
		t.Fatalf("%s: %v: %s", args, err, stderr)
	}
	return stdout
}

type simFigures struct {
	Requested int64   `json:"requested_bytes"`
	Origin    int64   `json:"origin_bytes"`
	Hops      float64 `json:"mean_hops"`
	Warmup    float64
}

func TestSimCountsATraceAsAPersonWould(t *testing.T) {
	dir := simFolder(t, map[string]string{"t.csv": "time,edge,object,bytes\n0,edge1,a,100\n10,edge1,a,100\n20,edge1,b,50\n30,edge1,a,100\n"})
	for flags, want := range map[string]simFigures{"": {350, 150, 1.5, 0}, "--warmup 0.5": {150, 50, 1.5, 0.5}, "--warmup 75%": {100, 0, 0, 0.75}} {
		var got simFigures
		if simulate(t, dir, "fleet.yaml --trace t.csv --strategy lce --json "+flags, &got); got != want {
			t.Errorf("%q: %+v", flags, got)
		}
	}
}

func TestSimRepeatsItselfAndReplaysWhatItExports(t *testing.T) {
	const small = "fleet.yaml --requests 3000 --objects 500 "
	dir := simFolder(t, nil)
	var generated, other, replayed simFigures
	if simulate(t, dir, small+"--seed 7 --json", &generated) != simulate(t, dir, small+"--seed 7 --json", nil) {
		t.Error("the same seed gave other JSON")
	}
	simulate(t, dir, small+"--seed 8 --json", &other)
	simulate(t, dir, small+"--seed 7 --export t.csv", nil)
	if simulate(t, dir, "fleet.yaml --trace t.csv --seed 7 --warmup 0.5 --json", &replayed); replayed != generated || other == generated {
		t.Errorf("generated %+v, replayed %+v, with another seed %+v", generated, replayed, other)
	}
}

func TestSimSweepsAnExperimentAndFlagsOverrideIt(t *testing.T) {
	dir := simFolder(t, map[string]string{"study/e.yaml": `version: 1
fleet: ../fleet.yaml
workloads:
  - {name: steep, alpha: 1.2, requests: 1000, objects: 300}
  - {trace: t.csv}
strategies: [repprob, lce]
sizes: [1, 2]
seeds: 2
`, "study/t.csv": "time,edge,object,bytes\n0,edge1,a,100\n"})
	text := simulate(t, dir, "study/e.yaml --out report --csv new/runs.csv", nil)
	for _, want := range []string{"Workload steep", "Workload t.csv", "origin / lce", "no warm-up", "first 50%"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	for name, want := range map[string]string{
		"new/runs.csv": "\nt.csv,lce,2,2,", "report/index.html": "<svg", "report/results.json": `"ci95"`, "report/plots/1-steep-origin_bytes.pdf": "%PDF",
	} {
		if content, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(content), want) {
			t.Errorf("%s has no %q: %v", name, want, err)
		}
	}
	var sweep struct {
		Summaries, Runs []struct{}
		Parameters      struct {
			Workloads  []struct{ Alpha, Requests float64 }
			Strategies []string
			Seeds      []int
		}
	}
	simulate(t, dir, "study/e.yaml --workload steep --requests 500 --strategy hash --seed 5 --seeds 3 --json", &sweep)
	if got := fmt.Sprint(len(sweep.Summaries), len(sweep.Runs), sweep.Parameters); got != "2 6 {[{1.2 500}] [hash] [5 6 7]}" {
		t.Error(got)
	}
}

func TestSimRefusesBeforeItRuns(t *testing.T) {
	dir := simFolder(t, map[string]string{"e.yaml": "fleet: fleet.yaml\nsizes: [big]\n"})
	for args, want := range map[string]string{
		"e.yaml":                                "e.yaml:2: sizes:",
		"lost.yaml":                             "lost.yaml does not exist",
		"fleet.yaml --strategy best":            "use one of repprob",
		"fleet.yaml --workload movies":          "no kind of workload",
		"fleet.yaml --requests 0":               "above zero",
		"fleet.yaml --size 5":                   "has no unit",
		"fleet.yaml --warmup 1":                 "nothing to count",
		"fleet.yaml --seed 1 --seeds 4,5":       "--seed",
		"fleet.yaml --seeds 2 --export t.csv":   "choose one",
		"fleet.yaml --csv ./fleet.yaml":         "would be overwritten",
		"fleet.yaml --out fleet.yaml":           "cannot be written",
		"fleet.yaml --trace lost.csv --alpha 1": "replayed as it is",
	} {
		if stdout, stderr, err := run(dir, strings.Fields("sim "+args)...); err == nil || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: %v, %q, %q", args, err, stdout, stderr)
		}
	}
}

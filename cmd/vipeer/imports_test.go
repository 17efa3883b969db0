package main

import (
	"os/exec"
	"strings"
	"testing"
)

// layers lists folders from the top down. A package may import its own layer and
// those below. The first prefix that fits decides.
var layers = []struct {
	prefix string
	layer  int
}{
	{"cmd/", 0}, {"bench", 0}, {"e2e", 0}, {"internal/demo", 0}, {"internal/testnet", 0}, // Wiring.
	{"planner", 1}, {"netem", 1}, // They use the data plane, which never uses them.
	{"node/", 3}, {"node", 2}, {"tracker", 3}, {"pop", 3}, // Roles.
	{"fib", 4}, {"contentstore", 4}, {"replication", 4}, // Tables and rules.
	{"internal/", 5}, // Vocabulary.
}

func layerOf(t *testing.T, path string) int {
	for _, l := range layers {
		if strings.HasPrefix(path, l.prefix) {
			return l.layer
		}
	}
	t.Fatalf("%s is in no layer", path)
	return 0
}

func TestImportsPointOneWayAndRulesDoNoIO(t *testing.T) {
	const module = "github.com/vipeer-cdn/vipeer/"
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	pure := map[string]bool{"fib": true, "replication": true, "contentstore/policy": true, "tracker/manifest": true, "planner/schedule": true}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], module)
		for _, path := range paths[1:] {
			if to, ours := strings.CutPrefix(path, module); ours && layerOf(t, to) < layerOf(t, from) {
				t.Errorf("%s imports %s, which is above it", from, to)
			}
			if pure[from] && (path == "os" || path == "net" || path == "time" || strings.HasPrefix(path, "math/rand")) {
				t.Errorf("%s imports %s; it should be given the time, randomness and data", from, path)
			}
		}
	}
}

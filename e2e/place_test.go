package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlaceSolvesScoresAndRunsTheExperiment(t *testing.T) {
	const instance = `{"sites": [{"name": "a", "storage": 1}, {"name": "b", "storage": 1}],
"origin_cost": [10, 10], "peer_cost": [[0, 1], [1, 0]], "demand": [[0, 7, 5], [1, 7, 4], [1, 8, 3]]}`
	dir, log := t.TempDir(), "user,item,time\n"
	for i := range 600 {
		log += fmt.Sprintf("u%d,t%d,%d\n", i%97, i*i%31, 1_700_000_000+i*3000)
	}
	for name, text := range map[string]string{"a.json": instance, "b.json": strings.Replace(instance, "8, 3", "9, 3", 1), "log.csv": log} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var result struct {
		Cost      float64
		Placement map[string][]int
		Score     struct{ Cost float64 }
		Rows      []struct {
			Ratio []float64 `json:"cost_ratio"`
		}
	}
	for _, args := range [][]string{{"place", "a.json", "--score", "b.json", "--json"}, {"place", "--experiment", "log.csv", "--json"}} {
		if stdout, stderr, err := run(dir, args...); err != nil || json.Unmarshal([]byte(stdout), &result) != nil {
			t.Fatalf("%v\n%s%s", err, stdout, stderr)
		}
	}
	if result.Cost != 4 || result.Score.Cost != 34 || fmt.Sprint(result.Placement) != "map[a:[7] b:[8]]" {
		t.Errorf("%+v", result)
	}
	if len(result.Rows) != 4 || result.Rows[1].Ratio[2] >= result.Rows[1].Ratio[0] {
		t.Errorf("planning is no better than chance: %+v", result.Rows)
	}
}

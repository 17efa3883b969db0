package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

func TestPredictListsTitlesFromEarlierViews(t *testing.T) {
	dir, log := t.TempDir(), "user,item,time,region\n"
	for i := range 300 { // Up is the hit of 1 January, Cars that of Nice, and Coco comes later.
		title, region := []string{"Up", "Up", "Up", "Cars", "Cars", "Soul"}[i%6], "Lille"
		if title == "Cars" {
			region = "Nice"
		}
		log += fmt.Sprintf("u%d,%s,%d,%s\nv%d,Coco,%d,Lille\n", i/2, title, 1704067200+200*i, region, i, 1704153600+200*i)
	}
	if err := os.WriteFile(filepath.Join(dir, "log.csv"), []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"--at 2024-01-02": "Up\nCars\nSoul\n",
		"--at 1704153600 --top 2 --method popularity": "Up\nCars\n",
		"--top 1":                               "Coco\n",
		"--at 2024-01-02 --top 1 --region Nice": "Cars\n",
		"--user u0":                             "Cars\n",
		"--backtest --horizon 1h --steps 2 --top 1 --at 2024-01-01T08:00Z": "from",
		"--evaluate": "The last 1.692 days: 0 users",
	} {
		if stdout, stderr, err := run(dir, strings.Fields("predict log.csv "+args)...); err != nil || !strings.HasPrefix(stdout, want) || strings.HasSuffix(want, "\n") && stdout != want {
			t.Errorf("%s: %q\n%s", args, stdout, stderr)
		}
	}
	for args, want := range map[string]string{
		"--at soon": "--at cannot be", "--at 2020-01-01": "no views before", "--top 0": "1 or more", "--method best": "take one of forecast",
		"--region Metz": "no region", "--user w": "no user", "--user u0 --method mix1": "take item-cf", "--backtest": "shorter --horizon",
	} {
		if stdout, stderr, err := run(dir, strings.Fields("predict log.csv "+args)...); err == nil || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: %q\n%s", args, stdout, stderr)
		}
	}
}

func TestPredictReadsTheLogThatANodeWrites(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "#EXTM3U") }))
	defer origin.Close()
	dir, address := t.TempDir(), ports.Reserve(t)
	admin := ports.Reserve(t)
	node := start(t, dir, "serve", "--origin", origin.URL, "--listen", address, "--admin", admin, "--state", dir, "--access-log", filepath.Join(dir, "access.log"))
	site := siteAt(t, address, admin)
	site.awaitReady(t)
	for _, file := range []string{"master.m3u8", "hd/index.m3u8", "hd/1.ts", "hd/2.ts"} {
		site.players.Get("/film/" + file)
	}
	if err := node.stop(); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, err := run(dir, "predict", "access.log", "--json")
	var result struct {
		Views  int
		Titles []struct{ Title string }
	}
	if err != nil || json.Unmarshal([]byte(stdout), &result) != nil || result.Views != 1 || result.Titles[0].Title != "/film/" {
		t.Errorf("%s%s", stdout, stderr)
	}
}

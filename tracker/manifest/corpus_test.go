package manifest

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func TestRealManifestsAgreeWithNaiveReader(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with .mpd and .m3u8 files under manifests/")
	}
	corpus, count := os.DirFS(filepath.Join(data, "manifests")), map[string]int{}
	err := fs.WalkDir(corpus, ".", func(name string, _ fs.DirEntry, err error) error {
		kind := path.Ext(name)
		if err != nil || kind != ".mpd" && kind != ".m3u8" {
			return err
		}
		text, err := fs.ReadFile(corpus, name)
		if err != nil {
			return err
		}
		count[kind]++
		t.Run(name, func(t *testing.T) {
			for _, m := range movesFor(t, text) {
				out, err := Rewrite(text, m)
				if err != nil {
					t.Fatal(err)
				}
				moved, pinned := wantMoved(t, text, out, m)
				count["rewrites"]++
				count["moved"] += moved
				// A media playlist has no way to name alternatives, and an origin that steers keeps its own.
				if pinned > 0 && kind == ".mpd" && !strings.Contains(string(text), "<ContentSteering") {
					t.Errorf("%d URLs cannot leave the best edge in\n%s", pinned, out)
				}
			}
		})
		return nil
	})
	if err != nil || count[".mpd"] == 0 || count[".m3u8"] == 0 {
		t.Fatalf("found %v; error %v", count, err)
	}
	t.Log(count)
}

// movesFor takes the manifest's own folder, and then each host that it names, as
// the origin.
func movesFor(t *testing.T, text []byte) (moves []Move) {
	var hosts []string
	for _, f := range naiveFetches(t, text, toThree().URL) {
		for _, u := range f.urls {
			if parts := strings.SplitN(u, "/", 4); len(parts) == 4 && strings.HasPrefix(u, "http") {
				hosts = append(hosts, strings.TrimSuffix(u, parts[3]))
			}
		}
	}
	for _, origin := range append([]string{"http://o/media/"}, set(hosts)...) {
		for _, m := range []Move{toEdge("https://e/c"), toEdge("https://t"), toThree()} {
			m.Path = served(origin, "/vod/")
			moves = append(moves, m)
		}
	}
	return moves
}

package manifest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestRealManifestsAgreeWithNaiveReader(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with .mpd files under manifests/")
	}
	// With every host an origin, the absolute URLs in the files must move too.
	web := regexp.MustCompile(`^https?://`)
	everyHost := toEdge("https://e/c")
	everyHost.Path = func(url string) (string, bool) { return web.ReplaceAllString(url, "/"), web.MatchString(url) }

	corpus, count := os.DirFS(filepath.Join(data, "manifests")), 0
	err := fs.WalkDir(corpus, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".mpd") {
			return err
		}
		count++
		mpd, err := fs.ReadFile(corpus, name)
		if err != nil {
			return err
		}
		t.Run(name, func(t *testing.T) {
			for _, m := range []Move{toEdge("https://e/c"), toEdge("https://t"), everyHost} {
				out, err := Rewrite(mpd, m)
				if err != nil {
					t.Fatal(err)
				}
				wantMoved(t, mpd, out, m)
			}
		})
		return nil
	})
	if err != nil || count == 0 {
		t.Fatalf("found %d manifests; error %v", count, err)
	}
	t.Logf("%d manifests", count)
}

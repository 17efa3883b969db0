//go:build players

package e2e

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

const (
	corpusOrigin = "http://origin.test/media/"
	corpusURL    = corpusOrigin + "film/manifest"
)

var corpusEdges = []string{"https://a.test/c", "https://b.test", "http://c.test:81/d/e"}

var (
	// A media playlist cannot name alternatives, and an origin that steers keeps its own.
	oneEdgeOnly = regexp.MustCompile(`#EXT-X-TARGETDURATION|#EXTINF|<ContentSteering|#EXT-X-CONTENT-STEERING`)
	// The reader gives every sibling BaseURL, and overlooks a Period's timeline.
	unlikeList = regexp.MustCompile(`</BaseURL>\s*<BaseURL|<Period[^>]*>\s*<SegmentTemplate[^>]*>\s*<SegmentTimeline`)
	xmlComment = regexp.MustCompile(`(?s)<!--.*?-->`)
)

type manifestAt struct {
	Text string `json:"text"`
	URL  string `json:"url"`
}

// A reading is what readers.js found in a manifest.
type reading struct {
	Fetches []readFetch
	Error   string
}

type readFetch struct {
	URL, Detail string
	Guessed     bool // An initialization segment that the MPD does not name.
}

func readInNode(t *testing.T, manifests []manifestAt) (readings []reading) {
	t.Helper()
	input, err := json.Marshal(manifests)
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	node := exec.Command("node", "readers.js")
	node.Stdin, node.Stderr = bytes.NewReader(input), &stderr
	output, err := node.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	if err := json.Unmarshal(output, &readings); err != nil {
		t.Fatal(err)
	}
	return readings
}

// readCorpus returns the files in which the readers find media. The tests of
// package manifest cover the others too, with a reader of their own.
func readCorpus(t *testing.T) (files []string, texts []manifestAt, readings []reading) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with .mpd and .m3u8 files under manifests/")
	}
	var names []string
	var all []manifestAt
	err := filepath.WalkDir(filepath.Join(data, "manifests"), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(name)
		names, all = append(names, name), append(all, manifestAt{string(text), corpusURL})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range readInNode(t, all) {
		if len(r.Fetches) == 0 {
			t.Logf("no media found in %s %s", filepath.Base(names[i]), r.Error)
			continue
		}
		files, texts, readings = append(files, names[i]), append(texts, all[i]), append(readings, r)
	}
	if len(files) <= len(names)*3/4 {
		t.Fatalf("the readers read only %d of %d files", len(files), len(names))
	}
	return files, texts, readings
}

// origins returns the manifest's own location, and each host that it names.
func (r reading) origins() []string {
	found := map[string]bool{corpusOrigin: true}
	for _, f := range r.Fetches {
		if parts := strings.SplitN(f.URL, "/", 4); len(parts) == 4 && strings.HasPrefix(f.URL, "http") {
			found[strings.TrimSuffix(f.URL, parts[3])] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// moved returns the fetches as they would be with origin moved to each of edges.
func (r reading) moved(origin string, edges []string) map[readFetch]bool {
	fetches := map[readFetch]bool{}
	for _, f := range r.Fetches {
		rest, under := strings.CutPrefix(f.URL, origin)
		for _, edge := range edges {
			if under {
				f.URL = edge + "/" + rest
			}
			fetches[f] = true
		}
	}
	return fetches
}

func TestReadersFindTheSameSegmentsOnTheEdges(t *testing.T) {
	files, texts, readings := readCorpus(t)
	count := map[string]int{}
	var rewritten []manifestAt
	var checks []func(reading)
	for i, file := range files {
		count[filepath.Ext(file)]++
		text, was := texts[i].Text, readings[i]
		for _, origin := range was.origins() {
			for _, edges := range [][]string{corpusEdges[:1], corpusEdges} {
				args := []string{"rewrite", file, "--url", corpusURL, "--origin", origin, "--tracker", "https://tracker.test"}
				for _, edge := range edges {
					args = append(args, "--edge", edge)
				}
				if len(edges) > 1 {
					args = append(args, "--steering", "https://tracker.test/steer?a&b")
				}
				out, stderr, err := run("", args...)
				if err != nil {
					t.Fatal(stderr)
				}
				public := "https://tracker.test/"
				if rest, under := strings.CutPrefix(corpusURL, origin); under {
					public += rest
				}
				if oneEdgeOnly.MatchString(xmlComment.ReplaceAllString(text, "")) {
					edges = edges[:1]
				}
				rewritten = append(rewritten, manifestAt{out, public})
				checks = append(checks, func(is reading) {
					want, got := was.moved(origin, edges), is.moved("\x00", edges)
					count["fetches"] += len(want)
					if !maps.Equal(got, want) {
						maps.DeleteFunc(want, func(f readFetch, _ bool) bool { return got[f] })
						lost := slices.Collect(maps.Keys(want))
						t.Errorf("%q: %d fetches, which lack %d such as %v %s", args, len(got), len(lost), lost[:min(len(lost), 3)], is.Error)
					}
				})
			}
		}
	}
	for i, is := range readInNode(t, rewritten) {
		checks[i](is)
	}
	t.Logf("%d rewrites of %v", len(checks), count)
}

func TestReadersFindTheSegmentsThatListDoes(t *testing.T) {
	files, texts, readings := readCorpus(t)
	compared := 0
	for i, file := range files {
		listing, err := manifest.List([]byte(texts[i].Text), corpusURL)
		if err != nil {
			t.Errorf("%s: %v", file, err)
		}
		// The reader also gives keys, parts, and segments by the clock.
		if filepath.Ext(file) != ".mpd" || listing.Live || unlikeList.MatchString(texts[i].Text) {
			continue
		}
		compared++
		found := map[string]bool{}
		for _, f := range readings[i].Fetches {
			if !f.Guessed {
				found[f.URL] = true
			}
		}
		if want, got := slices.Sorted(maps.Keys(found)), slices.Sorted(slices.Values(listing.Media)); !slices.Equal(got, want) {
			t.Errorf("%s: listed %d URLs, want %d:\n%.300s\n%.300s", file, len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
		}
	}
	t.Logf("%d MPDs compared", compared)
}

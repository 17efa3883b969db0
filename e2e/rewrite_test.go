package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const rewriteFlags = "--url http://o/vod/film/m --origin http://o/vod --origin http://mirror/ --edge http://e:81/c"

func TestRewritePrintsWhatAPlayerGets(t *testing.T) {
	const (
		playlist = "#EXTM3U\n1.ts\nhttp://MIRROR:80/2.ts\nhttp://o/vodka/3.ts\n"
		moved    = "#EXTM3U\nhttp://e:81/c/film/1.ts\nhttp://e:81/c/2.ts\nhttp://o/vodka/3.ts\n"
		mpd      = "<MPD><Location>/vod/n</Location></MPD>"
	)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(playlist))
	_ = w.Close()
	for _, c := range []struct{ text, flags, want string }{
		{playlist, "", moved},
		{zipped.String(), "", moved},
		{playlist, "--tracker http://e:81/c/", strings.Replace(moved, "http://e:81/c/film/", "", 1)},
		{mpd, "", strings.Replace(mpd, "/vod", "http://e:81/c", 1)},
		{mpd, "--tracker http://t", strings.Replace(mpd, "/vod", "http://t", 1)},
	} {
		command := exec.Command(program, strings.Fields("rewrite - "+rewriteFlags+" "+c.flags)...)
		command.Stdin = strings.NewReader(c.text)
		if got, err := command.CombinedOutput(); err != nil || string(got) != c.want {
			t.Errorf("with %q: error %v\n got %s\nwant %s", c.flags, err, got, c.want)
		}
	}
}

func TestRewriteNamesEdgesByHostAndPort(t *testing.T) {
	stdout, stderr, _ := run("../internal/demo/sample/clip", strings.Fields("rewrite master.m3u8 --json "+rewriteFlags+
		" --edge http://e:81/d --edge http://[::1]:82 --edge http://e:81/c/ --steering http://t/s?a&b")...)
	var result struct {
		Changed  bool
		Edges    []struct{ ID string }
		Manifest string
	}
	if err := json.Unmarshal([]byte(stdout), &result); err != nil || !result.Changed || len(result.Edges) != 3 {
		t.Fatalf("%v in %s%s", err, stdout, stderr)
	}
	for i, id := range []string{"e-81", "e-81_2", "1-82"} {
		if result.Edges[i].ID != id || !strings.Contains(result.Manifest, `PATHWAY-ID="`+id+`"`) {
			t.Errorf("no pathway %s in %s", id, stdout)
		}
	}
	if !strings.Contains(result.Manifest, `SERVER-URI="http://t/s?a&b"`) {
		t.Errorf("no steering in %s", result.Manifest)
	}
}

func TestRewriteSaysWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "m.mpd"), []byte("<MPD>\n<Period></MPD>"), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		rewriteFlags:             "name one manifest file",
		"m.mpd":                  "--url is missing",
		"m.mpd --url http://o/m": "--origin is missing",
		"m.mpd --url http://o/m --origin http://o": "--edge is missing",
		"m.mpd --edge e:81 " + rewriteFlags:        `--edge: "e:81" is no HTTP URL`,
		"m.mpd --steering /s " + rewriteFlags:      `--steering: "/s" is no HTTP URL`,
		"gone.mpd " + rewriteFlags:                 "gone.mpd: no such file",
		"http://o/m.mpd " + rewriteFlags:           "fetches nothing",
		"m.mpd " + rewriteFlags:                    "m.mpd: parse MPD: line 2: <Period> is closed by </MPD>",
	} {
		if stdout, stderr, err := run(dir, strings.Fields("rewrite "+args)...); err == nil || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: printed %q and %q, want a failure with %q", args, stdout, stderr, want)
		}
	}
}

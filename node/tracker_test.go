package node_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

const mpd = `<MPD xmlns="urn:mpeg:dash:schema:mpd:2011"><Period><AdaptationSet><SegmentTemplate media="$Number%05d$.m4s"/><Representation id="1"/></AdaptationSet></Period></MPD>`

func serveText(n *Network, path, text string) {
	n.Origin.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=60")
		w.Header().Set("ETag", `"origin"`)
		_, _ = io.WriteString(w, text)
	})
}

func pointed(edge string) []byte {
	return []byte(strings.Replace(mpd, "<Period>", "<BaseURL>"+edge+"/film/</BaseURL><Period>", 1))
}

var baseURL = regexp.MustCompile(`<(?:\w+:)?BaseURL[^>]*>([^<]*)<`)

// wantBases fails the test unless an MPD's first BaseURLs are these.
func wantBases(t *testing.T, r *Reply, want ...string) {
	t.Helper()
	var got []string
	for _, match := range baseURL.FindAllSubmatch(r.Want(200, nil).Bytes, len(want)) {
		got = append(got, string(match[1]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: the BaseURLs start with %q, want %q, in\n%s", r.Request.URL, got, want, r.Bytes)
	}
}

func TestAManifestPointsAtTheViewersEdge(t *testing.T) {
	n := Start(t, Tree)
	serveText(n, "/film/a.mpd", mpd)
	v := n.Viewer("pop")
	r := v.Get("/film/a.mpd").WantField("Cache-Control", "private")
	wantBases(t, r, n.Viewer("edge").URL+"/film/", n.Viewer("edge2").URL+"/film/")
	want, tag := r.Bytes, r.Header.Get("ETag")
	if tag == `"origin"` || tag == "" {
		t.Errorf("the ETag is %q", tag)
	}
	v.Get("/film/a.mpd", "If-None-Match", tag).Want(304, []byte{})
	v.Get("/film/a.mpd", "If-None-Match", `"origin"`).Want(200, want)
	v.Get("/film/a.mpd", "Range", "bytes=0-").Want(206, want).WantField("Content-Range", fmt.Sprint("/", len(want)))
	v.Open("HEAD", "/film/a.mpd", nil).Finish().Want(200, []byte{}).WantField("Content-Length", fmt.Sprint(len(want)))
	n.Origin.WantRequests(t, "/", 1)
	n.Viewer("edge").Get("/film/a.mpd").Want(200, []byte(mpd))
}

func TestATrackerThatIsNoEdgeRedirectsTheRest(t *testing.T) {
	n := Start(t, Tree)
	n.Viewer("pop").Get("/film/1.m4s?a=b").Want(307, nil).WantField("Location", n.Viewer("edge").URL+"/film/1.m4s?a=b")
	n.Origin.WantRequests(t, "/", 0)
}

func TestTheOnlyEdgeLeavesURLsOnTheViewersHost(t *testing.T) {
	n := Start(t, Single)
	serveText(n, "/film/a.mpd", mpd)
	serveText(n, "/film/b.mpd", string(pointed(n.Origin.URL)))
	v := n.Viewer("edge")
	v.Get("/film/a.mpd").Want(200, []byte(mpd)).WantField("ETag", "origin")
	v.Raw("GET /film/b.mpd HTTP/1.1\r\nHost: tv.test:81\r\n\r\n").Finish().Want(200, pointed("http://tv.test:81")).WantField("Cache-Control", "private")
}

func TestOddManifestsStillReachThePlayer(t *testing.T) {
	n := Start(t, Tree)
	serveText(n, "/film/broken.mpd", "<MPD><Period")
	serveText(n, "/film/huge.mpd", strings.Repeat(" ", 17*MiB))
	n.Origin.Handle("/film/gzip.mpd", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.WriteString(z, mpd)
		_ = z.Close()
	})
	v := n.Viewer("pop")
	v.Get("/film/broken.mpd").Want(200, []byte("<MPD><Period"))
	wantBases(t, v.Get("/film/gzip.mpd").WantField("Content-Encoding", ""), n.Viewer("edge").URL+"/film/")
	v.Get("/film/absent.mpd").Want(404, nil)
	v.Get("/film/huge.mpd").Want(502, nil)
	if n.Metric("pop", "vipeer_manifests_total", "unreadable") != 1 {
		t.Error("the broken manifest was not counted")
	}
	n.Origin.Close()
	v.Get("/film/later.mpd").Want(503, nil)
}

func TestOnlyPagesOfATrackerGainCORS(t *testing.T) {
	n := Start(t, Tree)
	v, tracker := n.Viewer("edge"), n.Viewer("pop").URL
	v.Get(Object("a", 1), "Origin", tracker).WantField("Access-Control-Allow-Origin", tracker)
	v.Get(Object("a", 1), "Origin", "http://other.test").WantField("Access-Control-Allow-Origin", "")
}

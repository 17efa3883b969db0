package node_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

const withAndWithoutFallback = `services:
  - {name: with, path: /with/, origins: [ORIGIN], fallback: "http://cdn.test/v"}
  - {name: without, path: /without/, origins: [ORIGIN]}`

// drainItself has a node take itself out of service, which needs no control plane.
func drainItself(t *testing.T, n *Network, name string, undo bool) {
	t.Helper()
	if _, err := n.Operator(name).Drain(t.Context(), operate.DrainRequest{Node: name, Undo: undo}, nil); err != nil {
		t.Fatal(err)
	}
}

func TestWithNoEdgeLeftViewersGoToTheFallbackOrAreToldToWait(t *testing.T) {
	n := Start(t, strings.NewReplacer("SERVICES", withAndWithoutFallback, "name: edge2,", "name: edge2, admin: ANY,").Replace(Tree))
	serveText(n, "/film/a.mpd", mpd)
	v, other := n.Viewer("pop"), n.Viewer("edge2").URL
	wantBases(t, v.Get("/with/film/a.mpd"), n.Viewer("edge").URL+"/with/film/", other+"/with/film/")

	drainItself(t, n, "edge", false)
	Eventually(t, "the tracker knows", func() bool { return v.Get("/with/1.m4s").Header.Get("Location") == other+"/with/1.m4s" })
	r := v.Get("/with/film/a.mpd")
	if wantBases(t, r, other+"/with/film/"); strings.Contains(string(r.Bytes), n.Viewer("edge").URL) {
		t.Errorf("the drained edge is still in\n%s", r.Bytes)
	}

	drainItself(t, n, "edge2", false)
	Eventually(t, "the tracker knows", func() bool { return v.Get("/without/1.m4s").StatusCode == 503 })
	for _, rest := range []string{"film/a.mpd?x=1", "film/1.m4s"} {
		v.Get("/with/"+rest).Want(307, nil).WantField("Location", "http://cdn.test/v/"+rest)
		v.Get("/without/"+rest).Want(503, nil).WantField("Retry-After", "10").WantField(allow, "*")
	}
}

func TestTheOnlyEdgeServesOnWhenDrainedUnlessThereIsAFallback(t *testing.T) {
	n := Start(t, strings.Replace(Single, "SERVICES", withAndWithoutFallback, 1))
	serveText(n, "/a.mpd", mpd)
	v := n.Viewer("edge")
	drainItself(t, n, "edge", false)
	Eventually(t, "the tracker knows", func() bool { return v.Get("/with/a.mpd").StatusCode == 307 })
	v.Get("/with/1.m4s").Want(307, nil).WantField("Location", "http://cdn.test/v/1.m4s")
	v.Get("/without/a.mpd").Want(200, []byte(mpd))
	drainItself(t, n, "edge", true)
	Eventually(t, "the edge is back", func() bool { return v.Get("/with/a.mpd").StatusCode == 200 })
}

func TestAPurgeReachesRewrittenManifestsThoughTheETagStays(t *testing.T) {
	n := Start(t, Single)
	var segment atomic.Value
	n.Origin.Handle("", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"never changes"`)
		w.Header().Set("Cache-Control", "max-age=60")
		_, _ = io.WriteString(w, playlistOf(n.Origin.URL+segment.Load().(string)))
	})
	for _, now := range []string{"/1.ts", "/2.ts"} {
		segment.Store(now)
		if _, err := n.Operator("edge").Purge(t.Context(), operate.PurgeRequest{Paths: []string{"/a.m3u8"}}); err != nil {
			t.Fatal(err)
		}
		for _, host := range []string{"a.test", "a.test", "b.test", "b.test"} {
			n.Viewer("edge").Get("/a.m3u8", "Host", host).Want(200, []byte(playlistOf("http://"+host+now)))
		}
	}
}

package node_test

import (
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestAFailingOriginIsPassedOverAndThenLeftAlone(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"503":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"silent": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"cut":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		var asked atomic.Int32
		bad := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked.Add(1)
			fail(w, r)
		}))
		t.Cleanup(bad.Close)
		n := Start(t, strings.Replace(Single, "SERVICES", "services: [{name: vod, origins: ["+bad.URL+", ORIGIN], timeout: 1s}]", 1))
		for i := range 10 {
			n.Viewer("edge").Fetch(Object(i, 10))
		}
		if asked.Load() > 2 || n.Metric("edge", "vipeer_origin_healthy") != 1 {
			t.Errorf("%s: it was asked %d times", name, asked.Load())
		}
	}
}

func TestErrorsInTheMiddleOfAnObjectAreRetried(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		var asked atomic.Int32
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			if status := []int{0, 0, 429, 503, 0}[min(asked.Add(1), 4)]; status != 0 {
				w.WriteHeader(status)
				return
			}
			Content("a").Serve(w, r, 2*MiB)
		})
		n.Viewer("edge").Get("/a", "Range", "bytes=0-0").Want(206, nil)
		n.Viewer("edge").Get("/a").Want(200, Content("a").Bytes(0, 2*MiB))
	})
}

func TestAPrivateOriginGetsItsHostAndCredentialsAndIsStillCached(t *testing.T) {
	var asked atomic.Int32
	origin := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		w.Header().Set("Cache-Control", "max-age=60")
		w.Header().Set("Location", "https://example.com/moved")
		_, _ = fmt.Fprint(w, r.Host, " ", r.TLS.ServerName, " ", r.Header.Get("Authorization"))
	}))
	t.Cleanup(origin.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	_ = os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw}), 0o600)
	n := Start(t, strings.Replace(Tree, "SERVICES", fmt.Sprintf(
		`services: [{name: vod, origins: [%s], origin_ca: %q, origin_host: example.com, origin_headers: {Authorization: ours}, methods: ["*"]}]`, origin.URL, ca), 1))
	for range 2 {
		if to := n.Viewer("edge").Get("/a").Want(200, []byte("example.com example.com ours")).Header.Get("Location"); to != "/moved" {
			t.Errorf("Location is %q", to)
		}
	}
	if n.Viewer("edge").Open("TRACE", "/a", nil).Finish().Want(503, nil); asked.Load() != 1 {
		t.Errorf("the origin was asked %d times", asked.Load())
	}
}

func TestServicesAreFoundByHostAndStayReachableOnEdges(t *testing.T) {
	n := Start(t, strings.Replace(Tree, "SERVICES", `services:
  - {name: tv, hosts: [TV.test], origins: [ORIGIN/tv/], keep_query: [v]}
  - {name: rest, origins: [ORIGIN/rest/], ignore_query: [session]}`, 1))
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })
	v := n.Viewer("edge")
	v.Get("/a?x=1&v=2", "Host", "tv.TEST.:81").Want(200, []byte("/tv/a?v=2"))
	v.Get("/a?session=1&v=2&x", "Host", "tv.test.evil").Want(200, []byte("/rest/a?v=2&x"))

	serveText(n, "/tv/film/a.mpd", mpd)
	wantBases(t, n.Viewer("pop").Get("/film/a.mpd", "Host", "tv.test"), v.URL+"/.vipeer/tv/film/")
	n.Viewer("pop").Get("/a", "Host", "tv.test").WantField("Location", v.URL+"/.vipeer/tv/a")
	v.Get("/.vipeer/tv/a").Want(200, []byte("/tv/a"))
}

func TestAServicesLifetimesBoundTheOrigins(t *testing.T) {
	n := Start(t, WithService(Single, "default_ttl: 500s, min_ttl: 100s, max_ttl: 900s"))
	for control, want := range map[string]string{"public": "ttl=49", "no-cache": "ttl=9", "max-age=86400": "ttl=89"} {
		serveWith(n, "/"+control, "a", "Cache-Control", control)
		n.Viewer("edge").Get("/" + control)
		n.Viewer("edge").Get("/" + control).WantStatus(want)
	}
	serveWith(n, "/private", "a", "Cache-Control", "private")
	n.Viewer("edge").Get("/private")
	n.Viewer("edge").Get("/private").WantStatus("fwd=bypass")
}

func TestASuccessfulUnsafeRequestInvalidatesWhereverTheHomeIs(t *testing.T) {
	EverywhereWith(t, `methods: ["*"]`, func(t *testing.T, n *Network) {
		var changes atomic.Int32
		n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				changes.Add(1)
				w.Header().Set("Content-Location", r.URL.Path+"-too")
			}
			w.Header().Set("Cache-Control", "max-age=60")
			_, _ = fmt.Fprint(w, changes.Load())
		})
		v := n.Viewer("edge")
		for i := range 12 {
			path := fmt.Sprint("/", i)
			v.Get(path)
			v.Get(path + "-too")
			v.Open("PUT", path, nil).Finish().Want(200, nil)
			v.Get(path).Want(200, fmt.Append(nil, i+1))
			v.Get(path+"-too").Want(200, fmt.Append(nil, i+1))
			v.Get(path).WantStatus("hit")
		}
	})
}

func TestAnOriginThatLeadsBackToTheFleetIsFoundOutAtOnce(t *testing.T) {
	for _, layout := range []string{Single, Tree} {
		n := Start(t, layout)
		itself := fleet.Origin(n.Viewer("edge").URL + "/")
		for _, name := range n.Fleet.Names() {
			n.Remove(name).Close()
		}
		n.Fleet.Services[0].Origins = []fleet.Origin{itself}
		n.Run(n.Fleet.Names()...)
		n.AwaitLinks()
		Eventually(t, "the loop is found", func() bool { return n.Viewer("edge").Get("/a").StatusCode == 508 })
		n.Viewer("edge").Get("/a", "Authorization", "x").Want(508, nil)
	}
}

func TestOnlyManifestsAreDecodedAndOnlyCompressedOnRequest(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		long := string(pointed(n.Origin.URL)) + strings.Repeat("\n", 2000)
		n.Origin.Handle("", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			_, _ = io.WriteString(z, long)
			_ = z.Close()
		})
		n.Viewer("edge").Get("/a.m3u8").Want(200, []byte(long)).WantField("Content-Encoding", "")
		n.Viewer("edge").Get(Object("a", 5000), "Accept-Encoding", "gzip").Want(200, Body(Object("a", 5000)))

		tracker := n.Viewer(n.Fleet.With(fleet.Tracker)[0].Name)
		plain := tracker.Get("/a.mpd", "Accept-Encoding", "gzip;q=0").WantField("Content-Encoding", "").WantField("Vary", "Accept-Encoding")
		packed := tracker.Open("GET", "/a.mpd", nil, "Accept-Encoding", "br, gzip").WantField("Content-Encoding", "gzip")
		z, err := gzip.NewReader(packed.Body)
		if err != nil {
			t.Fatal(err)
		}
		if text, _ := io.ReadAll(z); string(text) != string(plain.Bytes) || packed.Header.Get("ETag") == plain.Header.Get("ETag") {
			t.Error("the two encodings differ in their text, or share an ETag")
		}
		packed.Finish()
	})
}

func TestAnAnswerForOneViewerIsMadeWithThatViewersCookie(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "private")
			if r.Header.Get("Cookie") == "" && r.URL.Path == "/guarded" {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = fmt.Fprint(w, r.Header.Get("Cookie"))
		})
		for _, path := range []string{"/guarded", "/greeting"} {
			n.Viewer("edge").Get(path, "Cookie", "s=1").Want(200, []byte("s=1"))
		}
	})
}

func TestAllOfAColdBodyWithoutAValidatorCountsAsTransit(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		body := Content("a").Bytes(0, 6*MiB)
		n.Origin.Handle("/a.mp4", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
		n.Viewer("edge").Get("/a.mp4").Want(200, body)
		Eventually(t, "every byte is from the origin", func() bool {
			return n.Metric("edge", "vipeer_response_bytes_total", "origin") == float64(len(body))
		})
	})
}

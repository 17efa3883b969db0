package node_test

import (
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

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func hostOf(url string) string { return url[strings.Index(url, "//")+2:] }

// redirect sends a path of an origin elsewhere, with fields as names and values in turn.
func redirect(o *Origin, path, to string, fields ...string) {
	o.Handle(path, func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(fields); i += 2 {
			w.Header().Set(fields[i], fields[i+1])
		}
		http.Redirect(w, r, strings.Replace(to, "PATH", r.URL.Path, 1), http.StatusFound)
	})
}

func TestAliasesAreTakenForTheOriginButNeverContacted(t *testing.T) {
	alias := NewOrigin(t)
	n := Start(t, WithService(Single, "aliases: ["+hostOf(alias.URL)+", "+alias.URL+"0/deep/]"))
	v := n.Viewer("edge")
	serveText(n, "/a.m3u8", "#EXTM3U\n#EXTINF:2,\n"+alias.URL+"/1.ts\n#EXTINF:2,\n"+alias.URL+"0/deep/2.ts\n")
	v.Get("/a.m3u8").Want(200, []byte("#EXTM3U\n#EXTINF:2,\n"+v.URL+"/1.ts\n#EXTINF:2,\n"+v.URL+"/2.ts\n"))

	redirect(n.Origin, "/old", alias.URL+"/new")
	redirect(n.Origin, "/same", alias.URL+"/same")
	for path, want := range map[string]string{"/old": "/new", "/same": alias.URL + "/same"} {
		if to := v.Get(path).Want(302, nil).Header.Get("Location"); to != want {
			t.Errorf("%s leads to %s, want %s", path, to, want)
		}
	}
	alias.WantRequests(t, "/", 0)
}

func TestURLsThatAreLeftElsewhereAreCountedAndTheirHostIsLogged(t *testing.T) {
	log := &logRecorder{TB: t}
	n := Start(log, WithService(Tree, "aliases: [known.test]"))
	serveText(n, "/a.m3u8", `#EXTM3U
#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://key"
#EXTINF:2,
1.ts
#EXTINF:2,
https://known.test/2.ts
#EXTINF:2,
https://me:HIDDEN@other.test/a/3.ts?token=HIDDEN
#EXTINF:2,
https://me:HIDDEN@other.test/a/4.ts
#EXTINF:2,
https://other.test/b/5.ts
`)
	serveText(n, "/a.mpd", strings.Replace(mpd, "<Period>", "<BaseURL>https://third.test/film/</BaseURL><Period>", 1))
	serveText(n, "/b.mpd", mpd)
	for _, c := range []struct {
		node, path string
		total      float64
	}{{"edge", "/a.m3u8", 2}, {"edge", "/a.m3u8?again", 4}, {"pop", "/b.mpd", 0}, {"pop", "/a.mpd", 1}} {
		n.Viewer(c.node).Get(c.path).Want(200, nil)
		if got := n.Metric(c.node, "vipeer_manifest_urls_elsewhere_total", "vod"); got != c.total {
			t.Errorf("after %s, %s has counted %v, want %v", c.path, c.node, got, c.total)
		}
	}
	if text := log.String(); strings.Count(text, "[https://other.test]") != 1 || !strings.Contains(text, "third.test") || strings.Contains(text, "HIDDEN") {
		t.Errorf("the log is\n%s", text)
	}
}

func TestAFollowedRedirectIsCachedAndCarriesNoCredentials(t *testing.T) {
	mirror := NewOrigin(t)
	n := Start(t, WithService(Tree, "follow_redirects: ["+hostOf(mirror.URL)+"], headers: [X-Session], origin_host: origin.test, origin_headers: {X-Gate: HIDDEN}"))
	v, object := n.Viewer("edge"), Object("a", 3*MiB)
	redirect(n.Origin, "/a", mirror.URL+object+"?signature=1")
	v.Get("/a", "Range", "bytes=-5", "X-Session", "HIDDEN").Want(206, Body(object)[3*MiB-5:])
	v.Get("/a").Want(200, Body(object))
	v.Get("/a").WantStatus("hit")
	v.Get("/a", "Authorization", "HIDDEN", "Cookie", "HIDDEN", "Range", "bytes=1-2").Want(206, Body(object)[1:3])
	for _, r := range mirror.Requests("/") {
		if strings.Contains(fmt.Sprint(r.Header), "HIDDEN") || r.Host != hostOf(mirror.URL) || r.URL.RawQuery != "signature=1" {
			t.Errorf("the other host got %s%s %v", r.Host, r.RequestURI, r.Header)
		}
	}

	redirect(n.Origin, "/mine", mirror.URL+Object("b", 9), "Cache-Control", "private")
	v.Get("/mine")
	v.Get("/mine").Want(200, Body(Object("b", 9))).WantStatus("fwd=bypass")
	n.Origin.Handle("/spoken", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept-Language")
		http.Redirect(w, r, mirror.URL+Object(r.Header.Get("Accept-Language"), 9), http.StatusFound)
	})
	for _, language := range []string{"fr", "de"} {
		v.Get("/spoken", "Accept-Language", language).Want(200, Body(Object(language, 9)))
	}
}

func TestSomeRedirectsAreLeftToTheViewer(t *testing.T) {
	mirror, stranger := NewOrigin(t), NewOrigin(t)
	n := Start(t, WithService(Single, "follow_redirects: ["+hostOf(mirror.URL)+"], methods: [GET, POST], rules: [{path: /login, pass: true}]"))
	v := n.Viewer("edge")
	redirect(mirror, "/onward", "//"+hostOf(stranger.URL)+"/a")
	mirror.Handle("", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-mpegurl")
		_, _ = io.WriteString(w, "#EXTM3U\n")
	})
	for _, c := range []struct{ method, path, to, want string }{
		{"GET", "/unlisted", stranger.URL + "/a", ""},
		{"GET", "/chain", mirror.URL + "/onward", stranger.URL + "/a"},
		{"GET", "/user", "http://me@" + hostOf(mirror.URL) + "/a", ""},
		{"POST", "/post", mirror.URL + "/post", ""},
		{"GET", "/login", mirror.URL + "/login", ""},
		{"GET", "/film/a.m3u8", mirror.URL + "/other/a.m3u8", ""},
		{"GET", "/film/typed", mirror.URL + "/other/typed", ""},
	} {
		if redirect(n.Origin, c.path, c.to); c.want == "" {
			c.want = c.to
		}
		v.Open(c.method, c.path, nil).Finish().Want(302, nil).WantField("Location", c.want)
	}
	stranger.WantRequests(t, "/", 0)

	redirect(n.Origin, "/film/b.m3u8", mirror.URL+"/treePATH")
	v.Get("/film/b.m3u8").Want(200, []byte("#EXTM3U\n"))
	redirect(n.Origin, "/loop", mirror.URL+"/loop")
	redirect(mirror, "/loop", "/loop")
	v.Get("/loop", "Authorization", "x").Want(503, nil)
	mirror.WantRequests(t, "/loop", 5)
}

func TestARedirectFromHTTPSIsFollowedOnlyToHTTPS(t *testing.T) {
	plain, first, second := NewOrigin(t), NewOrigin(t), NewOrigin(t)
	origin, secure := httptest.NewTLSServer(first), httptest.NewTLSServer(second)
	t.Cleanup(origin.Close)
	t.Cleanup(secure.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	_ = os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw}), 0o600)
	n := Start(t, strings.Replace(Single, "SERVICES", fmt.Sprintf("services: [{name: vod, origins: [%s], origin_ca: %q, origin_host: example.com, follow_redirects: [%s, %s]}]",
		origin.URL, ca, hostOf(plain.URL), hostOf(secure.URL)), 1))
	redirect(first, "/down", plain.URL+Object("a", 9))
	redirect(first, "/across", secure.URL+Object("a", 9))
	n.Viewer("edge").Get("/down").Want(302, nil)
	n.Viewer("edge").Get("/across").Want(200, Body(Object("a", 9)))
	if plain.WantRequests(t, "/", 0); second.Requests("/")[0].TLS.ServerName == "example.com" {
		t.Error("the other host was taken for origin_host")
	}
}

func TestTwoTargetsWithOneValidatorAreTwoVersions(t *testing.T) {
	mirror := NewOrigin(t)
	n := Start(t, WithService(Single, "follow_redirects: ["+hostOf(mirror.URL)+"]"))
	var control atomic.Value
	mirror.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Cache-Control", control.Load().(string))
		Content(r.URL.Path).Serve(w, r, 2*MiB)
	})
	v := n.Viewer("edge")

	control.Store("no-cache")
	for _, target := range []string{"/one", "/two"} {
		redirect(n.Origin, "/confirmed", mirror.URL+target)
		v.Get("/confirmed").Want(200, Content(target).Bytes(0, 2*MiB))
	}

	control.Store("max-age=3600")
	redirect(n.Origin, "/joined", mirror.URL+"/one")
	v.Get("/joined", "Range", "bytes=0-0").Want(206, nil)
	redirect(n.Origin, "/joined", mirror.URL+"/two")
	r := v.Get("/joined")
	if r.Err != nil || r.StatusCode != 200 {
		r = v.Get("/joined")
	}
	r.Want(200, Content("/two").Bytes(0, 2*MiB))
}

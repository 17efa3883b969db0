package node_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestWhatIsMeantForOneViewerReachesNoOther(t *testing.T) {
	n := Start(t, Tree)
	viewers := []*Viewer{n.Viewer("edge"), n.Viewer("edge2")}
	for i, c := range []struct{ request, field, value string }{
		{"User-Agent", "Cache-Control", "max-age=60, private"},
		{"User-Agent", "Cache-Control", "No-Store"},
		{"User-Agent", "CDN-Cache-Control", "no-store"},
		{"User-Agent", "Set-Cookie", "id=1"},
		{"User-Agent", "Vary", "*"},
		{"User-Agent", "Vary", "user-agent"},
		{"X-Viewer", "Vary", "Accept, X-Viewer"},
		{"Cookie", "Vary", "Cookie"},
		{"Authorization", "Cache-Control", "max-age=60"},
	} {
		path, count := fmt.Sprint("/", i), 300
		arrived := func() (sum float64) {
			for _, edge := range []string{"edge", "edge2"} {
				sum += n.Metric(edge, "vipeer_connections") + n.Metric(edge, "vipeer_requests_total")
			}
			return sum
		}
		var first atomic.Bool
		n.Origin.Handle(path, func(w http.ResponseWriter, r *http.Request) {
			if !first.Swap(true) { // Let the others pile up behind it.
				Eventually(t, "all have arrived", func() bool { return arrived() >= float64((2*i+1)*count) })
			}
			w.Header().Set("Cache-Control", "max-age=60")
			w.Header().Set(c.field, c.value)
			_, _ = io.WriteString(w, r.Header.Get(c.request))
		})
		for range 2 {
			together(count, func(j int) {
				me := fmt.Sprint("viewer=", j)
				viewers[j%2].Get(path, c.request, me, "Connection", "close").Want(200, []byte(me))
			})
		}
	}
}

func TestAnUnshareableAnswerGoesToTheRequestThatCausedIt(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "private")
			Content("a").Serve(w, r, 3*MiB)
		})
		n.Viewer("edge").Get("/a").Want(200, Content("a").Bytes(0, 3*MiB))
		n.Viewer("edge").Get("/a", "Range", "bytes=5-6").Want(206, Content("a").Bytes(5, 7)).WantStatus("fwd=bypass")
		n.Origin.WantRequests(t, "/a", 2)
	})
}

func TestVariantsAreStoredSideBySide(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", "X-Device, Accept-Encoding")
			w.Header().Set("ETag", `"the same for all"`)
			Content(r.Header.Get("X-Device")).Serve(w, r, MiB+5)
		})
		for _, status := range []string{"fwd=", "hit"} {
			for _, device := range []Content{"tv", "phone"} {
				n.Viewer("edge").Get("/a", "X-Device", string(device), "Accept-Encoding", status).Want(200, device.Bytes(0, MiB+5)).WantStatus(status)
			}
		}
	})
}

func TestASharedFetchCarriesOnlyTheSafeFields(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		path := Object("a", 10)
		n.Viewer("edge").Get(path+"?b=1&CMCD=sid%3D1&a=%2f+", "Cookie", "id=1", "X-Forwarded-For", "10.0.0.1", "X-Forwarded-Host", "evil.test",
			"Forwarded", "for=x", "X-Secret", "1", "CMCD-Session", "sid=1", "Accept-Encoding", "gzip", "Accept", "video/*", "User-Agent", "tv").Want(200, nil)
		r := n.Origin.Requests(path)[0]
		r.Header.Del("CDN-Loop")
		if got := fmt.Sprint(r.Header); got != "map[Accept:[video/*] User-Agent:[tv]]" || r.URL.RawQuery != "b=1&a=%2f+" {
			t.Errorf("the origin got the query %q and %s", r.URL.RawQuery, got)
		}
		n.Viewer("edge").Get(path + "?CMCD=other&b=1&a=%2f+").WantStatus("hit")
		n.Viewer("edge").Get(path + "?b=2&a=%2f+").WantStatus("uri-miss")
	})
}

func TestPathsReachTheOriginAsSentAndNeverLeaveTheService(t *testing.T) {
	elsewhere := NewOrigin(t)
	host := strings.TrimPrefix(elsewhere.URL, "http://")
	n := Start(t, strings.Replace(Tree, "SERVICES", "services: [{name: vod, path: /vod, origins: [ORIGIN/media]}, {name: root, origins: [ORIGIN], path: /all/}]", 1))
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.TrimPrefix(r.RequestURI, n.Origin.URL))
	})
	v := n.Viewer("edge")
	get := func(target string) *Reply {
		return v.Raw("GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n").Finish()
	}
	for _, rest := range []string{"a/b", "a%2Fb", "a%2fb", "a//b", "/a/b", "a+b", "caf\xc3\xa9", "caf%C3%A9", "a?", "a?b?c", "..a/b..", "./a", "@" + host} {
		get("/vod/"+rest).Want(200, []byte("/media/"+rest))
	}
	get("/all//"+host+"/x").Want(200, []byte("//"+host+"/x"))
	get(elsewhere.URL+"/vod/x").Want(200, []byte("/media/x"))
	for _, rest := range []string{"../x", "a/../../x", "%2e%2e/x", ".%2E%2fx", "..%5cx", "..;/x", "%252e%252e%252fx", "a/.."} {
		get("/vod/"+rest).Want(400, nil)
	}
	get("/vodx/a").Want(404, nil)

	n.Origin.Handle("/media/away", http.RedirectHandler(elsewhere.URL+"/x", http.StatusFound).ServeHTTP)
	n.Origin.Handle("/media/moved", http.RedirectHandler(n.Origin.URL+"/media/here?x=1", http.StatusFound).ServeHTTP)
	get("/vod/away").Want(302, nil).WantField("Location", elsewhere.URL+"/x")
	if to := get("/vod/moved").Header.Get("Location"); to != "/vod/here?x=1" {
		t.Errorf("a redirect within the origin leads to %s", to)
	}
	elsewhere.WantRequests(t, "/", 0)
}

func TestOtherMethodsPassOnlyWhereTheServiceAllows(t *testing.T) {
	n := Start(t, strings.Replace(Tree, "SERVICES", `services: [{name: vod, origins: [ORIGIN]}, {name: api, path: /api/, origins: [ORIGIN], methods: ["*"]}]`, 1))
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, r.Method, r.Header.Get("Cookie"), r.Header.Get("X-Forwarded-For"), len(body))
	})
	v := n.Viewer("edge")
	v.Open("POST", "/a", strings.NewReader("x")).Finish().Want(405, nil).WantField("Allow", "GET, HEAD, OPTIONS")
	v.Open("OPTIONS", "/a", nil).Finish().Want(200, []byte("OPTIONS0"))
	v.Open("POST", "/api/a", strings.NewReader(strings.Repeat("x", MiB)), "Cookie", "id", "X-Forwarded-For", "forged", "Expect", "100-continue").
		Finish().Want(200, []byte("POSTid1048576")).WantStatus("fwd=method")
}

func TestRequestsPastALimitAreRefusedClearly(t *testing.T) {
	n := Start(t, Single)
	v := n.Viewer("edge")
	for request, status := range map[string]int{
		"GET /" + strings.Repeat("a", 9000) + " HTTP/1.1\r\nHost: x\r\n\r\n":          414,
		"GET / HTTP/1.1\r\nHost: x\r\nX: " + strings.Repeat("a", 50_000) + "\r\n\r\n": 431,
		"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2000000\r\n\r\n":               413,
		"GET / HTTP/1.1\r\n\r\n": 400,
		"GET / HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n": 400,
		"nonsense\r\n\r\n": 400,
	} {
		v.Raw(request).Finish().Want(status, nil)
	}
	n.Origin.WantRequests(t, "/", 0)
}

func TestADeadOriginGives503AndKeepsItsAddressToItself(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		n.Origin.Close()
		r := n.Viewer("edge").Get("/a").Want(503, nil).WantStatus("detail=origin-failed")
		if strings.Contains(fmt.Sprint(r.Header, string(r.Bytes)), "127.0.0.1") {
			t.Errorf("the response names the origin: %v %s", r.Header, r.Bytes)
		}
	})
}

func TestARequestThatAProxyCouldReadOtherwiseIsRefused(t *testing.T) {
	n := Start(t, Single)
	for _, fields := range []string{"Transfer-Encoding: identity\r\n", "Accept: a,\r\n b\r\n", "Accept: a,\r\n\tb\r\n"} {
		n.Viewer("edge").Raw("GET "+Object("a", 10)+" HTTP/1.1\r\nHost: a\r\n"+fields+"\r\n").Finish().Want(400, nil)
	}
}

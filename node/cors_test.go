package node_test

import (
	"net/http"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

const allow = "Access-Control-Allow-Origin"

// allowTwo lets a.test and b.test in, as a bucket does: only when they ask.
func allowTwo(n *Network, vary bool) {
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		if site := r.Header.Get("Origin"); site == "http://a.test" || site == "http://b.test" {
			w.Header().Set(allow, site)
		}
		if vary {
			w.Header().Set("Vary", "Origin")
		}
		if r.Method != http.MethodOptions {
			Content("a").Serve(w, r, 1000)
		}
	})
}

func TestEachSiteGetsItsOwnCORSWithOneStoredBody(t *testing.T) {
	sites := []string{"", "http://a.test", "http://evil.test", "http://b.test"}
	for _, vary := range []bool{false, true} {
		Everywhere(t, func(t *testing.T, n *Network) {
			allowTwo(n, vary)
			for first := range sites {
				path := "/" + string(rune('a'+first))
				for i := range 2 * len(sites) {
					site, fields := sites[(first+i)%len(sites)], []string{}
					if site != "" {
						fields = []string{"Origin", site}
					}
					r := n.Viewer("edge").Get(path, fields...).Want(200, Content("a").Bytes(0, 1000))
					if site == "http://evil.test" {
						site = ""
					}
					if r.WantField(allow, site); site != "" {
						r.WantField("Access-Control-Expose-Headers", "Age").WantField("Access-Control-Expose-Headers", "Date").WantField("Vary", "Origin")
					}
				}
				if asked := len(n.Origin.Requests(path)); asked > len(sites) {
					t.Errorf("%d requests for %d sites", asked, len(sites))
				}
			}
			if n.Origin.Sent() != 4000 {
				t.Errorf("the origin sent %d bytes for four objects", n.Origin.Sent())
			}
			n.Origin.Close()
			n.Viewer("edge").Get("/new", "Origin", "http://a.test").Want(503, nil).WantField(allow, "http://a.test")
			n.Viewer("edge").Get("/new", "Origin", "http://evil.test").Want(503, nil).WantField(allow, "")
		})
	}
}

func TestABodyThatDiffersBySiteReachesNoOtherSite(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", "Origin")
			if r.URL.Path == "/untagged" {
				w.Header()["Etag"] = nil
			}
			Content(r.Header.Get("Origin")).Serve(w, r, 100)
		})
		for _, path := range []string{"/tagged", "/untagged"} {
			for _, site := range []Content{"http://a.test", "http://b.test", "http://a.test"} {
				n.Viewer("edge").Get(path, "Origin", string(site)).Want(200, site.Bytes(0, 100))
			}
			n.Viewer("edge").Get(path).Want(200, Content("").Bytes(0, 100))
		}
	})
}

func preflight(v *Viewer, site string) *Reply {
	return v.Open("OPTIONS", "/a", nil, "Origin", site, "Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "cmcd-request,x-other").Finish()
}

func TestPreflightsDoNotReachTheOriginEachTime(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		allowTwo(n, false)
		for range 3 {
			r := preflight(n.Viewer("edge"), "http://a.test").Want(200, nil).WantField(allow, "http://a.test")
			if got := r.Header.Get("Access-Control-Allow-Headers"); got != "cmcd-request" {
				t.Errorf("the allowed fields are %q", got)
			}
			preflight(n.Viewer("edge"), "http://evil.test").WantField(allow, "").WantField("Access-Control-Allow-Headers", "")
		}
		n.Origin.WantRequests(t, "/", 2)
	})
}

func TestAServicesOwnListReplacesTheOrigins(t *testing.T) {
	EverywhereWith(t, `cors: ["HTTP://c.test:80/"]`, func(t *testing.T, n *Network) {
		allowTwo(n, true)
		v := n.Viewer("edge")
		for site, want := range map[string]string{"http://a.test": "", "http://c.test": "http://c.test"} {
			v.Get("/a", "Origin", site).Want(200, nil).WantField(allow, want)
			v.Get("/a", "Origin", site, "Authorization", "x").Want(200, nil).WantField(allow, want)
			v.Open("PUT", "/a", nil, "Origin", site).Finish().Want(405, nil).WantField(allow, want)
			preflight(v, site).Want(204, nil).WantField(allow, want)
		}
		n.Origin.WantRequests(t, "/", 3)
	})
}

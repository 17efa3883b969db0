package node_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/tracker"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

func mpdOf(attributes, top, list string) string {
	return `<MPD xmlns="urn:mpeg:dash:schema:mpd:2011"` + attributes + `>` + top + `<Period><AdaptationSet><Representation id="1"><SegmentList>` +
		list + `</SegmentList></Representation></AdaptationSet></Period></MPD>`
}

const (
	oneSegment = `<SegmentURL media="1.m4s"/>`
	variants   = "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlow/a.m3u8\n"
)

func playlistOf(uris ...string) string {
	return "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n" + strings.Join(uris, "\n#EXTINF:2,\n") + "\n#EXT-X-ENDLIST\n"
}

// mediaOf follows a manifest as a player would, and returns its segments' URLs.
func mediaOf(t *testing.T, address string) (media []string) {
	t.Helper()
	r := NewViewer(t, "").Get(address)
	if to := r.Header.Get("Location"); to != "" {
		return mediaOf(t, manifest.Resolve(address, to))
	}
	listing, err := manifest.List(r.Want(200, nil).Bytes, address)
	if err != nil {
		t.Fatalf("%s: %v", address, err)
	}
	for _, child := range listing.Manifests {
		media = append(media, mediaOf(t, child)...)
	}
	return append(media, listing.Media...)
}

func trackerIn(n *Network) *Viewer { return n.Viewer(n.Fleet.With(fleet.Tracker)[0].Name) }

// echoTargets makes the origin answer what it has no handler for with the target.
func echoTargets(n *Network) {
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=60")
		_, _ = io.WriteString(w, r.RequestURI)
	})
}

func TestEveryMediaURLEndsAtAnEdgeAndNamesTheSameObject(t *testing.T) {
	for _, layout := range []string{Single, Tree} {
		n := Start(t, strings.Replace(layout, "SERVICES", "services: [{name: vod, path: /tv/, origins: [ORIGIN/root/]}]", 1))
		echoTargets(n)
		o := n.Origin.URL
		n.Origin.Handle("/root/old.mpd", http.RedirectHandler("/root/film/plain.mpd", http.StatusFound).ServeHTTP)
		n.Origin.Handle("/root/old.m3u8", http.RedirectHandler(o+"/root/film/top.m3u8", http.StatusFound).ServeHTTP)
		serveText(n, "/root/film/low/a.m3u8", playlistOf("/root/film/1.m4s"))
		for file, text := range map[string]string{
			"film/plain.mpd":            mpdOf("", "", oneSegment),
			"absolute.mpd":              mpdOf("", "<BaseURL>"+o+"/root/film/</BaseURL>", oneSegment),
			"rooted.mpd":                mpdOf("", "<BaseURL>/root/film/file.mp4</BaseURL>", oneSegment),
			"schemeless.mpd":            mpdOf("", "<BaseURL><![CDATA["+strings.TrimPrefix(o, "http:")+"/root/film/]]></BaseURL>", oneSegment),
			"a/b/climbing.mpd":          mpdOf("", "<BaseURL>../</BaseURL>", `<SegmentURL media="../film/1.m4s"/>`),
			"film/windows.MPD":          "\ufeff<?xml version=\"1.0\"?>\r\n" + mpdOf(` x:undeclared="1"`, "\r\n", oneSegment),
			"film/prefixed.mpd":         strings.NewReplacer("</", "</d:", "<", "<d:", "xmlns", "xmlns:d").Replace(mpdOf("", "", oneSegment)),
			"film/manifest(format=mpd)": mpdOf("", "", oneSegment),
			"film/top.m3u8":             variants,
			"film/windows.m3u":          "\ufeff" + strings.ReplaceAll(playlistOf(o+"/root/film/1.m4s"), "\n", "\r\n"),
			"film/play?format=m3u8":     playlistOf("1.m4s"),
			"old.mpd":                   "",
			"old.m3u8":                  "",
		} {
			if path, _, _ := strings.Cut(file, "?"); text != "" {
				serveWith(n, "/root/"+path, text, "Content-Type", "video/mp4")
			}
			serveText(n, "/root/film/plain.mpd", mpdOf("", "", oneSegment))
			serveText(n, "/root/film/top.m3u8", variants)
			media := mediaOf(t, trackerIn(n).URL+"/tv/"+file)
			if len(media) == 0 || media[0] != n.Viewer("edge").URL+"/tv/film/1.m4s" {
				t.Errorf("%s leads to %q", file, media)
			}
			for _, address := range media {
				NewViewer(t, "").Get(address).Want(200, []byte("/root/film/1.m4s"))
			}
		}
	}
}

func TestAllButTheURLsReachesThePlayerAsItWasWritten(t *testing.T) {
	n := Start(t, Tree)
	kept := []string{
		`<!-- ours --><ContentProtection schemeIdUri="urn:uuid:1"><cenc:pssh>AA==</cenc:pssh><Laurl>` + n.Origin.URL + `/licence</Laurl></ContentProtection>`,
		`<UTCTiming value="` + n.Origin.URL + `/time"/>`, `<SegmentTemplate media="$Number%05d$.m4s" initialization="http://ads.test/i.mp4"/>`,
	}
	serveText(n, "/a.mpd", "<MPD><Period><AdaptationSet>"+kept[0]+kept[2]+`<Representation id="1"/></AdaptationSet></Period>`+kept[1]+"</MPD>")
	lines := []string{`#EXT-X-DEFINE:NAME="n",VALUE="1"`, `#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://key"`, "#EXT-X-OURS:a=b", "http://ads.test/1.ts", "/{$n}.ts"}
	serveText(n, "/a.m3u8", "#EXTM3U\n"+strings.Join(lines[:3], "\n")+"\n#EXTINF:2,\n"+lines[3]+"\n#EXTINF:2,\n"+n.Origin.URL+lines[4]+"\n")
	for path, parts := range map[string][]string{"/a.mpd": kept, "/a.m3u8": lines} {
		text := string(n.Viewer("pop").Get(path).Want(200, nil).WantField("Cache-Control", "private").Bytes)
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s is missing from\n%s", part, text)
			}
		}
	}
}

var steeringURL = regexp.MustCompile(`http://[^"<]*/_steering/[^"<]*`)

func TestALivePlayerStaysWithTheTrackerAndIsSteeredInEveryUpdate(t *testing.T) {
	n := Start(t, Tree)
	var updates atomic.Int64
	n.Origin.Handle("/live/a.mpd", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = io.WriteString(w, mpdOf(fmt.Sprintf(` type="dynamic" minimumUpdatePeriod="PT0S" id="%d"`, updates.Add(1)),
			"<Location>"+n.Origin.URL+"/live/a.mpd</Location><PatchLocation>a.mpp</PatchLocation>", oneSegment))
	})
	v := n.Viewer("pop")
	first := v.Get("/live/a.mpd")
	var next *Reply
	Eventually(t, "the manifest changes", func() bool { next = v.Get("/live/a.mpd"); return string(next.Bytes) != string(first.Bytes) })
	for _, r := range []*Reply{first, next} {
		text := string(r.Bytes)
		if !strings.Contains(text, ">"+v.URL+"/live/a.mpd</Location>") || strings.Contains(text, "PatchLocation") || !steeringURL.MatchString(text) ||
			!strings.Contains(text, `serviceLocation="edge"`) || !strings.Contains(text, `serviceLocation="edge2"`) {
			t.Errorf("the manifest is\n%s", text)
		}
	}
	if first.Header.Get("ETag") == next.Header.Get("ETag") {
		t.Error("two updates share an ETag")
	}
}

func behindProxy(layout string) string {
	return strings.Replace(layout, "name: pop,", "name: pop, proxies: [127.0.0.1],", 1)
}

func TestTheSteeringServerRanksTheListedEdgesForWhoeverAsks(t *testing.T) {
	n := Start(t, behindProxy(Tree))
	serveText(n, "/film/top.m3u8", variants)
	v := NewViewer(t, string(steeringURL.Find(n.Viewer("pop").Get("/film/top.m3u8").Bytes)))
	for viewer, want := range map[string][]string{"127.0.0.9": {"edge", "edge2"}, "10.2.0.1:443": {"edge2", "edge"}} {
		r := v.Get("?_HLS_pathway=edge&_HLS_throughput=", "X-Forwarded-For", viewer).Want(200, nil).
			WantField("Cache-Control", "no-store").WantField("Content-Type", "application/json").WantField(allow, "*")
		var got tracker.Steering
		if err := json.Unmarshal(r.Bytes, &got); err != nil || got.Version != 1 || got.TTL != 10 || got.ReloadURI != v.URL || !slices.Equal(got.Priority, want) {
			t.Errorf("%s is told %s", viewer, r.Bytes)
		}
	}
	v.Open("OPTIONS", "", nil, "Origin", "http://tv.test", "Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "cmcd-session").
		Finish().Want(204, nil).WantField(allow, "http://tv.test").WantField("Access-Control-Allow-Headers", "cmcd-session")
	v.Open("POST", "", nil).Finish().Want(405, nil)
	v.Get("/a/b").Want(400, nil)
	n.Origin.WantRequests(t, "/", 1)
}

func TestAnEdgeKeepsPlaylistsOnItselfAndLeavesRelativeOnesAlone(t *testing.T) {
	// Here edge2 is also a tracker, and not the viewer's best edge.
	for _, layout := range []string{Tree, strings.Replace(Tree, "edge2, roles: [edge]", "edge2, roles: [edge, tracker]", 1)} {
		n := Start(t, layout)
		serveText(n, "/relative.m3u8", playlistOf("1.ts"))
		serveText(n, "/absolute.m3u8", playlistOf(n.Origin.URL+"/1.ts"))
		serveText(n, "/broken.m3u8", "<html>")
		v := n.Viewer("edge2")
		for range 3 {
			v.Get("/relative.m3u8").Want(200, []byte(playlistOf("1.ts"))).WantField("ETag", "origin").WantField("Cache-Control", "public, max-age=60")
			v.Get("/relative.m3u8", "If-None-Match", `"origin"`).Want(304, nil)
			v.Get("/broken.m3u8").Want(200, []byte("<html>"))
			for _, host := range []string{"a.test", "b.test:81"} {
				v.Get("/absolute.m3u8", "Host", host).Want(200, []byte(playlistOf("http://"+host+"/1.ts"))).WantField("Cache-Control", "private")
			}
		}
		n.Origin.WantRequests(t, "/", 3)
		if got := n.Metric("edge2", "vipeer_manifests_total", "unreadable"); got != 3 {
			t.Errorf("%v manifests were counted as unreadable", got)
		}
	}
}

func TestAnEdgePassesOnAPlaylistThatIsTooLargeToRewrite(t *testing.T) {
	n := Start(t, Tree)
	text := "#EXTM3U\n" + strings.Repeat("#\n", 9*MiB)
	serveText(n, "/a.m3u", text)
	n.Viewer("edge").Get("/a.m3u").Want(200, []byte(text))
}

func TestATokenOnTheTopManifestReachesEverySegmentAndIsCheckedOnHits(t *testing.T) {
	for _, layout := range []string{Single, Tree} {
		n := Start(t, strings.NewReplacer("name: edge,", "name: edge, access_log: edge.log,").Replace(WithService(layout, "carry_query: [tok]")))
		const token = "tok=secret%2F~1"
		files := map[string]string{
			"/film/a.mpd": mpdOf("", "", oneSegment), "/film/top.m3u8": variants, "/film/low/a.m3u8": playlistOf("../1.m4s", "/film/1.m4s?v=2"), "/film/1.m4s": "media",
		}
		n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !slices.Contains(strings.Split(r.URL.RawQuery, "&"), token):
				http.Error(w, "no", http.StatusForbidden)
			case r.URL.Path == "/old.m3u8":
				http.Redirect(w, r, "/film/top.m3u8", http.StatusFound)
			default:
				w.Header().Set("Cache-Control", "max-age=60")
				_, _ = io.WriteString(w, files[r.URL.Path])
			}
		})
		v := NewViewer(t, "")
		var segment string
		for _, top := range []string{"/film/top.m3u8", "/old.m3u8", "/film/a.mpd"} {
			media := mediaOf(t, trackerIn(n).URL+top+"?other=1&"+token)
			for _, segment = range media {
				v.Get(segment+map[bool]string{false: "?", true: "&"}[strings.Contains(segment, "?")]+"CMCD="+url.QueryEscape(`nor="`+segment+`"`)).Want(200, []byte("media"))
			}
			if len(media) == 0 {
				t.Fatalf("%s names no media", top)
			}
		}
		v.Get(segment).WantStatus("hit")
		if name, err := edge.NamesOf(n.Fleet).Of("", segment); err != nil || name != "/vod/film/1.m4s?"+token {
			t.Errorf("%s is named %s: %v", segment, name, err)
		}
		carried := regexp.MustCompile(`_query/([^/]*)`).FindStringSubmatch(segment)[1]
		v.Get(segment+"?tok=wrong").Want(403, nil)
		v.Get(strings.Replace(segment, carried, "dG9rPXg", 1)).Want(403, nil)
		v.Get(strings.Replace(segment, carried, carried+"!", 1)).Want(400, nil)
		n.Viewer("edge").Get("/film/1.m4s").Want(403, nil)
		if _, text := logOf(t, n, "edge"); strings.Contains(text, "secret") || strings.Contains(text, carried) || !strings.Contains(text, "/film/1.m4s") {
			t.Errorf("the log is\n%s", text)
		}
	}
}

func TestTokensAreNotCarriedUnlessAServiceSaysSo(t *testing.T) {
	n := Start(t, Tree)
	echoTargets(n)
	serveText(n, "/film/a.mpd", mpd)
	wantBases(t, n.Viewer("pop").Get("/film/a.mpd?tok=x"), n.Viewer("edge").URL+"/film/")
	n.Viewer("edge").Get("/.vipeer/_query/dG9rPXg/film/1.m4s").Want(200, []byte("/film/1.m4s"))
}

func TestACrowdCostsOneRewriteForEachShape(t *testing.T) {
	n := Start(t, behindProxy(Tree))
	serveText(n, "/film/a.mpd", mpd)
	v, edges := n.Viewer("pop"), []string{n.Viewer("edge").URL, n.Viewer("edge2").URL}
	together(100, func(i int) {
		wantBases(t, v.Get("/film/a.mpd", "X-Forwarded-For", fmt.Sprint([]string{"127.0.1.", "10.2.0."}[i%2], i)), edges[i%2]+"/film/")
	})
	if r := v.Get("/film/a.mpd").WantStatus("pop; hit").WantField("Age", ""); len(r.Header["Date"]) != 1 {
		t.Errorf("the header is %v", r.Header)
	}
	if got := n.Metric("pop", "vipeer_manifest_rewrites_total"); got != 2 {
		t.Errorf("the manifest was rewritten %v times, want 2", got)
	}
}

func TestAKeptRewriteNeverOutlivesItsManifestOrReachesAnotherViewer(t *testing.T) {
	n := Start(t, WithService(Tree, "methods: [GET, POST]"))
	var folder atomic.Value
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"never changes"`)
		w.Header().Set("Cache-Control", map[bool]string{false: "max-age=60", true: "private"}[r.URL.Path == "/private.mpd"])
		w.Header().Set("Vary", "Accept-Language")
		_, _ = fmt.Fprint(w, mpdOf("", fmt.Sprint("<BaseURL>", folder.Load(), r.Header.Get("Accept-Language"), r.Header.Get("Authorization"), "/</BaseURL>"), oneSegment))
	})
	v, edge := n.Viewer("pop"), n.Viewer("edge").URL
	for _, now := range []string{"a", "b"} {
		folder.Store(now)
		n.Viewer("edge").Open("POST", "/a.mpd", nil).Finish().Want(200, nil) // It drops the copies on its way.
		for range 2 {
			wantBases(t, v.Get("/a.mpd"), edge+"/"+now+"/")
			wantBases(t, v.Get("/a.mpd", "Accept-Language", "fr"), edge+"/"+now+"fr/")
			wantBases(t, v.Get("/a.mpd", "Authorization", "me"), edge+"/"+now+"me/")
			wantBases(t, v.Get("/private.mpd"), edge+"/"+now+"/")
		}
	}
	n.Origin.WantRequests(t, "/private.mpd", 4)
}

func TestAHitOnAManifestAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	n := Start(t, behindProxy(WithService(Tree, "carry_query: [tok]")))
	serveText(n, "/a.mpd", mpd+strings.Repeat("\n", 2000))
	serveText(n, "/a.m3u8", playlistOf("1.ts"))
	for _, c := range []struct{ node, target, fields string }{
		{"pop", "/a.mpd?tok=1", "X-Forwarded-For: 10.2.0.1, 127.0.0.1\r\nX-Forwarded-Proto: https\r\nAccept-Encoding: gzip, br\r\n"},
		{"pop", "/a.m3u8", "X-Forwarded-For: [2001:db8::1]:80\r\nOrigin: http://a.test\r\n"},
		{"edge", "/.vipeer/_query/dG9rPXg/a.m3u8", ""},
	} {
		text := "GET " + c.target + " HTTP/1.1\r\nHost: x\r\n" + c.fields + "\r\n"
		body := n.Viewer(c.node).Raw(text).Finish().Want(200, nil).Bytes
		conn, buffer, request := n.Viewer(c.node).Dial(""), make([]byte, 1<<16), []byte(text)
		hits := func() {
			for range 100 {
				_, _ = conn.Write(request)
				for got := 0; got < len(body) || string(buffer[got-len(body):got]) != string(body); {
					more, err := conn.Read(buffer[got:])
					if got += more; err != nil {
						t.Fatal(err)
					}
				}
			}
		}
		// The whole process is counted, and its nodes do other things now and then.
		Eventually(t, c.target+" is served without allocating", func() bool { return testing.AllocsPerRun(1, hits) == 0 })
	}
}

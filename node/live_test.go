package node_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

const livePlaylist = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n1.m4s\n"

func serveWith(n *Network, path, text string, fields ...string) {
	n.Origin.Handle(path, func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(fields); i += 2 {
			w.Header().Add(fields[i], fields[i+1])
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	})
}

func TestEveryViewerOfASegmentBeingWrittenGetsEachPieceAsItLands(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		pieces := make(chan string)
		n.Origin.Handle("/1.m4s", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "no-cache")
			for piece := range pieces {
				Send(w, []byte(piece))
			}
		})
		var viewers []*Reply
		for i := range 5 {
			go func() { pieces <- fmt.Sprint("piece", i) }()
			for _, r := range viewers {
				r.Take(6)
			}
			viewers = append(viewers, n.Viewer("edge").Open("GET", "/1.m4s", nil).Take(6*(i+1)))
		}
		close(pieces)
		for _, r := range viewers {
			r.Finish().Want(200, []byte("piece0piece1piece2piece3piece4"))
		}
		n.Origin.WantRequests(t, "/", 1)
	})
}

func TestABoundedRangeOfAnArrivingBodyHasAnUnknownTotal(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		body := Content("a").Bytes(0, MiB+100)
		release := held(n, "/a", body, MiB+50, false)
		v := n.Viewer("edge")
		v.Get("/a", "Range", "bytes=10-19").Want(206, body[10:20]).WantField("Content-Range", "bytes 10-19/*")
		v.Get("/a", "Range", "bytes=1048570-1048580").Want(206, body[1048570:1048581]).WantField("Content-Range", "/*")
		release()
		v.Get("/a", "Range", "bytes=5-3000000").Want(206, body[5:]).WantField("Content-Range", fmt.Sprint("/", len(body)))

		n.Origin.Handle("/b", func(w http.ResponseWriter, r *http.Request) {
			var first, last int64
			_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/*", first, min(last, 99)))
			w.WriteHeader(http.StatusPartialContent)
			_, _ = w.Write(body[first : min(last, 99)+1])
		})
		v.Get("/b", "Range", "bytes=10-19").Want(206, body[10:20]).WantField("Content-Range", "bytes 10-19/*")
	})
}

func TestAnExpiredManifestCostsOneConditionalRequest(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		const viewers = 50
		n.Origin.Handle("/a.m3u8", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", map[bool]string{false: "max-age=0", true: "max-age=60"}[r.Header.Get("If-None-Match") != ""])
			Content("a").Serve(w, r, 100)
		})
		v := n.Viewer("edge")
		v.Get("/a.m3u8")
		together(viewers, func(int) { v.Get("/a.m3u8").Want(200, Content("a").Bytes(0, 100)) })
		if n.Origin.WantRequests(t, "/", 2); n.Origin.Sent() != 100 {
			t.Errorf("the origin sent %d bytes", n.Origin.Sent())
		}
	})
}

func TestA404IsSharedAndLivesUnderASecond(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v := n.Viewer("edge")
		together(30, func(int) { v.Get("/7.m4s").Want(404, nil) })
		if asked := len(n.Origin.Requests("/")); asked > 5 {
			t.Errorf("30 viewers made %d requests", asked)
		}
		serveWith(n, "/7.m4s", "there")
		time.Sleep(time.Second)
		v.Get("/7.m4s").Want(200, []byte("there"))
	})
}

func TestALiveManifestIsKeptForHalfItsPeriodByUsAndByPlayers(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v := n.Viewer("edge")
		serveWith(n, "/none.m3u8", livePlaylist)
		serveWith(n, "/day", livePlaylist, "Content-Type", "application/vnd.apple.mpegurl", "Cache-Control", "s-maxage=86400", "Expires", "Thu, 01 Jan 2099 00:00:00 GMT")
		serveWith(n, "/day.mpd", `<MPD type="dynamic" minimumUpdatePeriod="PT6S"/>`, "Cache-Control", "max-age=86400")
		for _, path := range []string{"/none.m3u8", "/day", "/day.mpd"} {
			for _, part := range []string{"bytes=0-9", ""} {
				if r := v.Get(path, "Range", part).WantField("Expires", ""); r.Header.Get("Cache-Control") != "max-age=3" {
					t.Errorf("%s: Cache-Control is %q", path, r.Header.Get("Cache-Control"))
				}
			}
		}
		serveWith(n, "/ended.m3u8", livePlaylist+"#EXT-X-ENDLIST\n", "Cache-Control", "max-age=86400")
		v.Get("/ended.m3u8").WantField("Cache-Control", "max-age=86400")
	})
}

func TestTheCapOnALiveManifestSurvivesA304(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		serveWith(n, "/a.m3u8", strings.Replace(livePlaylist, ":6", ":0.02", 1), "Cache-Control", "max-age=86400", "ETag", `"1"`)
		Eventually(t, "it has been confirmed twice", func() bool {
			n.Viewer("edge").Get("/a.m3u8").Want(200, nil).WantField("Cache-Control", "max-age=0")
			return len(n.Origin.Requests("/")) >= 3
		})
	})
}

func TestBlockingReloadsAreForwardedCollapsedAndWaitedFor(t *testing.T) {
	EverywhereWith(t, `ignore_query: ["*"]`, func(t *testing.T, n *Network) {
		ready := make(chan struct{})
		n.Origin.Handle("/a.m3u8", func(w http.ResponseWriter, r *http.Request) {
			<-ready
			w.Header().Set("Cache-Control", "no-cache")
			_, _ = io.WriteString(w, livePlaylist+"#"+r.URL.RawQuery)
		})
		go func() {
			Eventually(t, "all wait", func() bool { return n.Metric("edge", "vipeer_connections") >= 40 })
			close(ready)
		}()
		v := n.Viewer("edge")
		for range 2 { // The second time, they are a moment late.
			together(40, func(i int) {
				query := fmt.Sprint("_HLS_msn=5&_HLS_part=", i%2, "&_HLS_skip=YES")
				v.Get("/a.m3u8?viewer="+fmt.Sprint(i)+"&"+query).Want(200, []byte(livePlaylist+"#"+query))
			})
		}
		n.Origin.WantRequests(t, "/", 2)
	})
}

func TestLiveContentSkipsItsHomeAndIsHeldEvenWhereNoStoreTakesIt(t *testing.T) {
	n := Start(t, strings.ReplaceAll(WithService(Tree, "live: [/objects/]"), "64MiB", "1MiB"))
	for i := range 8 {
		for range 3 {
			n.Viewer("edge").Fetch(Object(i, MiB))
		}
	}
	if sent := n.Metric("core", "vipeer_face_sent_bytes_total"); sent != 8*MiB || n.Metric("edge2", "vipeer_interests_total") > 0 {
		t.Errorf("the core sent %v bytes, or the other edge was asked", sent)
	}
}

func TestAStaleCopyStandsInForADeadOriginOnlyWhereAllowed(t *testing.T) {
	for keys, allowed := range map[string][]bool{"": {true, false, false}, "stale_if_error: 1h": {true, true, false}} {
		EverywhereWith(t, keys, func(t *testing.T, n *Network) {
			controls := []string{"max-age=0, stale-if-error=60", "max-age=0", "max-age=0, must-revalidate"}
			for i, control := range controls {
				serveWith(n, fmt.Sprint("/", i), "old", "Cache-Control", control, "ETag", `"1"`)
				n.Viewer("edge").Get(fmt.Sprint("/", i)).Want(200, nil)
				n.Origin.Handle(fmt.Sprint("/", i), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
			}
			for _, harm := range []func(){func() {}, n.Origin.Close} {
				harm()
				for i := range controls {
					if r := n.Viewer("edge").Get(fmt.Sprint("/", i)); allowed[i] {
						r.Want(200, []byte("old")).WantStatus("detail=stale")
					} else {
						r.Want(503, nil)
					}
				}
			}
		})
	}
}

func TestStaleWhileRevalidateDoesNotWaitForTheOrigin(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		var asked atomic.Int32
		answer := make(chan struct{})
		n.Origin.Handle("/a", func(w http.ResponseWriter, _ *http.Request) {
			if w.Header().Set("Cache-Control", "max-age=0, stale-while-revalidate=60"); asked.Add(1) > 1 {
				<-answer
				w.Header().Set("Cache-Control", "max-age=60")
			}
			_, _ = fmt.Fprint(w, asked.Load())
		})
		v := n.Viewer("edge")
		v.Get("/a")
		for range 5 {
			v.Get("/a").Want(200, []byte("1")).WantStatus("hit; ttl=-1")
		}
		close(answer)
		Eventually(t, "it is refreshed", func() bool { return string(v.Get("/a").Bytes) == "2" })
		n.Origin.WantRequests(t, "/", 2)
	})
}

func TestALivePlaylistWithNoCacheIsStillSharedForAMoment(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		var asked atomic.Int64
		n.Origin.Handle("/a.m3u8", func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			w.Header().Set("Cache-Control", "no-cache")
			_, _ = io.WriteString(w, livePlaylist)
		})
		v, began := n.Viewer("edge"), time.Now()
		for range 100 {
			v.Get("/a.m3u8").Want(200, []byte(livePlaylist)).WantField("Cache-Control", "no-cache")
		}
		if most := 2 + int64(time.Since(began)/(100*time.Millisecond)); asked.Load() > most {
			t.Errorf("the origin was asked %d times", asked.Load())
		}
	})
}

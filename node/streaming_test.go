package node_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

// held serves the first part of a body, and the rest once it is released.
func held(n *Network, path string, body []byte, first int, length bool) (release func()) {
	gate := make(chan struct{})
	n.Origin.Handle(path, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "video/mp4"); length {
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		}
		Send(w, body[:first])
		select {
		case <-gate:
			Send(w, body[first:])
		case <-r.Context().Done():
		}
	})
	return sync.OnceFunc(func() { close(gate) })
}

func TestManyViewersOfAColdObjectShareOneFetchAsItArrives(t *testing.T) {
	for _, length := range []bool{true, false} {
		for _, ram := range []string{"64MiB", "1MiB"} {
			n := Start(t, strings.ReplaceAll(Tree, "64MiB", ram))
			body := Content("a").Bytes(0, MiB+1000)
			release := held(n, "/a", body, 10, length)
			viewers, replies := []*Viewer{n.Viewer("edge"), n.Viewer("edge2")}, make([]*Reply, 200)
			together(len(replies), func(i int) { replies[i] = viewers[i%2].Open("GET", "/a", nil).Take(10) })
			release()
			together(len(replies), func(i int) { replies[i].Finish().Want(200, body) })
			n.Origin.WantRequests(t, "/a", 1)
		}
	}
}

func TestAFillOutlivesItsFirstViewerAndIgnoresAStalledOne(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		body := Content("a").Bytes(0, 30*MiB)
		release := held(n, "/a", body, 10, true)
		v := n.Viewer("edge")
		first := v.Open("GET", "/a", nil).Take(10)
		stalled, last := v.Open("GET", "/a", nil).Take(10), v.Open("GET", "/a", nil).Take(10)
		_ = first.Body.Close()
		release()
		last.Finish().Want(200, body)
		stalled.Finish().Want(200, body)
		n.Origin.WantRequests(t, "/a", 1)
	})
}

func TestABrokenBodyIsResumedOrBrokenOffButNeverPassedOffAsWhole(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		body := Content("a").Bytes(0, 3*MiB)
		for _, c := range []struct{ name, length, tag string }{
			{"resumable", fmt.Sprint(len(body)), `"1"`}, {"plain", fmt.Sprint(len(body)), ""}, {"chunked", "", ""},
		} {
			var asked atomic.Int32
			n.Origin.Handle("/"+c.name, func(w http.ResponseWriter, r *http.Request) {
				w.Header()["Etag"] = strings.Fields(c.tag)
				if asked.Add(1) > 1 {
					Content("a").Serve(w, r, 3*MiB)
					return
				}
				w.Header()["Content-Length"] = strings.Fields(c.length)
				Send(w, body[:MiB+500])
				panic(http.ErrAbortHandler)
			})
			r := n.Viewer("edge").Get("/" + c.name)
			if c.tag != "" {
				r.Want(200, body)
			} else if r.Err == nil || !bytes.HasPrefix(body, r.Bytes) {
				t.Errorf("%s: %d bytes and the error %v", c.name, len(r.Bytes), r.Err)
			}
			n.Viewer("edge").Get("/"+c.name).Want(200, body)
		}
	})
}

func TestAnOldViewerCanTellThatABodyOfUnknownLengthBroke(t *testing.T) {
	n := Start(t, Single)
	seen := make(chan struct{})
	n.Origin.Handle("/a", func(w http.ResponseWriter, _ *http.Request) {
		Send(w, []byte("ab"))
		<-seen
		panic(http.ErrAbortHandler)
	})
	r := n.Viewer("edge").Raw("GET /a HTTP/1.0\r\n\r\n").Take(2)
	close(seen)
	if r.Finish().Err == nil {
		t.Error("the body seemed whole")
	}
}

func TestAReplacedFileIsNeverMixedWithItsOldVersion(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		var content atomic.Value
		content.Store(Content("old"))
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) { content.Load().(Content).Serve(w, r, 3*MiB) })
		v := n.Viewer("edge")
		v.Get("/a", "Range", "bytes=0-9").Want(206, Content("old").Bytes(0, 10))
		content.Store(Content("new"))
		if r := v.Get("/a"); r.Err == nil || !bytes.Equal(r.Bytes, Content("old").Bytes(0, int64(len(r.Bytes)))) {
			t.Errorf("%d bytes and the error %v, want a part of the old version and an error", len(r.Bytes), r.Err)
		}
		v.Get("/a").Want(200, Content("new").Bytes(0, 3*MiB))
	})
}

func TestAStalledViewerGetsNoForeignBytesWhileTheCacheTurnsOver(t *testing.T) {
	for _, store := range []string{"ram: 16MiB", "disk: 16MiB, ram: 4MiB"} {
		n := Start(t, strings.Replace(Single, "ram: 64MiB", store, 1))
		v := n.Viewer("edge")
		var stalled []*Reply
		var total float64
		for i, size := range []int64{6 * MiB, 3*MiB + 77, 900_000, 100_000} {
			path := Object(i, size)
			v.Fetch(path)
			total += float64(size)
			Eventually(t, "it is written", func() bool { return n.Metric("edge", "vipeer_store_written_bytes_total") > total })
			stalled = append(stalled, v.Open("GET", path, nil).Take(1000).WantStatus("hit"))
		}
		for i := 0; n.Metric("edge", "vipeer_store_evicted_total") < 60; i++ {
			for range 4 + i/4 { // Each is asked for more often than those before it.
				v.Get(Object(fmt.Sprint("other", i), 950_000), "Range", "bytes=0-0").Want(206, nil)
			}
		}
		for _, r := range stalled {
			r.Finish().Want(200, Body(r.Request.URL.Path))
		}
	}
}

func TestAStalledPassDoesNotBlockAFace(t *testing.T) {
	n := Start(t, Tree)
	for _, edge := range []string{"edge", "edge2"} {
		v := n.Viewer(edge)
		for i := range 24 {
			r := v.Open("GET", Object(i, 1<<30), nil, "Authorization", "x").Take(1).Want(200, nil)
			defer func() { _ = r.Body.Close() }()
		}
		var before int64
		Eventually(t, "every buffer is full", func() (full bool) {
			v.Fetch(Object(fmt.Sprint(edge, before), 2*MiB))
			full, before = n.Origin.Sent()-before <= 2*MiB, n.Origin.Sent()
			return full
		})
		v.Fetch(Object(edge, 8*MiB))
	}
}

func TestPausedViewersOfBodiesWithoutValidatorOrLengthAreNotCutOff(t *testing.T) {
	n := Start(t, strings.Replace(Single, "64MiB", "8MiB", 1))
	const size = 8_000_000
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Etag"] = strings.Fields(r.URL.Query().Get("tag"))
		if r.URL.Query().Has("tag") && r.Header.Get("Range") == "" {
			Send(w, Content(r.URL.Path).Bytes(0, size))
			return
		}
		Content(r.URL.Path).Serve(w, r, size)
	})
	var paused []*Reply
	for i := range 20 {
		// Those without a validator hold half of the 12 chunks in transit. A quarter, or a little more, may be read ahead.
		query := map[bool]string{true: "?tag=%221%22"}[i >= 6]
		paused = append(paused, n.Viewer("edge").Open("GET", fmt.Sprint("/", i, query), nil).Take(100_000))
	}
	n.Viewer("edge").Fetch(Object("other", 40*MiB))
	together(len(paused), func(i int) { paused[i].Finish().Want(200, Content(fmt.Sprint("/", i)).Bytes(0, size)) })
}

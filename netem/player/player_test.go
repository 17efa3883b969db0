package player

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vipeer-cdn/vipeer/netem/origin"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

// A world is a tracker and the edges a and b, in virtual time and without sockets.
type world struct {
	*origin.Origin
	steering string
	broken   map[string]http.HandlerFunc // By host.
	served   map[string]int              // Segments, by host.
	failed   int
}

func newWorld(live bool) *world {
	trace := &workload.Trace{Titles: []workload.Title{{Path: "film/", Segments: 30, Seconds: 2, Bitrates: []int64{1e3, 2e3}, Live: live}}}
	for i := range 60 {
		trace.Objects = append(trace.Objects, workload.Object{Path: fmt.Sprintf("film/%d/%d.m4s", i/30, i%30), Bytes: 500})
	}
	return &world{Origin: origin.New(trace, time.Now()), served: map[string]int{}}
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	switch host := r.URL.Host; {
	case w.broken[host] != nil:
		w.broken[host](answer, r)
	case r.URL.Path == "/steer":
		_, _ = answer.WriteString(w.steering)
	case host == "tracker":
		w.ServeHTTP(answer, r)
		text, err := manifest.Rewrite(answer.Body.Bytes(), manifest.Move{
			URL: "http://origin" + r.URL.Path, Public: r.URL.String(), Steering: "http://tracker/steer",
			Path:  func(url string) (string, bool) { return strings.CutPrefix(url, "http://origin") },
			Edges: []manifest.Edge{{ID: "a", URL: "http://a"}, {ID: "b", URL: "http://b"}},
		})
		return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(string(text)))}, err
	default:
		w.served[host]++
		w.ServeHTTP(answer, r)
	}
	return answer.Result(), context.Cause(r.Context())
}

func (w *world) play(t *testing.T) (Report, error) {
	return Player{
		Client: &http.Client{Transport: w}, Manifests: []string{"http://tracker/film/" + origin.ManifestName},
		Check: func(url string, body io.Reader) error { return w.CheckWhole(url[strings.Index(url, "film/"):], body) },
		Observe: func(d Download, _ bool) {
			if d.Err != nil {
				w.failed++
			}
		},
	}.Play(t.Context())
}

func TestAPlayerWatchesInRealTime(t *testing.T) {
	for _, live := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w, began := newWorld(live), time.Now()
			r, err := w.play(t)
			if err != nil || w.served["a"] != 30 || w.failed+r.Stalls > 0 || r.Switches != 1 || time.Since(began) < time.Minute {
				t.Errorf("live=%v: %v after %v, %+v, %v", live, err, time.Since(began), r, w.served)
			}
		})
	}
}

func TestAPlayerLeavesAnEdgeThatIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(false)
		w.broken = map[string]http.HandlerFunc{"a": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }}
		if r, err := w.play(t); err != nil || w.served["b"] != 30 || r.Startup < patience {
			t.Errorf("%v, %+v, %v", err, r, w.served)
		}
	})
}

func TestAPlayerFollowsSteering(t *testing.T) {
	for host, steering := range map[string]string{
		"b": `{"TTL": 1, "PATHWAY-PRIORITY": ["b", "a"]}`,
		"c": `{"TTL": 1, "PATHWAY-PRIORITY": ["c", "a"], "PATHWAY-CLONES": [{"BASE-ID": "a", "ID": "c", "URI-REPLACEMENT": {"HOST": "c"}}]}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(false)
			w.steering = steering
			// It may fill its buffer before the first answer.
			if _, err := w.play(t); err != nil || w.served[host] < 22 {
				t.Errorf("%v, %v", err, w.served)
			}
		})
	}
}

func TestAPlayerGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(false)
		w.broken = map[string]http.HandlerFunc{"a": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 500)) }}
		if _, err := w.play(t); !errors.Is(err, origin.ErrWrongBytes) || w.failed != 1 {
			t.Errorf("wrong bytes gave %v after %d tries", err, w.failed)
		}
		w.broken, w.failed = map[string]http.HandlerFunc{"a": http.NotFound, "b": http.NotFound}, 0
		if _, err := w.play(t); err == nil || w.failed != tries {
			t.Errorf("404 gave %v after %d tries", err, w.failed)
		}
	})
}

//go:build players

package e2e

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

const liveDashScript = `const player = dashjs.MediaPlayer().create(), latency = () => player.getCurrentLiveLatency();
player.on("error", e => document.body.append(JSON.stringify(e.error)));
player.updateSettings({streaming: {liveCatchup: {enabled: true}}});
player.initialize(video, location.hash.slice(1), true);`

func TestDashJSPlaysLowLatencyDASHAndACrowdSharesItsRequests(t *testing.T) {
	channel{
		origin: liveDashOrigin(t), manifest: "/live/live.mpd", piece: liveSegment,
		latency: liveSegment, // Out of reach if any node waits for the end of a segment.
		bundle:  "node_modules/dashjs/dist/modern/umd/dash.all.min.js", script: liveDashScript, follow: followDash,
	}.play(t)
}

// liveDashOrigin serves what ffmpeg uploads, and states no lifetimes. The uploads
// and the clock have another server, so that the origin counts only the CDN.
func liveDashOrigin(t *testing.T) *testnet.Origin {
	origin, studio, files := testnet.NewOrigin(t), testnet.NewOrigin(t), &uploads{}
	origin.Handle("", files.get)
	studio.Handle("", files.put)
	studio.Handle("/time", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		_, _ = io.WriteString(w, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
	})
	broadcast(t, fmt.Sprintf("-f dash -ldash 1 -streaming 1 -use_timeline 0 -seg_duration %v -frag_type duration -frag_duration 0.2 "+
		"-write_prft 1 -target_latency 1.5 -utc_timing_url %[2]s/time -method PUT %[2]s/live/live.mpd", liveSegment.Seconds(), studio.URL))
	testnet.Eventually(t, "ffmpeg has finished a segment", func() bool {
		_, ok := files.byPath.Load("/live/chunk-stream0-00002.m4s")
		return ok
	})
	return origin
}

// uploads holds files, which may be read while they are being written.
type uploads struct{ byPath sync.Map }

// A fragment is a link in the list of a file's bytes. Its fields are set before
// ready is closed, and the last has no next.
type fragment struct {
	ready chan struct{}
	bytes []byte
	next  *fragment
}

func (u *uploads) put(_ http.ResponseWriter, r *http.Request) {
	first := &fragment{ready: make(chan struct{})}
	if path.Ext(r.URL.Path) == ".mpd" {
		defer u.byPath.Store(r.URL.Path, first) // The old one serves until this is whole.
	} else {
		u.byPath.Store(r.URL.Path, first)
	}
	for f := first; f != nil; f = f.next {
		buffer := make([]byte, 4096)
		n, err := r.Body.Read(buffer)
		if f.bytes = buffer[:n]; err == nil {
			f.next = &fragment{ready: make(chan struct{})}
		}
		close(f.ready)
	}
}

func (u *uploads) get(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	first, ok := u.byPath.Load(r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", map[string]string{".mpd": "application/dash+xml", ".m4s": "video/mp4"}[path.Ext(r.URL.Path)])
	for f := first.(*fragment); f != nil; f = f.next {
		<-f.ready
		testnet.Send(w, f.bytes)
	}
}

// followDash asks for each segment as soon as the manifest says that it has begun.
// It reads the manifest once, as ffmpeg gives it an update period of 500 s.
func followDash(v *liveViewer, manifest *url.URL) error {
	text, base, err := v.get(manifest, "")
	if err != nil {
		return err
	}
	var mpd struct {
		Start    time.Time `xml:"availabilityStartTime,attr"`
		BaseURL  []string
		Template struct {
			Early          float64 `xml:"availabilityTimeOffset,attr"`
			Initialization string  `xml:"initialization,attr"`
			Media          string  `xml:"media,attr"`
		} `xml:"Period>AdaptationSet>Representation>SegmentTemplate"`
	}
	if err := xml.Unmarshal(text, &mpd); err != nil {
		return err
	}
	if len(mpd.BaseURL) == 0 {
		return fmt.Errorf("the manifest names no edge:\n%s", text)
	}
	if base, err = base.Parse(mpd.BaseURL[0]); err != nil {
		return err
	}
	expand := strings.NewReplacer("$RepresentationID$", "0", "$Number%05d$", "%05d").Replace
	if _, _, err := v.get(base, expand(mpd.Template.Initialization)); err != nil {
		return err
	}
	zero := mpd.Start.Add(-time.Duration(mpd.Template.Early * float64(time.Second)))
	for number := int(time.Since(zero) / liveSegment); ; number++ {
		v.pause(time.Until(zero.Add(time.Duration(number) * liveSegment)))
		if _, _, err := v.get(base, fmt.Sprintf(expand(mpd.Template.Media), number)); err != nil {
			return err
		}
		v.pieces.Add(1)
	}
}

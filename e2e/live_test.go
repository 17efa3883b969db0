//go:build players

package e2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

const (
	liveSegment = 2 * time.Second
	crowdSize   = 499 // The browser is one more.

	// The bitrate is tiny so that two cores can serve the crowd, and constant so
	// that one stretch of the stream weighs as much as another.
	liveSource = "-re -f lavfi -i testsrc2=s=160x90:r=20 -c:v libx264 -preset ultrafast -tune zerolatency -threads 1 " +
		"-pix_fmt yuv420p -g 40 -b:v 40k -maxrate 40k -bufsize 20k -nal-hrd cbr "
)

// broadcast runs ffmpeg on liveSource until the test ends, and returns its standard output.
func broadcast(t *testing.T, output string) io.Reader {
	t.Helper()
	var stderr strings.Builder
	c := exec.CommandContext(t.Context(), "ffmpeg", strings.Fields("-nostdin -v error "+liveSource+output)...)
	c.Stderr = &stderr
	stdout, err := c.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = c.Wait(); t.Failed() && stderr.Len() > 0 {
			t.Logf("ffmpeg:\n%s", &stderr)
		}
	})
	return stdout
}

// livePage watches a player, whose script defines latency() in seconds.
const livePage = `<!doctype html><video muted autoplay></video><script src="/player.js"></script><script>
const video = document.querySelector("video"), stalls = [];
let first, worst = 0;
function played() {
	let sum = 0;
	for (let i = 0; i < video.played.length; i++) sum += video.played.end(i) - video.played.start(i);
	return sum;
}
// Playback has begun once the picture moves: the first seek can end in playing, waiting, playing.
video.addEventListener("waiting", () => played() > 0.1 && stalls.push(video.currentTime));
function begin() {
	first = {media: video.currentTime, clock: performance.now()};
	setInterval(() => worst = Math.max(worst, latency()), 100);
}
function report() {
	return {Stalls: stalls, Played: video.currentTime - first.media, Elapsed: (performance.now() - first.clock) / 1000,
		Latency: worst, Errors: document.body.innerText.trim()};
}
%s
</script>`

// A playback is the page's report. Times are in seconds.
type playback struct {
	Stalls          []float64
	Played, Elapsed float64
	Latency         float64 // The greatest.
	Errors          string
}

// A channel is a live stream, and the means to play it.
type channel struct {
	origin   *testnet.Origin // Is asked by nobody but the CDN.
	manifest string
	piece    time.Duration // How often a player asks for more media.
	latency  time.Duration // What the player must stay below.

	bundle, script string
	follow         func(v *liveViewer, manifest *url.URL) error
}

// play shows the channel in a browser: for half the time alone, and for half with a crowd.
func (c channel) play(t *testing.T) {
	site := testnet.NewOrigin(t)
	site.Handle("/player", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, livePage, c.script) })
	site.Handle("/player.js", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, c.bundle) })
	tracker, _ := startChain(t, c.origin.URL)
	manifest := tracker.players.URL + c.manifest
	page := browse(t, site.URL+"/player#"+manifest)
	await(t, page, fmt.Sprintf("played() > 1 && latency() < %v", c.latency.Seconds()))
	evaluate[bool](t, page, "begin(), true")

	half := max(liveSegment, (time.Duration(setting("VIPEER_LIVE_SECONDS", 12)) * time.Second / 2).Round(liveSegment))
	alone := c.measure(t, half)
	before := len(c.origin.Requests("/"))
	crowd := c.gather(t, manifest)
	// Arrivals lie between the halves: their cost is paid once, and is no rate.
	t.Logf("the origin's requests while the crowd arrived:%s", tally(c.origin.Requests("/")[before:]))
	had := crowd.progress()
	crowded := c.measure(t, half)
	has := crowd.progress()
	p := evaluate[playback](t, page, "report()")
	crowd.leave()

	t.Logf("played %.2f s in %.2f s, with %d stalls and at most %.2f s behind live", p.Played, p.Elapsed, len(p.Stalls), p.Latency)
	if len(p.Stalls) > 0 || math.Abs(p.Played-p.Elapsed) > 1 {
		t.Errorf("playback did not keep up with the clock: stalls at %v; the page says %q", p.Stalls, p.Errors)
	}
	if p.Latency >= c.latency.Seconds() {
		t.Errorf("the latency reached %.2f s, want less than %v", p.Latency, c.latency)
	}
	for i := range has {
		if got, want := has[i]-had[i], int64(half/c.piece); got < want-int64(liveSegment/c.piece) {
			t.Errorf("viewer %d fell behind, with %d of %d pieces", i, got, want)
			break
		}
	}
	t.Logf("the origin's load with 1 viewer: %v", alone)
	t.Logf("the origin's load with %d viewers: %v", crowdSize+1, crowded)
	if !crowded.near(alone) {
		t.Errorf("the crowd changed the origin's load by more than a quarter\nalone:%s\nin the crowd:%s", tally(alone.requests), tally(crowded.requests))
	}
}

// A load is what an origin did in a span of time.
type load struct {
	requests []*http.Request
	bytes    int64
	span     time.Duration
}

// measure begins and ends midway between two pieces. A short span holds few
// requests, and jitter must not move one of them in or out.
func (c channel) measure(t *testing.T, span time.Duration) load {
	t.Helper()
	seen := len(c.origin.Requests("/"))
	testnet.Eventually(t, "the origin is asked for more", func() bool { return len(c.origin.Requests("/")) > seen })
	time.Sleep(c.piece / 2)
	seen, sent := len(c.origin.Requests("/")), c.origin.Sent()
	time.Sleep(span)
	return load{c.origin.Requests("/")[seen:], c.origin.Sent() - sent, span}
}

func (l load) near(other load) bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= b/4 }
	return near(float64(len(l.requests)), float64(len(other.requests))) && near(float64(l.bytes), float64(other.bytes))
}

func (l load) String() string {
	return fmt.Sprintf("%.2f requests/s, %.0f bytes/s", float64(len(l.requests))/l.span.Seconds(), float64(l.bytes)/l.span.Seconds())
}

// tally says how often each URL was asked for.
func tally(requests []*http.Request) string {
	times := map[string]int{}
	for _, r := range requests {
		times[r.RequestURI]++
	}
	var text strings.Builder
	for _, uri := range slices.Sorted(maps.Keys(times)) {
		fmt.Fprintf(&text, "\n  %3d %s", times[uri], uri)
	}
	return text.String()
}

type liveCrowd struct {
	viewers [crowdSize]liveViewer
	leave   func()
}

// gather lets a crowd arrive in the course of a segment, and returns when all have media.
func (c channel) gather(t *testing.T, manifest string) *liveCrowd {
	t.Helper()
	start, err := url.Parse(manifest)
	if err != nil {
		t.Fatal(err)
	}
	var following sync.WaitGroup
	var complain sync.Once
	ctx, cancel := context.WithCancel(t.Context())
	crowd := &liveCrowd{leave: func() {
		cancel()
		following.Wait()
	}}
	t.Cleanup(crowd.leave)
	for i := range crowd.viewers {
		v := &crowd.viewers[i]
		v.ctx, v.client.Transport = ctx, &http.Transport{DisableCompression: true}
		following.Go(func() {
			defer v.client.CloseIdleConnections()
			v.pause(liveSegment * time.Duration(i) / crowdSize)
			if err := c.follow(v, start); ctx.Err() == nil {
				complain.Do(func() { t.Errorf("viewer %d was the first to give up: %v", i, err) })
			}
		})
	}
	testnet.Eventually(t, "every viewer has media", func() bool { return slices.Min(crowd.progress()) > 0 })
	return crowd
}

// progress returns the number of pieces that each viewer has.
func (c *liveCrowd) progress() []int64 {
	pieces := make([]int64, len(c.viewers))
	for i := range pieces {
		pieces[i] = c.viewers[i].pieces.Load()
	}
	return pieces
}

// A liveViewer asks for what a player would, on connections of its own, and decodes nothing.
type liveViewer struct {
	ctx    context.Context
	client http.Client
	pieces atomic.Int64
}

func (v *liveViewer) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-v.ctx.Done():
	}
}

// get returns the body at a reference, and its URL after redirects. As players do,
// it tries again for a while if that does not exist yet.
func (v *liveViewer) get(base *url.URL, reference string) ([]byte, *url.URL, error) {
	target, err := base.Parse(reference)
	if err != nil {
		return nil, nil, err
	}
	request, err := http.NewRequestWithContext(v.ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	for deadline := time.Now().Add(liveSegment); ; v.pause(250 * time.Millisecond) {
		response, err := v.client.Do(request)
		if err != nil {
			return nil, nil, err
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("%s: %w", target, err)
		case response.StatusCode == http.StatusOK && len(body) > 0:
			return body, response.Request.URL, nil
		case response.StatusCode != http.StatusNotFound || time.Now().After(deadline):
			return nil, nil, fmt.Errorf("%s: status %d: %.200q", target, response.StatusCode, body)
		}
	}
}

//go:build players

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

const (
	steeringInterval = 2 * time.Second
	shortBuffer      = 4 // Seconds; it is all that the players are told.
)

// steeredPage is one player's frame. Its fragment is the manifest's URL.
const steeredPage = `<!doctype html><video muted autoplay></video><script src="/bundle/%s"></script><script>
const video = document.querySelector("video"), manifest = location.hash.slice(1), buffer = %d, segments = [];
new PerformanceObserver(list => list.getEntries().forEach(e => {
	if (e.name.includes(".m4s")) segments.push({host: new URL(e.name).hostname, at: performance.timeOrigin + e.startTime, ok: e.responseStatus == 200});
})).observe({type: "resource"});
%s
</script>`

const shakaScript = `const player = new shaka.Player();
player.addEventListener("error", e => document.body.append("error " + e.detail.code));
player.configure("streaming.bufferingGoal", buffer);
player.attach(video).then(() => player.load(manifest)).catch(e => document.body.append("error " + e.code));`

var steeredPlayers = []struct{ name, manifest, bundle, script string }{
	{"dash.js", "film.mpd", "dashjs/dist/modern/umd/dash.all.min.js", `const player = dashjs.MediaPlayer().create();
// It reports the segment that it could not get, and then turns to the next edge.
player.on("error", e => e.error.code == dashjs.MediaPlayer.errors.DOWNLOAD_ERROR_ID_CONTENT_CODE || document.body.append(e.error.message));
player.updateSettings({streaming: {buffer: {bufferTimeDefault: buffer, bufferTimeAtTopQuality: buffer}}});
player.initialize(video, manifest, true);`},
	{"Shaka-DASH", "film.mpd", "shaka-player/dist/shaka-player.compiled.js", shakaScript},
	{"Shaka-HLS", "master.m3u8", "shaka-player/dist/shaka-player.compiled.js", shakaScript},
	{"hls.js", "master.m3u8", "hls.js/dist/hls.min.js", `const player = new Hls({maxBufferLength: buffer, maxMaxBufferLength: buffer});
player.on(Hls.Events.ERROR, (_, e) => e.fatal && document.body.append(e.details));
player.loadSource(manifest);
player.attachMedia(video);`},
}

// A steeredFleet is a tracker and edges, each in a process. The viewers' own edge is
// on 127.0.0.2, the next nearest on 127.0.0.3, and so on.
type steeredFleet struct {
	t     *testing.T
	dir   string
	edges []site
	page  context.Context
}

func edgeHost(i int) string { return fmt.Sprint("127.0.0.", i+2) }

// startSteered starts a fleet, and has every player play from its first edge.
func startSteered(t *testing.T, edges int, access string) *steeredFleet {
	film, origin := t.TempDir(), testnet.NewOrigin(t)
	ffmpeg(t, "-f lavfi -i testsrc2=s=160x90:r=10:d=120 -f lavfi -i sine=d=120:r=22050 -c:v libx264 -preset ultrafast -g 10 -pix_fmt yuv420p "+
		"-c:a aac -b:a 16k -f dash -seg_duration 1 -hls_playlist 1 "+filepath.Join(film, "film.mpd"))
	origin.Handle("", http.StripPrefix("/film/", http.FileServer(http.Dir(film))).ServeHTTP)

	f, a := &steeredFleet{t: t, dir: t.TempDir()}, freeAddresses(t, 5)
	text := fmt.Sprintf("control: %s\nsteering_interval: %v\nservices: [{name: vod, origins: [%s], cors: ['*'], access: {%s}}]\nnodes:\n"+
		"  - {name: pop, roles: [pop, tracker, planner], http: %s, admin: %s, peer: %s}\n", a[0], steeringInterval, origin.URL, access, a[1], a[2], a[3])
	links := "links:\n"
	for i := range edges {
		// One port for all, as a clone cannot change it.
		players, admin := strings.Replace(a[4], "127.0.0.1", edgeHost(i), 1), ports.Reserve(t)
		text += fmt.Sprintf("  - {name: edge%d, roles: [edge], http: %s, admin: %s, ram: 64MiB}\n", i, players, admin)
		links += fmt.Sprintf("  - {between: [pop, edge%d], cost: %d}\n", i, i+1)
		f.edges = append(f.edges, siteAt(t, players, admin))
	}
	if err := os.WriteFile(filepath.Join(f.dir, "fleet.yaml"), []byte(text+links), 0o600); err != nil {
		t.Fatal(err)
	}
	f.command("init", "fleet.yaml")
	start(t, f.dir, "serve", "fleet.yaml", "--node", "pop")
	tracker := siteAt(t, a[1], a[2])
	tracker.awaitReady(t)
	for i := range f.edges {
		f.edges[i].process = start(t, f.dir, "serve", "fleet.yaml", "--node", fmt.Sprint("edge", i))
	}
	for _, edge := range f.edges {
		edge.awaitReady(t)
	}
	urlOf := func(manifest string, inQuery bool) string {
		if access == "" {
			return tracker.players.URL + "/film/" + manifest
		}
		return signURL(t, f.dir, "/film/"+manifest, "--query="+strconv.FormatBool(inQuery))
	}
	testnet.Eventually(t, "the tracker lists the nearest edges", func() bool {
		return strings.Contains(string(testnet.NewViewer(t, "").Get(urlOf("film.mpd", false)).Bytes), "/edge0/edge1")
	})

	pages, frames := testnet.NewOrigin(t), "<!doctype html>"
	pages.Handle("", http.StripPrefix("/bundle/", http.FileServer(http.Dir("node_modules"))).ServeHTTP)
	for i, p := range steeredPlayers {
		pages.Handle("/"+p.name, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, steeredPage, p.bundle, shortBuffer, p.script)
		})
		frames += fmt.Sprintf(`<iframe name=%q src="/%[1]s#%s"></iframe>`, p.name, urlOf(p.manifest, i%2 == 1))
	}
	pages.Handle("/all", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, frames) })
	f.page = browse(t, pages.URL+"/all")
	f.awaitAll(fmt.Sprintf("video.currentTime > 1 && segments.every(s => s.host == %q)", edgeHost(0)))
	return f
}

func (f *steeredFleet) command(args ...string) {
	f.t.Helper()
	if _, stderr, err := run(f.dir, args...); err != nil {
		f.t.Fatal(stderr)
	}
}

// inFrame returns an expression that evaluates another in a player's frame.
func inFrame(player, expression string) string {
	return fmt.Sprintf("frames[%q].eval(%q)", player, expression)
}

func (f *steeredFleet) awaitAll(condition string) {
	f.t.Helper()
	for _, p := range steeredPlayers {
		for deadline := time.Now().Add(45 * time.Second); !evaluate[bool](f.t, f.page, inFrame(p.name, condition)); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				f.t.Fatalf("%s: gave up waiting for %s; the page says %s", p.name, condition,
					evaluate[string](f.t, f.page, inFrame(p.name, pageState+` + JSON.stringify(segments.slice(-12))`)))
			}
		}
	}
}

// playOn waits until every player has played more than its buffer held, from the host
// that an expression gives.
func (f *steeredFleet) playOn(host string) {
	f.t.Helper()
	f.awaitAll("window.held = video.buffered.end(video.buffered.length - 1), true")
	f.awaitAll("video.currentTime > held + 3 && segments.slice(-4).every(s => s.ok && s.host == (" + host + "))")
	f.awaitAll(`document.body.innerText.trim() == ""`)
}

func TestEveryPlayerPlaysWithATokenAlsoWhenItsEdgeIsKilled(t *testing.T) {
	f := startSteered(t, 2, signingKeys)
	if err := f.edges[0].Process.Kill(); err != nil {
		t.Fatal(err)
	}
	f.playOn(strconv.Quote(edgeHost(1)))
}

func TestEveryPlayerPlaysOnFromAnotherEdgeWhenItsOwnIsDrained(t *testing.T) {
	f := startSteered(t, 4, "")
	f.command("drain", "--fleet", "fleet.yaml", "edge0")
	drained := time.Now()
	f.playOn(strconv.Quote(edgeHost(1)))
	for _, p := range steeredPlayers {
		last := evaluate[float64](t, f.page, inFrame(p.name, fmt.Sprintf("segments.findLast(s => s.host == %q).at", edgeHost(0))))
		after := time.UnixMilli(int64(last)).Sub(drained)
		// The margin is for the news to reach the tracker, and the player's poll to return.
		if t.Logf("%s last asked the edge %v after it was drained", p.name, after.Round(time.Millisecond)); after > 2*steeringInterval {
			t.Errorf("%s stayed for more than one poll", p.name)
		}
	}

	// The manifests do not list the fourth edge, so it takes a clone. Shaka's compiled
	// build cannot read one, and must play on from a drained edge.
	f.command("drain", "--fleet", "fleet.yaml", "edge2")
	f.command("drain", "--fleet", "fleet.yaml", "edge1")
	f.playOn(fmt.Sprintf(`window.shaka ? s.host : %q`, edgeHost(3)))
}

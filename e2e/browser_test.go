//go:build players

package e2e

import (
	"context"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browse opens a page in Chromium, which can resolve nothing but loopback.
func browse(t *testing.T, url string) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("autoplay-policy", "no-user-gesture-required"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(func() {
		cancel()
		closeTab()
		stopBrowser()
	})
	if err := chromedp.Do(ctx, chromedp.Navigate(url)); err != nil {
		t.Fatal(err)
	}
	return ctx
}

func await(t *testing.T, page context.Context, condition string) {
	t.Helper()
	if _, err := chromedp.Run(page, chromedp.Poll[bool](condition, chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(90*time.Second))); err != nil {
		text, _ := chromedp.Run(page, chromedp.Evaluate[string](pageState))
		t.Fatalf("waiting for %s: %v; the page says %q", condition, err, text)
	}
}

const dashPage = `<!doctype html><video muted></video><script src="/dash.js"></script><script>
const video = document.querySelector("video"), player = dashjs.MediaPlayer().create();
player.on("error", e => document.body.append(e.error.message));
player.initialize(video, location.hash.slice(1), true);
</script>`

func TestDashJSPlaysThroughThreeProcesses(t *testing.T) {
	origin := filmOrigin(t)
	origin.Handle("/player", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, dashPage) })
	origin.Handle("/dash.js", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, "node_modules/dashjs/dist/modern/umd/dash.all.min.js")
	})
	tracker, edge := startChain(t, origin.URL)
	page := browse(t, origin.URL+"/player#"+tracker.players.URL+"/film/film.mpd")
	// dash.js often stops at the last instant without "ended", with or without a cache.
	await(t, page, "video.currentTime > 5.9 && video.getVideoPlaybackQuality().totalVideoFrames >= 145")
	if served := edge.metric(t, "vipeer_response_bytes_total", ""); served < 3e6 {
		t.Errorf("the edge served %v bytes", served)
	}
}

func TestTheDemoPagePlaysItsClip(t *testing.T) {
	page := browse(t, startDemo(t).Page)
	await(t, page, `document.querySelector("video").currentTime > 1 && document.body.innerText.includes("nice; fwd=uri-miss")`)
}

const pageState = `(v => document.body.innerText + (v ? " at " + v.currentTime + " s, ended " + v.ended + ", frames " +
	v.getVideoPlaybackQuality().totalVideoFrames : ""))(document.querySelector("video"))`

func evaluate[T any](t *testing.T, page context.Context, expression string) T {
	t.Helper()
	result, err := chromedp.Run(page, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return result
}

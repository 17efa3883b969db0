//go:build players

package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

func ffmpeg(t *testing.T, args string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stderr strings.Builder
	c := exec.CommandContext(ctx, "ffmpeg", strings.Fields("-nostdin -v error "+args)...)
	c.Stderr = &stderr
	out, err := c.Output()
	if err != nil {
		t.Fatalf("ffmpeg %s: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

// frames returns a checksum for each decoded frame.
func frames(t *testing.T, url string) string { return ffmpeg(t, "-i "+url+" -map 0 -f framemd5 -") }

// filmOrigin serves 6 s of DASH at /film/, with segments of more than a chunk.
// As a plain file server, it states no lifetime and no ETag.
func filmOrigin(t *testing.T) *testnet.Origin {
	dir, origin := t.TempDir(), testnet.NewOrigin(t)
	ffmpeg(t, "-f lavfi -i testsrc2=s=640x360:r=25:d=6,noise=alls=30:allf=t -f lavfi -i sine=d=6 -c:v libx264 -preset ultrafast "+
		"-b:v 6M -g 50 -pix_fmt yuv420p -c:a aac -f dash -seg_duration 2 "+filepath.Join(dir, "film.mpd"))
	origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		http.StripPrefix("/film/", http.FileServer(http.Dir(dir))).ServeHTTP(w, r)
	})
	return origin
}

func TestFFmpegPlaysTheSameFramesThroughThreeProcesses(t *testing.T) {
	origin := filmOrigin(t)
	want := frames(t, origin.URL+"/film/film.mpd")
	if n := strings.Count(want, "\n0,"); n != 150 {
		t.Fatalf("the origin plays %d frames", n)
	}
	tracker, edge := startChain(t, origin.URL)
	var cost [2]int64
	for play := range cost {
		before := origin.Sent()
		if frames(t, tracker.players.URL+"/film/film.mpd") != want {
			t.Errorf("play %d: the frames differ", play+1)
		}
		cost[play] = origin.Sent() - before
	}
	t.Logf("origin bytes: %d, then %d", cost[0], cost[1])
	// ffmpeg also asks for a segment past the end, and the manifest may be due again.
	if cost[1] > 4000 {
		t.Errorf("the second play cost the origin %d bytes", cost[1])
	}
	if served := edge.metric(t, "vipeer_response_bytes_total", "cache"); served < float64(cost[0]-4000) || tracker.metric(t, "vipeer_requests_total", "redirect") > 0 {
		t.Errorf("the edge served %v bytes from its cache, or the tracker was asked for segments", served)
	}
}

func TestFFmpegPlaysTheDemoAsDASHAndAsHLS(t *testing.T) {
	d := startDemo(t)
	for _, url := range []string{d.DASH, d.HLS} {
		if n := strings.Count(ffmpeg(t, "-i "+url+" -map 0:v:0 -f framemd5 -"), "\n0,"); n < 280 {
			t.Errorf("%s: %d frames", url, n)
		}
	}
}

func TestFFmpegPlaysWithATokenAndFetchesItsOwnKey(t *testing.T) {
	film, origin := t.TempDir(), testnet.NewOrigin(t)
	key := filepath.Join(film, "secret.bin")
	if err := errors.Join(os.WriteFile(key, []byte("0123456789abcdef"), 0o600), os.WriteFile(key+".info", []byte("secret.bin\n"+key+"\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	const source = "-f lavfi -i testsrc2=s=160x90:r=10:d=3 -c:v libx264 -preset ultrafast -g 10 "
	ffmpeg(t, source+"-f dash -seg_duration 1 "+filepath.Join(film, "film.mpd"))
	ffmpeg(t, source+"-f hls -hls_time 1 -hls_list_size 0 -master_pl_name top.m3u8 -b:v 200k -hls_key_info_file "+key+".info "+filepath.Join(film, "low.m3u8"))
	origin.Handle("", http.StripPrefix("/film/", http.FileServer(http.Dir(film))).ServeHTTP)
	d := deploy(t, testnet.WithService(testnet.Tree, "access: {"+signingKeys+"}"), origin.URL)
	d.start(d.Names()...)
	for _, manifest := range []string{"/film/film.mpd", "/film/top.m3u8"} {
		want := ffmpeg(t, "-i "+origin.URL+manifest+" -map 0:v:0 -f framemd5 -")
		for _, form := range []string{"--query=false", "--query"} {
			url := signURL(t, d.dir, manifest, form)
			testnet.Eventually(t, "the fleet serves", func() bool {
				return testnet.NewViewer(t, "").Get(url).StatusCode == 200 && d.viewer("edge").Get(strings.TrimPrefix(url, d.viewer("pop").URL)).StatusCode == 200
			})
			keys := len(origin.Requests("/film/secret.bin"))
			if got := ffmpeg(t, "-i "+url+" -map 0:v:0 -f framemd5 -"); got != want || strings.Count(got, "\n0,") != 30 {
				t.Errorf("%s %s: the frames differ", manifest, form)
			} else if strings.HasSuffix(manifest, ".m3u8") && len(origin.Requests("/film/secret.bin")) == keys {
				t.Error("the key came from a cache")
			}
		}
	}
}

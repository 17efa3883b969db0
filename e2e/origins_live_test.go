//go:build players && origins

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// Anybody on loopback may publish, but reading takes a password.
const mediaMTXConfig = `
logDestinations: [stdout]
rtsp: false
webrtc: false
srt: false
rtmpAddress: %s
hlsAddress: %s
hlsAlwaysRemux: true
hlsVariant: %s
authInternalUsers:
  - {user: any, permissions: [{action: publish}]}
  - {user: cdn, pass: password, permissions: [{action: read}]}
paths: {channel: {}}
`

func TestOriginOnMediaMTX(t *testing.T) {
	t.Setenv("LIVE_LOGIN", base64.StdEncoding.EncodeToString([]byte("cdn:password")))
	for _, variant := range []string{"lowLatency", "mpegts"} {
		t.Run(variant, func(t *testing.T) { watchMediaMTX(t, variant) })
	}
}

func watchMediaMTX(t *testing.T, variant string) {
	const manifest, viewers, pictures = "/channel/index.m3u8", 3, 200 // Ten seconds, of which some are yet to be made.
	dir, a := t.TempDir(), freeAddresses(t, 2)
	if err := os.WriteFile(filepath.Join(dir, "live.yml"), fmt.Appendf(nil, mediaMTXConfig, a[0], a[1], variant), 0o600); err != nil {
		t.Fatal(err)
	}
	server := launch(t, dir, exec.Command("mediamtx", "live.yml"))
	testnet.Eventually(t, "MediaMTX listens", func() bool { return strings.Contains(server.stdout.String(), "[HLS]") })
	broadcast(t, "-f flv rtmp://"+a[0]+"/channel")
	tracker, edge := startChain(t, "http://"+a[1], `origin_headers: {Authorization: "Basic ${env:LIVE_LOGIN}"}`)
	testnet.NewViewer(t, "http://"+a[1]).Get(manifest).Want(401, nil)
	testnet.Eventually(t, "the channel is on air", func() bool { return tracker.players.Get(manifest).StatusCode == 200 })

	var watching sync.WaitGroup
	for i := range viewers {
		watching.Go(func() {
			t.Run(fmt.Sprint("viewer ", i), func(t *testing.T) {
				wantNoGap(t, ffmpeg(t, fmt.Sprintf("-xerror -i %s -frames:v %d -fps_mode passthrough -f framemd5 -", tracker.players.URL+manifest, pictures)), pictures)
			})
		})
	}
	watching.Wait()
	fetched, served := tracker.metric(t, "vipeer_origin_bytes_total", ""), edge.metric(t, "vipeer_response_bytes_total", "")
	if t.Logf("MediaMTX sent %.0f bytes, and the edge %.0f", fetched, served); served < (viewers-1)*fetched {
		t.Error("the viewers did not share the stream")
	}
}

// wantNoGap fails the test unless ffmpeg's checksums are of so many pictures, at even steps.
func wantNoGap(t *testing.T, checksums string, pictures int) {
	var times []int
	for line := range strings.Lines(checksums) {
		var decoded, shown int
		if _, err := fmt.Sscanf(line, "0, %d, %d,", &decoded, &shown); err == nil {
			times = append(times, shown)
		}
	}
	if len(times) != pictures {
		t.Fatalf("%d pictures were played, want %d", len(times), pictures)
	}
	for i := 2; i < pictures; i++ {
		if times[i]-times[i-1] != times[1]-times[0] {
			t.Fatalf("picture %d is at %d, after %d", i, times[i], times[i-1])
		}
	}
}

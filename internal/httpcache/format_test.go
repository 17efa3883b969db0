package httpcache

import (
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

func TestManifestsAreKnownByTheirNames(t *testing.T) {
	for name, want := range map[ccn.Name]Format{
		"/v/a.MPD?x=1.ts": DASH, "/v/a.m3u8": HLS, "/v/a.m3u": HLS, "/v/a.mpd/1.m4s": NoManifest, "/v/1.ts?from=a.m3u8": NoManifest,
		"/v/a.ism/manifest(format=mpd-time-csf)": DASH, "/v/a.ism/Manifest(video,format=m3u8-aapl)": HLS, "/v/play?id=a/b&format=m3u8": HLS,
		"/v/a.ism/QualityLevels(1)/Fragments(video=0,format=m3u8-aapl)": NoManifest, "/v/1.ts?format=m3u8": NoManifest,
		"/v/format=mpd/1": NoManifest, "/v/play?format=mp4": NoManifest,
	} {
		if got := FormatOf(name); got != want {
			t.Errorf("%s is of format %d, want %d", name, got, want)
		}
	}
}

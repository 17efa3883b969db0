package origin

import (
	"bytes"
	"fmt"
	"time"

	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// ManifestName is that of the DASH manifest in each title's folder.
const ManifestName = "manifest.mpd"

// mpd describes a title whose segment n of rendition r is "r/n.m4s".
func mpd(t workload.Title, epoch time.Time) []byte {
	kind := `type="static"`
	if t.Live {
		// In DASH a segment appears at its end, and in a trace at its start.
		start := epoch.Add(-seconds(t.Seconds)).UTC().Format(time.RFC3339Nano)
		kind = fmt.Sprintf(`type="dynamic" availabilityStartTime="%s" publishTime="%[1]s"`, start)
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, `<?xml version="1.0" encoding="utf-8"?>
<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" profiles="urn:mpeg:dash:profile:isoff-live:2011" %s mediaPresentationDuration="PT%.6fS" minBufferTime="PT%.6fS">
  <Period id="0" start="PT0S">
    <AdaptationSet contentType="video" mimeType="video/mp4" segmentAlignment="true">
      <SegmentTemplate media="$RepresentationID$/$Number$.m4s" startNumber="0" timescale="1000000" duration="%.0f"/>
`, kind, float64(t.Segments)*t.Seconds, t.Seconds, t.Seconds*1e6)
	for rendition, bitrate := range t.Bitrates {
		fmt.Fprintf(&text, "      <Representation id=\"%d\" bandwidth=\"%d\"/>\n", rendition, bitrate)
	}
	text.WriteString("    </AdaptationSet>\n  </Period>\n</MPD>\n")
	return text.Bytes()
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

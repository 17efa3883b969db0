package player

import (
	"strings"
	"testing"
)

func FuzzAnMPDIsRefusedOrPlayable(f *testing.F) {
	const set = `<Period><AdaptationSet><SegmentTemplate media="$RepresentationID$/$Number$.m4s" timescale="10" duration="20"/>` +
		`<Representation id="b" bandwidth="2"/><Representation id="a" bandwidth="1"><BaseURL>x/</BaseURL></Representation></AdaptationSet></Period>`
	for _, length := range []string{"PT1M4.01S", "PT-8S", "PT2562047H47M16S"} {
		f.Add(`<MPD mediaPresentationDuration="` + length + `"><BaseURL serviceLocation="e">http://e.test/</BaseURL>` + set + `</MPD>`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := readMPD(strings.NewReader(text), "http://t.test/a.mpd")
		if err != nil {
			return
		} else if p.segment <= 0 || p.segments < 0 || len(p.renditions) == 0 {
			t.Fatalf("%d segments of %v in %d renditions", p.segments, p.segment, len(p.renditions))
		}
		for i, r := range p.renditions {
			if len(r.bases) == 0 || r.bitrate < p.renditions[max(0, i-1)].bitrate || !strings.Contains(r.url(r.bases[0], 0), ":") {
				t.Errorf("rendition %d is %+v", i, r)
			}
		}
	})
}

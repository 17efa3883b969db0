package manifest

import (
	"fmt"
	"testing"
)

// filled repeats item, which takes a number, until the text has about size bytes.
func filled(size int, head, item, tail string) []byte {
	text := []byte(head)
	for n := 100000; len(text) < size-len(tail); n++ {
		text = fmt.Appendf(text, item, n)
	}
	return append(text, tail...)
}

func BenchmarkRewrite(b *testing.B) {
	const (
		open  = "<MPD>\n<Period id='p'><AdaptationSet><Representation id='v'>\n"
		end   = "</Representation></AdaptationSet></Period></MPD>\n"
		media = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n"
	)
	one, three, own := toEdge("https://e/c"), toThree(), toEdge("https://t")
	for _, c := range []struct {
		name, head, item, tail string
		move                   Move
	}{
		{"timeline", open + `<SegmentTemplate media="$Time$.m4s"><SegmentTimeline>`, "  <S t=\"%d000\" d=\"1000\"/>\n", "</SegmentTimeline></SegmentTemplate>" + end, one},
		{"timeline-3", open + `<SegmentTemplate media="$Time$.m4s"><SegmentTimeline>`, "  <S t=\"%d000\" d=\"1000\"/>\n", "</SegmentTimeline></SegmentTemplate>" + end, three},
		{"list", open + "<SegmentList>", "  <SegmentURL media=\"v/%d.m4s\"/>\n", "</SegmentList>" + end, one},
		{"absolute-list-3", open + "<SegmentList>", "  <SegmentURL media=\"http://o/media/v/%d.m4s\"/>\n", "</SegmentList>" + end, three},
		{"hls-at-tracker", media, "#EXTINF:2.000,\nv/%d.m4s\n", "", one},
		{"hls-at-edge", media, "#EXT-X-PART:DURATION=0.5,URI=\"v/%[1]d.1.m4s\"\n#EXTINF:2.000,\nv/%[1]d.m4s\n", "", own},
		{"hls-variants-3", "#EXTM3U\n", "#EXT-X-STREAM-INF:BANDWIDTH=%[1]d,CODECS=\"avc1.64001f,mp4a.40.2\"\n%[1]d/v.m3u8\n", "", three},
	} {
		for _, size := range []int{10 << 10, 500_000, 5_000_000} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				text := filled(size, c.head, c.item, c.tail)
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					if out, err := Rewrite(text, c.move); err != nil || len(out) < len(text)/2 {
						b.Fatalf("%d bytes and error %v", len(out), err)
					}
				}
			})
		}
	}
}

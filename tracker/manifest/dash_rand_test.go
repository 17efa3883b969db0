package manifest

import (
	"flag"
	"html"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkSeeded runs the same cases each time, unless -rapid.seed picks others.
func checkSeeded(t *testing.T, property func(*rapid.T)) {
	seed := flag.Lookup("rapid.seed").Value
	if seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("seed %s", seed)
	rapid.Check(t, property)
}

func randomMove(t *rapid.T) Move {
	m := toThree()
	m.Edges[0].URL = oneOf(t, "https://e/c", "http://e:81", "https://t")
	m.Edges = m.Edges[:rapid.IntRange(1, 3).Draw(t, "edges")]
	m.Steering = oneOf(t, "", m.Steering)
	m.URL = oneOf(t, m.URL, m.URL+"?token", "http://p/media/m.mpd", "https://f/a/m.mpd")
	return m
}

func TestRandomManifestsAgreeWithNaiveReader(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		m := randomMove(t)
		g := generator{t: t, shareLists: rapid.Bool().Draw(t, "share lists")}
		mpd := []byte(g.level("MPD", "Period", "AdaptationSet", "Representation"))
		t.Logf("%s", mpd)

		out, err := Rewrite(mpd, m)
		if err == nil {
			wantMoved(t, mpd, out, m)
		} else if !g.shareLists || !strings.Contains(err.Error(), "declare it in each") {
			t.Fatal(err)
		}
	})
}

func oneOf(t *rapid.T, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(t, "choice")
}

type generator struct {
	t          *rapid.T
	shareLists bool // Whether a SegmentList may stand above a Representation.
}

func (g generator) level(names ...string) string {
	markup := g.repeat(0, 2, func() string {
		ref := g.ref("", "v.mp4")
		return oneOf(g.t, "<BaseURL>", "<BaseURL>", `<BaseURL serviceLocation="own" byteRange='r'>`) +
			oneOf(g.t, html.EscapeString(ref), "\n <![CDATA["+ref+"]]>\n") + "</BaseURL>"
	})
	if names[0] == "MPD" {
		markup += g.repeat(0, 1, func() string { return "<Location>" + g.ref("n.mpd") + "</Location>" })
	} else {
		markup += g.repeat(0, 1, func() string { return g.segments(g.shareLists || len(names) == 1) })
	}
	if len(names) > 1 {
		markup += g.repeat(1, 2, func() string { return g.level(names[1:]...) })
	}
	return "<" + names[0] + ">" + markup + "</" + names[0] + ">"
}

func (g generator) segments(mayBeList bool) string {
	attr := func(name string) string {
		return " " + name + `="` + html.EscapeString(g.ref("$Number%05d$.m4s", "s?a=1&b=/../2")) + `"`
	}
	if mayBeList && rapid.Bool().Draw(g.t, "list") {
		urls := g.repeat(1, 4, func() string { return "<SegmentURL" + attr("media") + "/>" })
		return "<SegmentList><Initialization" + attr("sourceURL") + "/>" + urls + "</SegmentList>"
	}
	return "<SegmentTemplate" + g.repeat(0, 1, func() string { return attr("media") }) +
		g.repeat(0, 1, func() string { return attr("initialization") }) + "/>"
}

func (g generator) ref(endings ...string) string {
	return oneOf(g.t, "", "", "", "/", "/media/", "//o/", "//f/", "http://o/media/", "http://p/", "https://f/") +
		g.repeat(0, 3, func() string { return oneOf(g.t, "a/", "../", "./", "media/", "vod/") }) +
		oneOf(g.t, endings...)
}

func (g generator) repeat(least, most int, part func() string) (markup string) {
	for range rapid.IntRange(least, most).Draw(g.t, "count") {
		markup += part()
	}
	return markup
}

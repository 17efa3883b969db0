package manifest

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func lasting(duration, markup string) string {
	return `<MPD mediaPresentationDuration="` + duration + `">` + markup + "</MPD>"
}

func timeline(attrs, entries string) string {
	return "<SegmentTemplate " + attrs + "><SegmentTimeline>" + entries + "</SegmentTimeline></SegmentTemplate>"
}

// listings gives URLs relative to http://o/f/, with spaces between.
var listings = map[string]struct {
	text, manifests, media string
	live                   bool
}{
	"numbers, in playing order": {text: lasting("PT4.1S", inSet(
		`<SegmentTemplate media="$RepresentationID$-$Number%02d$$$" initialization="$Bandwidth%03d$" duration="20" timescale="10" startNumber="9"/>`+
			`<Representation id="v" bandwidth="7"/><Representation id="a" bandwidth="8"><SegmentTemplate duration="30"/></Representation>`)),
		media: "007 008 v-09$ a-09$ v-10$ a-10$ v-11$"},
	"decimal seconds": {text: lasting("PT0.07S", inRep(`<SegmentTemplate media="$Number$" duration="7" timescale="100"/>`)), media: "1"},
	"negative repeats": {text: lasting("PT12S", inRep(timeline(`media="$Time$" presentationTimeOffset="100"`,
		`<S t="100" d="2" r="-1"/><S t="104" d="1" r="1"/><S d="3" r="-1"/>`))), media: "100 102 104 105 106 109"},
	"index segments and endNumber": {text: mpdOf(inRep(`<SegmentTemplate media="m$Number$" index="i$Number$" duration="1" endNumber="2"/>`)), media: "i1 m1 i2 m2"},
	"periods": {text: lasting("PT1M", strings.NewReplacer("@", `<AdaptationSet><Representation><SegmentTemplate media="$Number$" duration="20"/></Representation></AdaptationSet></Period>`).Replace(
		`<Period duration="PT10S">`+baseURL("a/")+`@<Period>`+baseURL("b/")+`@<Period start="PT40S">`+baseURL("c/")+`@`)), media: "a/1 b/1 b/2 c/1"},
	"list": {text: mpdOf(baseURL("a/"), baseURL("b/"), inRep(`<SegmentList><Initialization sourceURL="i"/><SegmentURL media="1" index="x"/><SegmentURL media="2"/></SegmentList>`)),
		media: "a/i a/x a/1 a/2"},
	"single files": {text: mpdOf(inSet(rep(baseURL("v")+`<SegmentBase><Initialization range="0-9"/></SegmentBase>`) + rep(baseURL("t#f")) +
		rep(baseURL("r")+`<SegmentList><SegmentURL mediaRange="0-1"/><SegmentURL mediaRange="2-3"/></SegmentList>`) + rep(""))), media: "v t r"},
	"live MPD": {text: `<MPD type="dynamic">` + inSet(rep(`<SegmentTemplate media="$Number$" initialization="i" duration="2"/>`)+
		rep(timeline(`media="$Time$"`, `<S t="17000000000000001" d="2" r="-1"/>`))) + "</MPD>", media: "i 17000000000000001", live: true},
	"xlink":          {text: mpdOf(baseURL("a/"), `<Period xlink:href="p"/><Period xlink:href="`+resolveToZero+`"/>`), manifests: "p"},
	"remote periods": {text: `<?xml version="1.0"?>` + inRep(baseURL("1")) + inRep(baseURL("2")), media: "1 2"},

	"multivariant": {text: m3u8(`#EXT-X-SESSION-KEY:URI="k"`, `#EXT-X-MEDIA:URI="a"`, variant, "v", variant, "v",
		`#EXT-X-I-FRAME-STREAM-INF:URI="i"`, `#EXT-X-IMAGE-STREAM-INF:URI="t"`), manifests: "a v i t"},
	"media playlist": {text: m3u8(define("a", "x"), `#EXT-X-DEFINE:QUERYPARAM="q"`, `#EXT-X-KEY:URI="k"`, `#EXT-X-MAP:URI="i"`,
		"{$a}1?{$q}", "#EXT-X-GAP", "2", "3", "3", "data:,", "#EXT-X-ENDLIST"), media: "i x1?7 3"},
	"live playlist": {text: m3u8(`#EXT-X-PART:URI="p"`, "1", `#EXT-X-PRELOAD-HINT:URI="h"`, `#EXT-X-RENDITION-REPORT:URI="r"`), media: "1", live: true},
}

func TestListNamesEverySegmentOnce(t *testing.T) {
	short := func(urls []string) string { return strings.ReplaceAll(strings.Join(urls, " "), "http://o/f/", "") }
	for name, want := range listings {
		got, err := List([]byte(want.text), "http://o/f/m?q=7")
		if err != nil || short(got.Manifests) != want.manifests || short(got.Media) != want.media || got.Live != want.live {
			t.Errorf("%s: got %+v and error %v", name, got, err)
		}
	}
}

func TestListSaysWhatItCannotKnow(t *testing.T) {
	for text, want := range map[string]string{
		m3u8(`#EXT-X-DEFINE:IMPORT="a"`, "{$a}/1"):                 "line 3: the value of {$a}",
		mpdOf(inRep(template("$Numbr$"))):                          "$Numbr$",
		lasting("1 hour", relative):                                "no duration",
		mpdOf(inRep(timeline(`media="$Time$"`, `<S d="short"/>`))): "no whole number",
		"<html/>": "not <MPD>",
	} {
		if _, err := List([]byte(text), "http://o/m"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q in it", err, want)
		}
	}
}

func TestListRefusesTooManyURLsBeforeMakingThem(t *testing.T) {
	for _, text := range []string{
		lasting("PT1000001S", inRep(`<SegmentTemplate media="$Number$" duration="1"/>`)),
		mpdOf(inRep(timeline(`media="$Time$"`, strings.Repeat(`<S d="1" r="18446744073709551615"/>`, 2)))),
	} {
		var err error
		if n := testing.AllocsPerRun(1, func() { _, err = List([]byte(text), "http://o/m") }); n > 1000 || !errors.Is(err, errListTooLong) {
			t.Errorf("%v allocations and error %v for %s", n, err, text)
		}
	}
}

func FuzzList(f *testing.F) {
	for _, c := range listings {
		f.Add([]byte(c.text))
	}
	f.Add([]byte("../a/./b/..?c#d"))
	f.Add([]byte("//h/a/../b"))
	f.Fuzz(func(t *testing.T, text []byte) {
		wantResolvedAsByNetURL(t, string(text))
		got, _ := List(text, "http://o/f/m?q=7")
		for _, urls := range [][]string{got.Manifests, got.Media} {
			if len(urls) > maxListed || len(set(urls)) != len(urls) || slices.ContainsFunc(urls, func(u string) bool { return !isAbsolute(u) }) {
				t.Fatalf("too many, repeated or relative URLs: %.1000q", urls)
			}
		}
	})
}

// plainReference has nothing that net/url would escape, or spell in another way.
var plainReference = regexp.MustCompile(`^(http://h/|//h/|/)?([\w.;=-]+/)*[\w.;=-]*(\?[\w./?=]+)?(#[\w./?]+)?$`)

func wantResolvedAsByNetURL(t *testing.T, reference string) {
	const base = "http://h/f/g/m?q=7"
	if !plainReference.MatchString(reference) {
		return
	}
	from, _ := url.Parse(base)
	want, err := from.Parse(reference)
	got := Resolve(base, reference)
	if err != nil || got != want.String() || Resolve(base, relativeTo(base, got)) != got {
		t.Errorf("%q is resolved as %q, and by net/url as %v, %v", reference, got, want, err)
	}
}

package manifest

import (
	"regexp"
	"strings"
	"testing"
)

// served builds a Move.Path from pairs of origin prefix and public prefix.
func served(pairs ...string) func(string) (string, bool) {
	return func(url string) (string, bool) {
		for i := 0; i < len(pairs); i += 2 {
			if rest, ok := strings.CutPrefix(url, pairs[i]); ok {
				return pairs[i+1] + rest, true
			}
		}
		return "", false
	}
}

func toEdge(edge string) Move {
	return Move{
		URL:    "http://o/media/film/m.mpd",
		Public: "https://t/vod/film/m.mpd",
		Path:   served("http://o/media/", "/vod/", "http://p/media/", "/live/"),
		Edges:  []Edge{{"e", edge}},
	}
}

func toThree() Move {
	m := toEdge("")
	m.Edges = []Edge{{"a", "https://a"}, {"b", "https://b/c"}, {"c", "http://c:81"}}
	m.Steering = "https://t/steer?x&y"
	return m
}

// A scenario writes input and result as one text, in which ⟦old→new⟧ marks each
// change. Every other byte must stay.
var change = regexp.MustCompile(`(?s)⟦(.*?)→(.*?)⟧`)

func before(scenario string) []byte { return change.ReplaceAll([]byte(scenario), []byte("$1")) }
func after(scenario string) []byte  { return change.ReplaceAll([]byte(scenario), []byte("$2")) }

func inSet(markup string) string {
	return "<Period><AdaptationSet>" + markup + "</AdaptationSet></Period>"
}
func rep(markup string) string     { return "<Representation>" + markup + "</Representation>" }
func inRep(markup string) string   { return inSet(rep(markup)) }
func mpdOf(parts ...string) string { return "<MPD>" + strings.Join(parts, "") + "</MPD>" }
func baseURL(text string) string   { return "<BaseURL>" + text + "</BaseURL>" }
func template(media string) string { return `<SegmentTemplate media="` + media + `"/>` }

var (
	inserted = "⟦→" + baseURL("https://e/c/vod/film/") + "⟧"
	relative = inRep(template("$Number%05d$.m4s"))
)

var scenarios = map[string]string{
	"relative media needs one BaseURL": mpdOf(inserted, relative),
	"file name":                        mpdOf(inserted, inRep(baseURL("v.mp4"))),
	"dots that stay inside the origin": mpdOf(inserted, inRep(template("../ads/1.m4s"))),
	"no media":                         "<MPD/>",
	"schema order and layout": "<MPD>\r\n\t<ProgramInformation/>\r\n\t⟦→" + baseURL("https://e/c/vod/film/") +
		"\r\n\t⟧<Location>m.mpd</Location>\r\n\t" + relative + "\r\n</MPD>\r\n",
	"BOM and undeclared prefix": "\uFEFF<d:MPD>⟦→<d:BaseURL>https://e/c/vod/film/</d:BaseURL>⟧" +
		"<d:Period><d:BaseURL>a/</d:BaseURL></d:Period></d:MPD>",

	"relative top BaseURL":    mpdOf(baseURL("⟦a/→https://e/c/vod/film/a/⟧"), relative),
	"empty top BaseURL":       mpdOf("<BaseURL⟦/>→>https://e/c/vod/film/m.mpd</BaseURL>⟧", relative),
	"absolute BaseURL":        mpdOf(inRep(baseURL("⟦http://p/media/v.mp4→https://e/c/live/v.mp4⟧"))),
	"root-relative BaseURL":   mpdOf(inRep(baseURL("⟦/media/v.mp4→https://e/c/vod/v.mp4⟧"))),
	"scheme-relative BaseURL": mpdOf(inRep(baseURL("⟦//o/media/v.mp4→https://e/c/vod/v.mp4⟧"))),
	"foreign BaseURL":         mpdOf(baseURL("http://f/a/../b/"), relative),
	"foreign scheme is kept":  mpdOf(baseURL("⟦//f/→http://f/⟧"), relative),
	"out of the origin":       mpdOf(inRep(template("⟦../../x→http://o/x⟧"))),
	"into the origin":         mpdOf(baseURL("http://o/"), inRep(template("⟦media/x→https://e/c/vod/x⟧"))),
	"siblings": mpdOf(`<BaseURL serviceLocation="a">⟦http://o/media/→https://e/c/vod/⟧</BaseURL>`,
		baseURL("http://f/"), inRep(baseURL("v/")+template("x"))),
	"BaseURL is cloned to keep alternatives": mpdOf(baseURL("http://o/"), baseURL("http://f/"),
		inRep(`<BaseURL a="1">⟦/media/v→https://e/c/vod/v</BaseURL><BaseURL a="1">http://f/media/v⟧</BaseURL>`)),
	"segment follows the first alternative": mpdOf(baseURL("http://o/"), baseURL("http://f/"),
		inRep(template("⟦/media/x→https://e/c/vod/x⟧"))),

	"every template attribute": mpdOf(inRep(`<SegmentTemplate x:media="/media/m" media='⟦/media/$Number%05d$→https://e/c/vod/$Number%05d$⟧'
		initialization = "⟦/media/i→https://e/c/vod/i⟧" index="⟦/media/x→https://e/c/vod/x⟧" bitstreamSwitching="⟦/media/b→https://e/c/vod/b⟧"/>`)),
	"every list attribute": mpdOf(inserted, inRep(`<SegmentList><Initialization sourceURL="⟦/media/i→https://e/c/vod/i⟧"/>
		<RepresentationIndex sourceURL="⟦/media/r→https://e/c/vod/r⟧"/><BitstreamSwitching sourceURL="⟦/media/b→https://e/c/vod/b⟧"/>
		<SegmentURL media="1" index="⟦/media/x→https://e/c/vod/x⟧"/><SegmentURL media="⟦/media/2→https://e/c/vod/2⟧"/></SegmentList>`)),
	"inherited template uses the user's base": mpdOf(inserted, inSet(template("../../x")+rep(baseURL("a/b/")))),
	"inherited template is replaced once": mpdOf(inserted,
		inSet(template("⟦/media/x→https://e/c/vod/x⟧")+rep(baseURL("a/"))+rep(baseURL("b/")))),
	"inherited template is overridden where it fails": mpdOf(inSet(template("/media/x") +
		rep(baseURL("http://f/")) +
		rep(baseURL("http://p/")+`<SegmentTemplate⟦→ media="https://e/c/live/x"⟧ duration="2"/>`) +
		"<Representation⟦/>→>" + template("https://e/c/vod/x") + "</Representation>⟧")),
	"dollar of a base is escaped in a template": mpdOf(baseURL("http://f/$/"), baseURL("http://o/"),
		inRep(template("⟦media/$Time$→http://f/$$/media/$Time$⟧"))),

	"escapes": mpdOf(inRep(template("⟦/media/x?a=1&#38;b=&lt;&apos;→https://e/c/vod/x?a=1&amp;b=&lt;&#39;⟧"))),
	"CDATA":   mpdOf(baseURL("\n ⟦<![CDATA[/media/a&amp;b/]]>→https://e/c/vod/a&amp;amp;b/⟧\n")),
	"comments": mpdOf("<!-- <BaseURL>/media/</BaseURL> -->",
		baseURL(" ⟦/media→https://e/c/vod/a/⟧<!-- c -->⟦/a/→⟧ ")),
	"Latin-1": `<?xml version="1.0" encoding="ISO-8859-1"?>` +
		mpdOf("<ProgramInformation>\xe9</ProgramInformation>", baseURL("⟦/media/\xe9&#x4e2d;/→https://e/c/vod/\xe9&#20013;/⟧")),
	"licence and clock": mpdOf(inserted, inRep(`<ContentProtection><Laurl>http://o/media/key</Laurl></ContentProtection>`+template("x")),
		`<UTCTiming value="http://o/media/time"/>`),

	"Location": mpdOf("<Location>⟦http://o/media/n.mpd?a→https://t/vod/n.mpd?a⟧</Location>",
		"<Location>n.mpd</Location><Location>http://f/n.mpd</Location>"),
	"PatchLocation goes with a change": mpdOf(inserted, `⟦<PatchLocation ttl="9">p.mpp</PatchLocation>→⟧`, relative),
	"PatchLocation stays without one":  mpdOf(baseURL("http://f/"), "<PatchLocation>p.mpp</PatchLocation>", relative),
	"xlink": mpdOf(inserted, `<Period xlink:href="⟦ad.xml→https://t/vod/film/ad.xml⟧"/>`,
		`<Period xlink:href="http://f/ad.xml"/><Period xlink:href="`+resolveToZero+`"/>`),
}

func TestRewriteChangesOnlyWhatItMust(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) { wantScenario(t, scenario, toEdge("https://e/c")) })
	}
}

func TestTrackerThatIsTheEdgeLeavesRelativeURLs(t *testing.T) {
	links := `<Location>n.mpd</Location><PatchLocation>p.mpp</PatchLocation><Period xlink:href="ad.xml"/>`
	wantScenario(t, mpdOf(links, relative), toEdge("https://t"))
	wantScenario(t, mpdOf(baseURL("../a/"), relative), toEdge("https://t"))
	wantScenario(t, mpdOf(relative, inRep(template("⟦/media/x→https://t/vod/x⟧"))), toEdge("https://t"))
}

func TestRedirectedManifestResolvesAgainstItsLastURL(t *testing.T) {
	m := toEdge("https://t")
	m.URL = "http://f/a&b$/m.mpd?token"
	wantScenario(t, mpdOf("⟦→"+baseURL("http://f/a&amp;b$/")+"⟧", relative), m)
}

func wantScenario(t *testing.T, scenario string, m Move) {
	t.Helper()
	got, err := Rewrite(before(scenario), m)
	if want := after(scenario); err != nil || string(got) != string(want) {
		t.Errorf("error %v\n got %s\nwant %s", err, got, want)
	}
}

func TestBadManifestIsAnError(t *testing.T) {
	siblings := func(name string) (markup string) {
		for i := range 200 {
			markup += baseURL(name + strings.Repeat("x", i) + "/")
		}
		return markup
	}
	for name, c := range map[string]struct{ mpd, want string }{
		"empty":          {"", "is empty"},
		"plain text":     {"Not found\n", "no manifest"},
		"only a prolog":  {"<?xml version=\"1.0\"?>", "no XML element"},
		"web page":       {"<html/>", "not <MPD>"},
		"truncated":      {"<MPD><Period>", "unexpected EOF"},
		"mismatched":     {"<MPD><Period></MPD>", "closed by"},
		"stray end":      {"</MPD>", "unexpected end element"},
		"UTF-16":         {"\xff\xfe<\x00M\x00P\x00D\x00/\x00>\x00", "UTF-16"},
		"entity":         {`<!DOCTYPE MPD [<!ENTITY a "b">]>` + mpdOf(baseURL("&a;")), "entity"},
		"bare ampersand": {"<MPD>\n" + template("a?b&c") + "</MPD>", `line 2: "&c`},
		"unquoted":       {"<MPD a=b/>", `write name="value"`},
		"CR alone":       {"#EXTM3U\ra.ts\r", "LF or CRLF"},
		"variables":      {"#EXTM3U\n#EXT-X-DEFINE:NAME=\"a\",VALUE=\"" + strings.Repeat("a", 1e4) + "\"\n" + strings.Repeat("{$a}", 1e4), "too many URLs"},
		"deep":           {mpdOf(strings.Repeat("<a>", maxDepth)), "nest deeper"},
		"explosion":      {mpdOf(siblings("a"), inSet(siblings("b")+rep(siblings("c")))), "too many URLs"},
		"shared list": {mpdOf(inSet(`<SegmentList><SegmentURL media="/media/x"/></SegmentList>` +
			rep(baseURL("http://o/")) + rep(baseURL("http://p/")))), "declare it in each"},
	} {
		if _, err := Rewrite([]byte(c.mpd), toEdge("https://e")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: error %v, want %q in it", name, err, c.want)
		}
	}
}

func TestIncompleteMoveIsAnError(t *testing.T) {
	twins, spaced, lost := toThree(), toThree(), toThree()
	twins.Edges[2].ID, spaced.Edges[1].ID, lost.Steering = "a", "b c", "/steer"
	for _, m := range []Move{{}, twins, spaced, lost, toEdge(""), toEdge("e:80"), toEdge("http://e/\x00")} {
		if _, err := Rewrite([]byte("<MPD/>"), m); err == nil {
			t.Errorf("edge %q was accepted", m.Edges)
		}
	}
}

func TestLongListStaysWithinTheWorkLimit(t *testing.T) {
	list := strings.Repeat(`<SegmentURL media="12345.m4s"/>`, 20_000)
	set := inSet("<SegmentList>" + list + "</SegmentList>" + strings.Repeat(rep(""), 2000))
	got, err := Rewrite([]byte(mpdOf(set)), toEdge("https://e"))
	if err != nil || string(got) != mpdOf(baseURL("https://e/vod/film/"), set) {
		t.Errorf("want one BaseURL inserted; got %d bytes and error %v", len(got), err)
	}
}

func FuzzRewriteDASH(f *testing.F) {
	for _, scenario := range scenarios {
		f.Add(before(scenario))
	}
	f.Fuzz(func(t *testing.T, mpd []byte) {
		for _, m := range []Move{toEdge("https://e/c"), toThree()} {
			if _, err := readMPD(string(mpd)); err != nil {
				return
			}
			out, err := Rewrite(mpd, m)
			if err != nil {
				if strings.Contains(err.Error(), "parse MPD") {
					t.Fatalf("the first step left a malformed MPD: %v", err)
				}
				return
			}
			if _, err := readMPD(string(out)); err != nil {
				t.Fatalf("result is malformed: %v\n%s", err, out)
			}
		}
	})
}

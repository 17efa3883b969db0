package manifest

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func m3u8(lines ...string) string { return "#EXTM3U\n" + strings.Join(lines, "\n") + "\n" }
func define(name, value string) string {
	return `#EXT-X-DEFINE:NAME="` + name + `",VALUE="` + value + `"`
}

const (
	near    = "⟦→https://e/c/vod/film/⟧"
	variant = "#EXT-X-STREAM-INF:BANDWIDTH=1"
)

var playlists = map[string]string{
	"every spelling": m3u8(near+"1.ts", "⟦../→https://e/c/vod/⟧2.ts?a#b", "⟦/media→https://e/c/vod⟧/3.ts", "⟦//o/media→https://e/c/vod⟧/4.ts",
		"⟦http://p/media→https://e/c/live⟧/5.ts", "⟦→http://o⟧/6.ts", "http://f/7.ts", "⟦→http:⟧//f/8.ts"),
	"every tag of a media playlist": m3u8(`#EXT-X-MAP:BYTERANGE="1@2",URI="`+near+`i"`, `#EXT-X-KEY:METHOD=AES-128,URI="`+near+`k"`,
		`#EXT-X-PART:URI="`+near+`p"`, `#EXT-X-PRELOAD-HINT:TYPE=PART,URI="`+near+`h"`, "#EXT-X-PREFETCH:"+near+"n",
		`#EXT-X-DATERANGE:X-URI="`+near+`u",X-ASSET-LIST="`+near+`l",X-ASSET-URI="`+near+`a",X-BEACON="b"`),
	"every tag of a multivariant playlist": m3u8(`#EXT-X-MEDIA:NAME="a,URI=",URI="`+near+`a"`, `#EXT-X-SESSION-KEY:URI="`+near+`k"`,
		`#EXT-X-SESSION-DATA:URI="`+near+`d"`, `#EXT-X-I-FRAME-STREAM-INF:URI="`+near+`i"`, `#EXT-X-IMAGE-STREAM-INF:URI="`+near+`t"`, variant, near+"v"),
	"reports stay with the playlist": m3u8(`#EXT-X-RENDITION-REPORT:URI="../a/p.m3u8"`, `#EXT-X-RENDITION-REPORT:URI="⟦/media→https://t/vod⟧/p.m3u8"`),
	"licences and unknown tags": m3u8(`#EXT-X-KEY:URI="skd://k/../1"`, `#EXT-X-KEY:URI="data:text/plain;base64,AA/../"`, `#EXT-X-KEY:URI="https://f/k"`,
		`#EXT-X-NEW:URI="x"`, "# /media/x", `#EXT-X-MAP:URI=""`),
	"BOM, CRLF and space": "\uFEFF#EXTM3U\r\n\r\n \t" + near + "1.ts \r\n #EXT-X-MAP: A=1\" , URI = \"" + near + "i\" \r\n" + near + "2.ts",

	"variable in a path": m3u8(define("a", "x"), `#EXT-X-DEFINE:IMPORT="b"`, near+"{$a}/{$b}.ts"),
	"variable as a URL":  m3u8(define("a", "http://o/media"), define("t", "1"), "⟦{$a}→https://e/c/vod⟧/1.ts?t={$t}"),
	"variable as a host": m3u8(define("h", "o"), define("g", "f"), "⟦http://{$h}/media→https://e/c/vod⟧/1.ts", "http://{$g}/media/2.ts"),
	"imported variable":  m3u8(`#EXT-X-DEFINE:IMPORT="a"`, "{$a}/1.ts", "http://{$a}/2.ts", "⟦/media→https://e/c/vod⟧/{$a}"),
	"exported variable": m3u8(define("a", "⟦http://o/media→https://e/c/vod⟧"), define("b", "http://f"), variant, "{$a}/v",
		variant, "⟦http://f/?{$a}→http://f/?http://o/media⟧"),
}

func TestPlaylistChangesOnlyWhereItMust(t *testing.T) {
	for name, scenario := range playlists {
		t.Run(name, func(t *testing.T) { wantScenario(t, scenario, toEdge("https://e/c")) })
	}
}

func TestQueryParametersAreTheViewers(t *testing.T) {
	m := toEdge("https://e/c")
	m.Public += "?base=http%3A%2F%2Fp%2Fmedia&t=1&bad=/media/%0A%23EXT-X-ENDLIST"
	wantScenario(t, m3u8(`#EXT-X-DEFINE:QUERYPARAM="base"`, `#EXT-X-DEFINE:QUERYPARAM="t"`, `#EXT-X-DEFINE:QUERYPARAM="bad"`,
		"⟦{$base}→https://e/c/live⟧/1.ts?t={$t}", "{$bad}"), m)
}

func TestEdgeMovesOnlyWhatWouldLeaveIt(t *testing.T) {
	m := toEdge("https://e/c")
	m.Public = "https://e/c/vod/film/m.m3u8?_HLS_msn=1"
	wantScenario(t, m3u8("1.ts", "../a/2.ts", "⟦/media→https://e/c/vod⟧/3.ts", "⟦../../→http://o/⟧4.ts", "http://f/5.ts",
		`#EXT-X-RENDITION-REPORT:URI="⟦http://o/media→https://e/c/vod⟧/p"`, `#EXT-X-RENDITION-REPORT:URI="p"`), m)
}

func TestRedirectedPlaylistResolvesAgainstItsLastURL(t *testing.T) {
	m := toEdge("https://t")
	m.URL = `http://f/"/m.m3u8?token`
	wantScenario(t, m3u8(`#EXT-X-MAP:URI="⟦→http://f/%22/⟧i"`), m)
}

func TestTokenInThePathReachesEveryChild(t *testing.T) {
	m := toEdge("https://e")
	m.Public, m.Path = m.Public+"?token=T", served("http://o/media/", "/T/vod/")
	wantScenario(t, m3u8(variant, "⟦→https://e/T/vod/film/⟧v"), m)
	wantScenario(t, mpdOf(added(baseURL("https://e/T/vod/film/")), relative), m)
	m.Public = "https://e/T/vod/film/v"
	wantScenario(t, m3u8("1.ts", "⟦/media→https://e/T/vod⟧/2.ts"), m)
}

func TestEveryEdgeIsAPathway(t *testing.T) {
	var copies string
	for _, e := range toThree().Edges[1:] {
		copies += fmt.Sprintf(`
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g@%[1]s",URI="%[2]s/vod/film/a",STABLE-RENDITION-ID="vipeer-1"
#EXT-X-STREAM-INF:AUDIO="g@%[1]s",CLOSED-CAPTIONS="cc",STABLE-VARIANT-ID="own",PATHWAY-ID="%[1]s"
%[2]s/vod/film/v
#EXT-X-I-FRAME-STREAM-INF:URI="http://f/i",PATHWAY-ID="%[1]s",STABLE-VARIANT-ID="vipeer-3"`, e.ID, e.URL)
	}
	scenario := m3u8(`#EXT-X-MEDIA:TYPE=CLOSED-CAPTIONS,GROUP-ID="cc"`,
		added(`#EXT-X-CONTENT-STEERING:SERVER-URI="https://t/steer?x&y",PATHWAY-ID="a"`+"\n")+
			`#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",URI="⟦→https://a/vod/film/⟧a"⟦→,STABLE-RENDITION-ID="vipeer-1"⟧`,
		`#EXT-X-STREAM-INF:AUDIO="g",CLOSED-CAPTIONS="cc",STABLE-VARIANT-ID="own"⟦→,PATHWAY-ID="a"⟧`, "# note", "⟦→https://a/vod/film/⟧v",
		`#EXT-X-I-FRAME-STREAM-INF:URI="http://f/i"⟦→,PATHWAY-ID="a",STABLE-VARIANT-ID="vipeer-3"⟧`+added(copies), "# end")
	wantScenario(t, scenario, toThree())
	wantScenario(t, strings.ReplaceAll(scenario, "\n", "\r\n"), toThree())
}

func TestSomePlaylistsGetNoPathways(t *testing.T) {
	const moved = "⟦→https://a/vod/film/⟧v"
	wantScenario(t, m3u8(`#EXT-X-CONTENT-STEERING:SERVER-URI="⟦→http://o⟧/steer"`, variant, moved), toThree())
	wantScenario(t, m3u8(variant+`,PATHWAY-ID="own"`, moved), toThree())
	wantScenario(t, m3u8(variant, moved, variant), toThree())
	wantScenario(t, m3u8(variant, "http://f/v"), toThree())
	wantScenario(t, m3u8("#EXTINF:2,", moved), toThree())
}

func TestRandomPlaylistsAgreeWithNaiveReader(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		g, m := generator{t: t}, randomMove(t)
		ref := func() string { return oneOf(t, "", "", "{$v}") + g.ref("x", "y?a=/../b", "z{$n}") }
		tags := []string{"#EXTINF:2,\n\n  %s", `#EXT-X-MAP:URI="%s"`, `#EXT-X-RENDITION-REPORT:URI="%s",LAST-MSN=1`}
		multivariant := rapid.Bool().Draw(t, "multivariant")
		if multivariant {
			tags = []string{variant + ",AUDIO=\"g\"\n%s ", `#EXT-X-MEDIA:GROUP-ID="g",URI="%s"`, `#EXT-X-I-FRAME-STREAM-INF:URI="%s"`}
		}
		text := m3u8(define("v", oneOf(t, "a/", "/media/", "http://o/media/", "https://f/")), define("n", "1")) +
			g.repeat(1, 8, func() string { return fmt.Sprintf(oneOf(t, tags...), ref()) + "\n" })
		text = strings.ReplaceAll(text, "\n", oneOf(t, "\n", "\r\n"))
		out, err := Rewrite([]byte(text), m)
		if err != nil {
			t.Fatal(err)
		}
		if _, pinned := wantMoved(t, []byte(text), out, m); multivariant && pinned > 0 {
			t.Fatalf("%d playlists are on one edge only in\n%s", pinned, out)
		}
	})
}

// FuzzRewriteHLS checks that a result lists what its playlist did, moved.
func FuzzRewriteHLS(f *testing.F) {
	for _, scenario := range playlists {
		f.Add(string(before(scenario))[strings.Index(scenario, "\n"):])
	}
	f.Fuzz(func(t *testing.T, lines string) {
		text, m := []byte(m3u8(lines)), toThree()
		out, err := Rewrite(text, m)
		if err != nil {
			return
		}
		was, err := List(text, m.URL)
		if err != nil || strings.Contains(lines, "{$") {
			return
		}
		is, err := List(out, m.Public)
		if err != nil || len(is.Manifests) < min(len(was.Manifests), 1) {
			t.Fatalf("the result lists %v, with error %v:\n%s", is, err, out)
		}
		for _, url := range was.Media {
			if moved := m.atEdge(url); !strings.Contains(quotable(fmt.Sprint(is.Media)), quotable(moved)) {
				t.Fatalf("%q is not in %q:\n%s", moved, is.Media, out)
			}
		}
	})
}

func TestEdgeAllocatesLittleForARelativePlaylist(t *testing.T) {
	text, m := []byte("#EXTM3U\n"+strings.Repeat("#EXT-X-PART:DURATION=1,URI=\"1.1.m4s\"\n#EXTINF:2,\n1.m4s\n", 1000)), toEdge("https://t")
	var out []byte
	if n := testing.AllocsPerRun(10, func() { out, _ = Rewrite(text, m) }); n > 20 || &out[0] != &text[0] {
		t.Errorf("%v allocations for 2,000 URLs, or the result is a copy", n)
	}
}

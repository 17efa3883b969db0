package manifest

import (
	"regexp"
	"strings"
)

var (
	// urlPlaces finds the URLs that may change. Its groups are what is around them.
	urlPlaces = []*regexp.Regexp{
		regexp.MustCompile(`(?s)(<(?:\w+:)?(?:BaseURL|Location)\b[^>]*>).*?(</)`),
		regexp.MustCompile(`(\s(?:media|initialization|index|bitstreamSwitching|sourceURL|xlink:href)\s*=\s*")[^"]*(")`),
		regexp.MustCompile(`((?:URI|X-ASSET-LIST|EXT-X-DEFINE:NAME="\w+",VALUE)=")[^"]*(")`),
	}
	urlLine       = regexp.MustCompile(`(?m)^([ \t]*)[^#\s\x{FEFF}](?:.*\S)?()`)
	patchLocation = regexp.MustCompile(`(?s)<PatchLocation.*?</PatchLocation>`)
	// An empty element must be opened to take a child.
	emptied = strings.NewReplacer("></Representation>", "/>")

	// insertion finds what Rewrite may add, with the space that goes with it.
	insertion = regexp.MustCompile(`<BaseURL[^>]*></BaseURL>\s*|\s*<ContentSteering defaultServiceLocation="a" queryBeforeStart="false">[^<]*</ContentSteering>` +
		`| (?:serviceLocation|dvb:priority|xmlns:dvb)="[^"]*"| (?:media|initialization)=""|<SegmentTemplate(?: \w+="")*/>` +
		`|#EXT-X-CONTENT-STEERING:SERVER-URI="",PATHWAY-ID="a"\r?\n|,PATHWAY-ID="a"|,STABLE-\w+-ID="vipeer-\d+"` +
		`|\r?\n#EXT-X-STREAM-INF:.*PATHWAY-ID="[bc]".*\nURL|\r?\n#EXT-X-(?:MEDIA|I-FRAME-STREAM-INF):.*(?:PATHWAY-ID="[bc]"|@[bc]")[^\r\n]*`)
)

// wantOnlyURLsChanged blanks the URLs of both texts. Every byte that is left of
// the first must then be in the second, in order, and nothing else but insertions.
func wantOnlyURLsChanged(t failer, was, is string) {
	t.Helper()
	if was == is {
		return
	}
	blank := func(text string) string {
		if strings.Contains(text, "#EXTM3U") {
			text = urlLine.ReplaceAllString(text, "${1}URL")
		}
		for _, place := range urlPlaces {
			text = place.ReplaceAllString(text, "$1$2")
		}
		return text
	}
	old, changed := blank(patchLocation.ReplaceAllString(was, "")), blank(is)
	if strings.Contains(was, "<PatchLocation") { // The space after it and that of a BaseURL before it run together.
		old, changed = strings.Join(strings.Fields(old), " "), strings.Join(strings.Fields(changed), " ")
	}
	bare := func(text string) string { return emptied.Replace(insertion.ReplaceAllString(text, "")) }
	rest := changed
	for i := range len(old) {
		found := false
		if _, rest, found = strings.Cut(rest, old[i:i+1]); !found {
			t.Fatalf("bytes were lost from\n%s\nin\n%s", was, is)
		}
	}
	if a, b := bare(old), bare(changed); a != b {
		t.Fatalf("apart from URLs and insertions,\n%s\nbecame\n%s", a, b)
	}
}

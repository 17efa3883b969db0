package manifest

import (
	"bytes"
	"encoding/xml"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// The naive reader lists every URL that a player could reach. It shares no code
// with the rewriter: it unmarshals a tree and resolves with net/url.

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type node struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []node     `xml:",any"`
}

// A fetch is one thing that a player asks for, with its alternative URLs.
type fetch struct {
	kind string
	urls []string
}

func naiveFetches(t failer, mpd []byte, from string) []fetch {
	if bytes.Contains(mpd, []byte("#EXTM3U")) {
		return naivePlaylistFetches(t, string(mpd), from)
	}
	var root node
	if err := xml.Unmarshal(mpd, &root); err != nil {
		t.Fatalf("%v in\n%s", err, mpd)
	}
	return root.fetches(t, []string{from}, map[string][]string{})
}

func (n node) fetches(t failer, bases []string, inherited map[string][]string) (all []fetch) {
	var ownBases []string
	own := map[string][]string{}
	for _, child := range n.Children {
		switch name := child.XMLName.Local; name {
		case "BaseURL":
			ownBases = append(ownBases, naiveResolve(t, bases, child.Text)...)
		case "Location":
			all = append(all, fetch{name, naiveResolve(t, bases, child.Text)})
		case "SegmentBase", "SegmentList", "SegmentTemplate":
			child.collectRefs(name, own)
		}
	}
	if ownBases != nil {
		bases, own["base"] = ownBases, nil
	}
	refs := maps.Clone(inherited)
	maps.Copy(refs, own)

	if n.XMLName.Local != "Representation" {
		for _, child := range n.Children {
			all = append(all, child.fetches(t, bases, refs)...)
		}
		return all
	}
	_, hasBase := refs["base"]
	if hasBase && !strings.HasSuffix(bases[0], "/") && refs["SegmentTemplate@media"] == nil && refs["SegmentList/SegmentURL@media"] == nil {
		all = append(all, fetch{"BaseURL", bases})
	}
	for _, kind := range slices.Sorted(maps.Keys(refs)) {
		for _, ref := range refs[kind] {
			all = append(all, fetch{kind, naiveResolve(t, bases, ref)})
		}
	}
	return all
}

func (n node) collectRefs(path string, refs map[string][]string) {
	for _, a := range n.Attrs {
		switch a.Name.Local {
		case "media", "initialization", "index", "bitstreamSwitching", "sourceURL":
			refs[path+"@"+a.Name.Local] = append(refs[path+"@"+a.Name.Local], a.Value)
		}
	}
	for _, child := range n.Children {
		child.collectRefs(path+"/"+child.XMLName.Local, refs)
	}
}

func naiveResolve(t failer, bases []string, ref string) (urls []string) {
	parse := func(s string) *url.URL {
		u, err := url.Parse(strings.ReplaceAll(strings.TrimSpace(s), "%", "PERCENT"))
		if err != nil {
			t.Fatalf("%v", err)
		}
		return u
	}
	for _, base := range bases {
		resolved := parse(base).ResolveReference(parse(ref))
		urls = append(urls, strings.ReplaceAll(resolved.String(), "PERCENT", "%"))
	}
	return urls
}

// wantMoved checks the promise of Rewrite. It returns how many fetches were moved,
// and how many of those can use no edge but the best.
func wantMoved(t failer, text, rewritten []byte, m Move) (moved, pinned int) {
	t.Helper()
	wantOnlyURLsChanged(t, string(text), string(rewritten))
	was, is := naiveFetches(t, text, m.URL), naiveFetches(t, rewritten, m.Public)
	if len(was) != len(is) {
		t.Fatalf("%d fetches became %d in\n%s", len(was), len(is), rewritten)
	}
	for i, f := range was {
		hosts := []string{strings.Join(strings.Split(m.Public, "/")[:3], "/")}
		if f.kind != "Location" && f.kind != "#EXT-X-RENDITION-REPORT" {
			hosts = nil
			for _, e := range m.Edges {
				hosts = append(hosts, e.URL)
			}
		}
		under := func(urls []string, hosts ...string) (moved []string) {
			for _, u := range urls {
				for _, host := range hosts {
					if path, ok := m.Path(u); ok {
						moved = append(moved, host+path)
					} else {
						moved = append(moved, u)
					}
				}
			}
			return moved
		}
		got, best := is[i].urls, under(f.urls, hosts[0])
		right := [][]string{under(f.urls, hosts...), best}
		if strings.HasPrefix(f.kind, "Segment") { // It may follow the first base alone.
			right = append(right, under(f.urls[:1], hosts...), best[:1])
		}
		which := slices.IndexFunc(right, func(urls []string) bool { return slices.Equal(set(urls), set(got)) })
		if got[0] != best[0] || which < 0 {
			t.Fatalf("%s leads to %q, want %q, in\n%s", f.kind, got, right[0], rewritten)
		}
		if !slices.Equal(best, f.urls) {
			moved, pinned = moved+1, pinned+which%2
		}
	}
	return moved, pinned
}

func set(urls []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(urls)))
}

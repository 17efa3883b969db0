package manifest

import (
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
		bases = ownBases
	}
	refs := maps.Clone(inherited)
	maps.Copy(refs, own)

	if n.XMLName.Local != "Representation" {
		for _, child := range n.Children {
			all = append(all, child.fetches(t, bases, refs)...)
		}
		return all
	}
	if ownBases != nil {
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

// wantMoved checks the promise of Rewrite.
func wantMoved(t failer, mpd, rewritten []byte, m Move) {
	t.Helper()
	was, is := naiveFetches(t, mpd, m.URL), naiveFetches(t, rewritten, m.Public)
	if len(was) != len(is) {
		t.Fatalf("%d fetches became %d in\n%s", len(was), len(is), rewritten)
	}
	for i, f := range was {
		host := m.Edges[0].URL
		if f.kind == "Location" {
			host = strings.Join(strings.Split(m.Public, "/")[:3], "/")
		}
		var want []string
		for _, u := range f.urls {
			if path, ok := m.Path(u); ok {
				u = host + path
			}
			want = append(want, u)
		}
		got := is[i].urls
		onlyFirst := strings.HasPrefix(f.kind, "Segment") && slices.Equal(set(got), want[:1])
		if got[0] != want[0] || !onlyFirst && !slices.Equal(set(got), set(want)) {
			t.Fatalf("%s leads to %q, want %q, in\n%s", f.kind, got, want, rewritten)
		}
	}
}

func set(urls []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(urls)))
}

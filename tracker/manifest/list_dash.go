package manifest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A dashLister lists one MPD, a Period at a time.
type dashLister struct {
	*lister
	doc    *document
	url    string
	length float64 // Of the Period, in seconds; NaN if unknown.
	timed  []timedURL
}

// A timedURL is a segment and the second of its Period at which it is needed.
type timedURL struct {
	start float64
	url   string
}

// atOnce is the start of segments that are needed before any media.
var atOnce = math.Inf(-1)

// remoteParents gives what surrounds a remote element in an MPD, innermost first.
var remoteParents = map[string][]string{
	"Period":            {"MPD"},
	"InitializationSet": {"MPD"},
	"EventStream":       {"Period", "MPD"},
	"AdaptationSet":     {"Period", "MPD"},
	"SegmentList":       {"Representation", "AdaptationSet", "Period", "MPD"},
}

func (l *lister) listDASH(src, url string) {
	doc, err := readXML(src, "")
	if err == nil && remoteParents[doc.root.name] != nil {
		for _, parent := range remoteParents[doc.root.name] {
			src = "<" + parent + ">" + src + "</" + parent + ">"
		}
		doc, err = readXML(src, "")
	}
	if err != nil {
		l.fail(fmt.Errorf("parse MPD: %w", err))
		return
	}
	l.fail(doc.checkRoot())
	l.Live = doc.get(doc.root, "type") == "dynamic"

	d := &dashLister{lister: l, doc: doc, url: url}
	top := d.enter(doc.root, addressing{base: url})
	periods := slices.Collect(doc.root.named("Period"))
	for i, length := range d.lengths(periods) {
		d.length, d.timed = length, d.timed[:0]
		d.walk(periods[i], top)
		slices.SortStableFunc(d.timed, func(a, b timedURL) int { return cmp.Compare(a.start, b.start) })
		for _, t := range d.timed {
			l.Media = append(l.Media, t.url)
		}
	}
}

// addressing is what a level inherits about where its segments are.
type addressing struct {
	base           string
	hasBase, video bool
	// The last container decides the kind, and takes what it lacks from those of
	// that kind above it.
	kind     string
	values   map[string]attribute // By container and name, as "SegmentList duration".
	children map[string][]*element
}

func (a addressing) child(name string) []*element { return a.children[a.kind+" "+name] }

// enter returns the addressing in force at level.
func (d *dashLister) enter(level *element, a addressing) addressing {
	for _, link := range d.doc.appendLinks(nil, level) {
		d.add(&d.Manifests, d.url, d.doc.value(link))
	}
	if e := level.first("BaseURL"); e != nil && d.spend(len(a.base)) {
		a.base, a.hasBase = Resolve(a.base, d.doc.text(e)), true
	}
	for _, container := range level.children {
		if !slices.Contains(segmentContainers, container.name) || !d.spend(workPerURL*(len(a.values)+len(a.children))) {
			continue
		}
		values, children := map[string]attribute{}, map[string][]*element{}
		for attr := range container.attributes {
			values[container.name+" "+attr.name] = attr
		}
		for _, child := range container.children {
			key := container.name + " " + child.name
			children[key] = append(children[key], child)
		}
		a.kind, a.values, a.children = container.name, inherit(values, a.values), inherit(children, a.children)
	}
	return a
}

func inherit[V any](own, above map[string]V) map[string]V {
	for key, value := range above {
		if _, has := own[key]; !has {
			own[key] = value
		}
	}
	return own
}

func (d *dashLister) walk(level *element, above addressing) {
	a := d.enter(level, above)
	if !d.expect(0) {
		return
	}
	a.video = a.video || strings.HasPrefix(d.doc.get(level, "mimeType"), "video/") || d.doc.get(level, "contentType") == "video"
	if level.name == "Representation" {
		if a.video {
			d.bitrate, _ = strconv.ParseInt(d.doc.get(level, "bandwidth"), 10, 64)
		}
		d.listRepresentation(level, a)
		d.bitrate = 0
	}
	for child := range level.named(levelBelow[level.name]) {
		d.walk(child, a)
	}
}

func (d *dashLister) value(a addressing, name string) string {
	attr := a.values[a.kind+" "+name]
	d.spend(attr.end - attr.start)
	return d.doc.value(attr)
}

// addAt lists a segment. An empty ref means the base, if a BaseURL gave one.
func (d *dashLister) addAt(start float64, a addressing, ref string) {
	if ref == "" && (!a.hasBase || strings.HasSuffix(a.base, "/")) {
		return
	}
	// Media serves as scratch space until the Period is sorted.
	listed := len(d.Media)
	if d.add(&d.Media, a.base, ref); len(d.Media) > listed {
		d.timed, d.Media = append(d.timed, timedURL{start, d.Media[listed]}), d.Media[:listed]
	}
}

func (d *dashLister) listRepresentation(rep *element, a addressing) {
	for _, name := range []string{"Initialization", "RepresentationIndex", "BitstreamSwitching"} {
		for _, e := range a.child(name) {
			d.spend(len(e.attrs))
			d.addAt(atOnce, a, d.doc.get(e, "sourceURL"))
		}
	}
	switch a.kind {
	case "SegmentList":
		d.listSegmentURLs(a)
	case "SegmentTemplate":
		d.listTemplate(rep, a)
	default:
		d.addAt(0, a, "")
	}
}

func (d *dashLister) listSegmentURLs(a addressing) {
	urls := a.child("SegmentURL")
	if !d.expect(uint64(len(urls))) {
		return
	}
	starts := make([]float64, 0, len(urls))
	for s := range d.segments(a, uint64(len(urls))) {
		starts = append(starts, s.start)
	}
	var start float64
	for i, e := range urls {
		if i < len(starts) {
			start = starts[i]
		}
		d.spend(len(e.attrs))
		if index := d.doc.get(e, "index"); index != "" {
			d.addAt(start, a, index)
		}
		d.addAt(start, a, d.doc.get(e, "media"))
	}
}

func (d *dashLister) listTemplate(rep *element, a addressing) {
	var perSegment []segmentTemplate
	for _, name := range []string{"initialization", "bitstreamSwitching", "index", "media"} {
		text := d.value(a, name)
		if text == "" {
			continue
		}
		t, err := parseTemplate(text, d.doc.get(rep, "id"), d.doc.get(rep, "bandwidth"), &d.budget)
		switch {
		case err != nil:
			d.fail(fmt.Errorf("line %d: %w", lineAt(d.doc.src, a.values[a.kind+" "+name].start), err))
			return
		case len(t) > 1 && (name == "index" || name == "media"):
			perSegment = append(perSegment, t)
		case name == "media":
			d.addAt(0, a, t.fill(segment{}))
		default:
			d.addAt(atOnce, a, t.fill(segment{}))
		}
	}
	if len(perSegment) == 0 {
		return
	}
	for s := range d.segments(a, math.MaxUint64) {
		for _, t := range perSegment {
			d.addAt(s.start, a, t.fill(s))
		}
	}
}

package manifest

import (
	"slices"
	"strconv"
	"strings"
)

const (
	serviceLocation = "serviceLocation"

	// media3 picks at random among BaseURLs of one priority, and knows the
	// attribute by this very prefix.
	dvbPriority  = "dvb:priority"
	dvbPrefix    = "xmlns:dvb"
	dvbNamespace = "urn:dvb:dash:dash-extensions:2014-1"
)

// An alternative is one BaseURL of a level that lists the edges.
type alternative struct {
	url      string
	name     string // Its serviceLocation; "" for none.
	priority int
	ours     bool // It stands for an edge.
}

// listEdges gives l an absolute BaseURL for each edge and each of its bases.
// They must be absolute because dash.js reads no further than a relative one.
func (s *dashSpread) listEdges(l *level) {
	inPlace := l.first("BaseURL") != nil
	list := alternatives{move: s.move, seen: map[string]bool{}, nameless: !s.claim(l)}
	var inserted []string
	for _, source := range l.sources {
		priority := 0
		if source.element != nil {
			priority, _ = strconv.Atoi(s.doc.get(source.element, dvbPriority))
		}
		own := list.of(source.urls, priority)
		if inPlace {
			s.expand(source, own)
		} else {
			inserted = append(inserted, s.clones(l.prefix, source.element, own)...)
		}
	}
	if !inPlace {
		s.edits = append(s.edits, s.doc.insertBaseURLs(l.element, inserted...))
	}
}

// claim reports whether the BaseURLs of l may have the edges' names. When it is
// steered, Shaka files named BaseURLs under the id of their level alone, so two
// levels with one id would play each other's segments.
func (s *dashSpread) claim(l *level) bool {
	id, url := s.doc.get(l.element, "id"), l.scope.bases[0].player
	if other, taken := s.claimed[id]; taken && other != url && s.move.Steering != "" {
		return false
	}
	s.claimed[id], s.named = url, true
	return true
}

// alternatives numbers and names the BaseURLs of one level.
type alternatives struct {
	move     Move
	nameless bool
	seen     map[string]bool // The URLs on the best edge so far.
	count    int
}

// of returns what stands for urls, from the origin's priority on if it gave one.
func (a *alternatives) of(urls []string, priority int) (list []alternative) {
	if priority <= 0 {
		priority = a.count + 1
	}
	for _, url := range urls {
		if !a.move.onEdge(url) || a.seen[url] {
			list = append(list, alternative{url: url, priority: priority + len(list)})
			continue
		}
		a.seen[url] = true
		for _, e := range a.move.Edges {
			name := e.ID
			if a.nameless {
				name = ""
			} else if len(a.seen) > 1 {
				name += "~" + strconv.Itoa(len(a.seen)) // No edge has such an ID.
			}
			list = append(list, alternative{a.move.shift(url, e), name, priority + len(list), true})
		}
	}
	a.count += len(list)
	return list
}

// expand turns a BaseURL into its alternatives. The element itself is the first,
// unless that would take away the name that the origin gave it. Then it is last.
func (s *dashSpread) expand(source baseSource, list []alternative) {
	e, itself := source.element, list[0]
	indent := s.doc.indent(e)
	if !s.spend(len(indent) * len(list)) {
		return
	}
	if itself.ours && e.has(serviceLocation) {
		itself.priority = list[len(list)-1].priority + 1
		s.edits = append(s.edits, edit{at(e.start), strings.Join(s.clones(e.prefix, e, list), indent) + indent})
	} else if len(list) > 1 {
		s.edits = append(s.edits, edit{at(e.end), indent + strings.Join(s.clones(e.prefix, e, list[1:]), indent)})
	}
	s.edits = append(s.edits, e.addAttributes(s.labels(itself, e.has)))
	if s.doc.text(e) != itself.url {
		s.edits = append(s.edits, s.doc.setText(e, itself.url)...)
	}
}

// clones returns a new BaseURL for each of list, with the attributes of e, which
// may be nil.
func (s *dashSpread) clones(prefix string, e *element, list []alternative) (markup []string) {
	var copied strings.Builder
	if e != nil && s.spend(len(e.attrs)) {
		for a := range e.attributes {
			if !slices.Contains([]string{serviceLocation, dvbPriority, dvbPrefix}, a.name) {
				copied.WriteString(" " + a.name + "=" + s.doc.raw(span{a.start - 1, a.end + 1}))
			}
		}
	}
	for _, alt := range list {
		if s.spend(copied.Len() + len(alt.url)) {
			markup = append(markup, s.doc.markup(prefix+"BaseURL", s.labels(alt, func(string) bool { return false })+copied.String(), alt.url))
		}
	}
	return markup
}

// labels returns the attributes that name and rank alt, less those that it has.
func (s *dashSpread) labels(alt alternative, has func(name string) bool) (attrs string) {
	if alt.name != "" && !has(serviceLocation) {
		attrs = " " + serviceLocation + `="` + alt.name + `"`
	}
	if has(dvbPriority) {
		return attrs
	}
	attrs += " " + dvbPriority + `="` + strconv.Itoa(alt.priority) + `"`
	if !s.knowsDVB && !has(dvbPrefix) {
		attrs += " " + dvbPrefix + `="` + dvbNamespace + `"`
	}
	return attrs
}

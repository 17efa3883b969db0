package manifest

import (
	"slices"
	"strings"
)

// A dashSpread offers every edge in an MPD whose media is on the best one.
//
// Each Representation finds the edges on one level only: the lowest that has
// BaseURLs. Higher up, media3 would forget their order at the next relative
// BaseURL and pick one at random; on two levels, video.js would multiply them.
type dashSpread struct {
	*budget
	doc    *document
	move   Move
	edits  []edit
	groups segmentGroups

	pins     map[*segmentGroup]pinning
	claimed  map[string]string // By the id of a level: the first URL that was named after an edge there.
	named    bool              // Some BaseURL was.
	knowsDVB bool              // The root declares the prefix.
}

// A level is the MPD, a Period, an AdaptationSet or a Representation.
type level struct {
	*element
	scope   *scope       // Only the player's side of its bases is known.
	sources []baseSource // What gives it those bases.
	below   []*level
	own     bool // The sources are its own.
	mixed   bool // Some level below it has its own.
}

// A baseSource is a BaseURL, or nil for none, with the URLs that it stands for.
type baseSource struct {
	*element
	urls []string
}

func spreadDASH(doc *document, m Move, work *budget) ([]edit, error) {
	s := &dashSpread{budget: work, doc: doc, move: m, pins: map[*segmentGroup]pinning{}, claimed: map[string]string{}}
	s.knowsDVB = doc.root.has(dvbPrefix)
	outside := new(level)
	if doc.root.first("BaseURL") != nil {
		outside.setSources(baseSource{urls: []string{m.Public}})
	} else {
		outside.setSources(baseSource{urls: []string{Resolve(m.Public, "./")}})
	}
	top := s.read(doc.root, outside, nil)
	for _, g := range s.groups {
		for _, ref := range g.refs {
			s.unpin(g, ref)
		}
	}
	s.place(top)
	if s.named && m.Steering != "" {
		root := doc.root
		last := root.children[len(root.children)-1]
		// One ID only: dash.js would split a list at spaces, and Shaka at commas.
		attrs := ` defaultServiceLocation="` + m.Edges[0].ID + `" queryBeforeStart="false"`
		s.edits = append(s.edits, edit{at(last.end), doc.indent(last) + doc.markup(root.prefix+"ContentSteering", attrs, m.Steering)})
	}
	return s.edits, s.err()
}

func (l *level) setSources(sources ...baseSource) {
	var bases []base
	for _, source := range sources {
		for _, url := range source.urls {
			bases = append(bases, base{player: url})
		}
	}
	l.sources, l.scope, l.own = sources, &scope{bases: distinct(bases)}, true
}

func (s *dashSpread) read(e *element, above *level, inherited []*segmentGroup) *level {
	l := &level{element: e, scope: above.scope, sources: above.sources}
	var sources []baseSource
	for child := range e.named("BaseURL") {
		ref := s.doc.text(child)
		var urls []string
		for _, b := range above.scope.bases {
			if !s.spend(len(b.player) + len(ref)) {
				return l
			}
			urls = append(urls, Resolve(b.player, ref))
		}
		sources = append(sources, baseSource{child, distinct(urls)})
	}
	if sources != nil {
		l.setSources(sources...)
	}
	groups := s.groups.at(e, inherited)
	for child := range e.named(levelBelow[e.name]) {
		below := s.read(child, l, groups)
		l.below, l.mixed = append(l.below, below), l.mixed || below.own || below.mixed
	}
	if len(l.below) == 0 {
		if !l.own && !s.reachesEdge(l) && s.needsNoBase(groups) {
			l.setSources(baseSource{urls: []string{s.move.Edges[0].URL + "/"}})
		}
		addUser(groups, e, l.scope)
	}
	return l
}

func (s *dashSpread) reachesEdge(l *level) bool {
	return slices.ContainsFunc(l.scope.bases, func(b base) bool { return s.spend(0) && s.move.onEdge(b.player) })
}

// A pinning describes the references of a group.
type pinning struct{ allAbsolute, someOnEdge bool }

// needsNoBase reports whether the user of groups names all of its segments in
// full, and some on the edge. It is then free to take the edges as bases.
func (s *dashSpread) needsNoBase(groups []*segmentGroup) bool {
	var media, onEdge bool
	for _, g := range groups {
		p, known := s.pins[g]
		if !known {
			p.allAbsolute = !g.usesBase
			for _, a := range g.refs {
				ref := s.doc.value(a)
				p = pinning{p.allAbsolute && isAbsolute(ref), p.someOnEdge || s.move.onEdge(ref)}
			}
			s.pins[g] = p
		}
		if !p.allAbsolute {
			return false
		}
		media, onEdge = media || g.name == "media" || g.name == "SegmentURL", onEdge || p.someOnEdge
	}
	return media && onEdge
}

// unpin makes a reference that names the best edge relative, so that it follows
// the player to any other.
func (s *dashSpread) unpin(g *segmentGroup, a attribute) {
	url := s.doc.value(a)
	if len(g.uses) == 0 || !s.move.onEdge(url) {
		return
	}
	ref, known := g.memo.respell(url)
	if !known {
		ref = s.relative(g, url)
		g.memo.add(url, ref)
	}
	if ref != url && s.spend(len(ref)) {
		s.edits = append(s.edits, s.doc.setValue(a, ref))
	}
}

// relative returns a spelling of url that suits all users of g, or else url.
func (s *dashSpread) relative(g *segmentGroup, url string) string {
	suits := func(ref string) bool {
		for _, u := range g.uses {
			for _, b := range u.scope.bases {
				if !s.spend(len(b.player)+len(ref)) || !s.move.onEdge(b.player) || Resolve(b.player, ref) != url || !s.move.follows(b.player, ref) {
					return false
				}
			}
		}
		// A dollar sign means one thing in a base and another in a template.
		return !g.template || strings.Count(ref, "$") == strings.Count(url, "$")
	}
	if ref := relativeTo(g.uses[0].scope.bases[0].player, url); suits(ref) {
		return ref
	}
	if u := splitURL(url); suits(u.path + u.query + u.fragment) {
		return u.path + u.query + u.fragment
	}
	return url
}

// place finds the levels that are to list the edges.
func (s *dashSpread) place(l *level) {
	switch {
	case l.mixed || s.keepsItsName(l):
		for _, below := range l.below {
			s.place(below)
		}
	case !s.reachesEdge(l):
	case l.first("BaseURL") != nil || len(l.below) > 0 || l.name == "Representation":
		s.listEdges(l)
	}
}

// keepsItsName reports whether l has one BaseURL, which the origin has named.
// That name must stay, so the edges are better listed below it than beside it.
// Not so with an availabilityTimeOffset, which Shaka adds up over the levels.
func (s *dashSpread) keepsItsName(l *level) bool {
	e := l.first("BaseURL")
	return e != nil && len(l.sources) == 1 && len(l.below) > 0 && e.has(serviceLocation) && !e.has("availabilityTimeOffset")
}

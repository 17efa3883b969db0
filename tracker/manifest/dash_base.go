package manifest

import (
	"slices"
	"strings"
)

// A base is one URL that references resolve against, seen before and after the
// rewrite.
type base struct {
	origin string // To a player that loads the original from Move.URL.
	player string // To a player that loads the result from Move.Public.
}

// A scope holds the alternative bases in force at some level, best first.
type scope struct {
	bases []base
	// assumed marks the scope of an MPD-level BaseURL that is not there yet. It
	// is inserted only if a reference turns out to rely on it.
	assumed bool
}

func (r *dashRewrite) topScope() *scope {
	m := r.move
	if r.doc.root.first("BaseURL") != nil {
		return &scope{bases: []base{{m.URL, m.Public}}}
	}
	return &scope{bases: []base{{m.URL, m.atEdge(Resolve(m.URL, "./"))}}, assumed: true}
}

// arrives reports whether ref, left as it is, leads to the right place from
// every base in s.
func (r *dashRewrite) arrives(s *scope, ref string) (bool, error) {
	right := true
	for _, b := range s.bases {
		if !r.spend(len(b.origin) + len(ref)) {
			return false, errTooManyURLs
		}
		right = right && Resolve(b.player, ref) == r.move.atEdge(Resolve(b.origin, ref)) &&
			r.canStay(b.player, ref)
	}
	return right, nil
}

// canStay reports whether ref will still be right once base has the other edges
// as alternatives.
func (r *dashRewrite) canStay(base, ref string) bool {
	return len(r.move.Edges) == 1 || isAbsolute(ref) || r.move.follows(base, ref)
}

// relyOn notes that ref is left as it is, to be resolved in s.
func (r *dashRewrite) relyOn(s *scope, ref string) {
	if s.assumed && !r.needsBaseURL {
		r.needsBaseURL = Resolve(s.bases[0].player, ref) != Resolve(r.move.Public, ref) || !r.canStay(r.move.Public, ref)
	}
}

// moveBaseURLs makes the BaseURLs of level lead to the right place, and returns
// the scope that they open.
func (r *dashRewrite) moveBaseURLs(level *element, above *scope) (*scope, error) {
	if level.first("BaseURL") == nil {
		return above, nil
	}
	var bases []base
	for e := range level.named("BaseURL") {
		ref := r.doc.text(e)
		right, err := r.arrives(above, ref)
		if err != nil {
			return nil, err
		}
		var targets []string
		for _, b := range above.bases {
			origin := Resolve(b.origin, ref)
			target := r.move.atEdge(origin)
			targets = append(targets, target)
			bases = append(bases, base{origin, target})
		}
		if right {
			r.relyOn(above, ref)
		} else if err := r.replaceBaseURL(e, distinct(targets)); err != nil {
			return nil, err
		}
	}
	return &scope{bases: distinct(bases)}, nil
}

// replaceBaseURL puts one copy of e, attributes and all, in its place for each
// URL, so that the player keeps every alternative it had.
func (r *dashRewrite) replaceBaseURL(e *element, urls []string) error {
	copies := make([]string, len(urls))
	indent := r.doc.indent(e)
	for i, url := range urls {
		if !r.spend(len(indent) + e.end - e.start) {
			return errTooManyURLs
		}
		copies[i] = string(splice(r.doc.src, e.span, r.doc.setText(e, url)))
	}
	r.edits = append(r.edits, edit{e.span, strings.Join(copies, indent)})
	return nil
}

// afterBaseURL names the children of an AdaptationSet or a Representation that
// the schema puts after its BaseURLs.
var afterBaseURL = append([]string{"ExtendedBandwidth", "SubRepresentation", "Representation"}, segmentContainers...)

// insertBaseURLs adds the first BaseURLs of a level, where the schema wants them.
func (d *document) insertBaseURLs(level *element, markup ...string) edit {
	for _, next := range level.children {
		if level.name == "Period" || level.name == "MPD" && next.name != "ProgramInformation" || slices.Contains(afterBaseURL, next.name) {
			indent := d.indent(next)
			return edit{at(next.start), strings.Join(markup, indent) + indent}
		}
	}
	return level.appendContent(strings.Join(markup, ""))
}

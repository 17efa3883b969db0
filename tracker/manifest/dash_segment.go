package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// An override is a template attribute that one user gets for itself.
type override struct{ name, url string }

func (r *dashRewrite) moveSegments() error {
	overrides := make(map[*element][]override)
	for _, group := range r.groups {
		for _, ref := range group.refs {
			if err := r.moveSegment(group, ref, overrides); err != nil {
				return err
			}
		}
	}
	// Each user's edit has an offset of its own, so map order cannot show.
	for user, list := range overrides {
		r.overrideTemplate(user, list)
	}
	return nil
}

// moveSegment leaves ref alone if it serves all of its users, replaces it if one
// URL does, and otherwise overrides it for those that it fails.
func (r *dashRewrite) moveSegment(g *segmentGroup, ref attribute, overrides map[*element][]override) error {
	text := r.doc.value(ref)
	if url, ok := g.memo.respell(text); ok {
		if url != text && r.spend(len(url)) {
			r.edits = append(r.edits, r.doc.setValue(ref, url))
		}
		return nil
	}
	var served, failed []use
	for _, u := range g.uses {
		right, err := r.arrives(u.scope, text)
		if err != nil {
			return err
		}
		if right {
			served = append(served, u)
		} else {
			failed = append(failed, u)
		}
	}
	if len(failed) == 0 {
		g.memo.add(text, text)
	} else {
		url := r.segmentTarget(g, failed[0], text)
		if !slices.ContainsFunc(g.uses, func(u use) bool { return u.scope != failed[0].scope && r.segmentTarget(g, u, text) != url }) {
			r.edits = append(r.edits, r.doc.setValue(ref, url))
			g.memo.add(text, url)
			return nil
		}
		if !g.template {
			return fmt.Errorf("inherited %s %.80q must change differently for each Representation; declare it in each",
				g.name, text)
		}
	}
	for _, u := range served {
		r.relyOn(u.scope, text)
	}
	for _, u := range failed {
		url := r.segmentTarget(g, u, text)
		for _, user := range u.users {
			if !r.spend(len(url)) {
				return errTooManyURLs
			}
			overrides[user] = append(overrides[user], override{g.name, url})
		}
	}
	return nil
}

// segmentTarget returns the absolute URL that can stand in for ref in u.
func (r *dashRewrite) segmentTarget(g *segmentGroup, u use, ref string) string {
	origin := u.scope.bases[0].origin
	if g.template {
		// A dollar sign is plain in a base, but would open an identifier here.
		origin = strings.ReplaceAll(origin, "$", "$$")
	}
	return r.move.atEdge(Resolve(origin, ref))
}

// overrideTemplate sets attributes on the user's own SegmentTemplate, which
// goes on inheriting the rest. The schema puts a new one last.
func (r *dashRewrite) overrideTemplate(user *element, list []override) {
	var attrs strings.Builder
	for _, o := range list {
		fmt.Fprintf(&attrs, ` %s="%s"`, o.name, r.doc.escape(o.url))
	}
	if own := user.first("SegmentTemplate"); own != nil {
		r.edits = append(r.edits, own.addAttributes(attrs.String()))
	} else {
		r.edits = append(r.edits, user.appendContent("<"+user.prefix+"SegmentTemplate"+attrs.String()+"/>"))
	}
}

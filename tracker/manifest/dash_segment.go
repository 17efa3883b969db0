package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var (
	segmentContainers = []string{"SegmentBase", "SegmentList", "SegmentTemplate"}

	// templateURLs are the attributes of SegmentTemplate that hold URLs.
	templateURLs = []string{"media", "initialization", "index", "bitstreamSwitching"}

	// childURLs are the attributes that hold URLs in a container's children.
	childURLs = map[string][]string{
		"SegmentURL":          {"media", "index"},
		"Initialization":      {"sourceURL"},
		"RepresentationIndex": {"sourceURL"},
		"BitstreamSwitching":  {"sourceURL"},
	}
)

// A segmentKind is what a level inherits or overrides as a whole: an attribute
// of SegmentTemplate, or all of a container's children of one name.
type segmentKind struct {
	container, name string
	template        bool
}

// A segmentGroup holds the references of one kind that one level declares.
// They resolve against the bases of their users, not those of that level.
type segmentGroup struct {
	segmentKind
	refs []attribute
	uses []use
}

// A use is a run of users, nearly always Representations, that share a scope.
type use struct {
	scope *scope
	users []*element
}

func (g *segmentGroup) addUser(user *element, s *scope) {
	if len(g.uses) == 0 || g.uses[len(g.uses)-1].scope != s {
		g.uses = append(g.uses, use{scope: s})
	}
	last := &g.uses[len(g.uses)-1]
	last.users = append(last.users, user)
}

// segmentGroups returns the groups in force at level.
func (r *dashRewrite) segmentGroups(level *element, inherited map[segmentKind]*segmentGroup) map[segmentKind]*segmentGroup {
	groups := make(map[segmentKind]*segmentGroup)
	maps.Copy(groups, inherited)
	declare := func(kind segmentKind, refs ...attribute) {
		if groups[kind] == inherited[kind] {
			groups[kind] = &segmentGroup{segmentKind: kind}
			r.groups = append(r.groups, groups[kind])
		}
		groups[kind].refs = append(groups[kind].refs, refs...)
	}
	for _, container := range level.children {
		if !slices.Contains(segmentContainers, container.name) {
			continue
		}
		if container.name == "SegmentTemplate" {
			for _, ref := range container.plainAttributes(templateURLs) {
				declare(segmentKind{container.name, ref.name.Local, true}, ref)
			}
		}
		for _, child := range container.children {
			if names, ok := childURLs[child.name]; ok {
				declare(segmentKind{container.name, child.name, false}, child.plainAttributes(names)...)
			}
		}
	}
	return groups
}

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
	if len(failed) > 0 {
		url := r.segmentTarget(g, failed[0], text)
		if !slices.ContainsFunc(g.uses, func(u use) bool { return r.segmentTarget(g, u, text) != url }) {
			r.edits = append(r.edits, r.doc.setValue(ref, url))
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

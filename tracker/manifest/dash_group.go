package manifest

import "slices"

var (
	segmentContainers = []string{"SegmentBase", "SegmentList", "SegmentTemplate"}

	// templateURLs are the attributes of SegmentTemplate that hold URLs.
	templateURLs = []string{"media", "initialization", "index", "bitstreamSwitching"}

	// childURLs are the attributes that hold URLs in a container's children. The
	// first defaults to the base.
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
	// usesBase says that some element names no URL, and so means the base itself.
	usesBase bool
	memo     folderMemo // Of decisions that hold for all of its uses.
}

// A use is a run of users, nearly always Representations, that share a scope.
type use struct {
	scope *scope
	users []*element
}

// addUser notes that user resolves the references of groups in s.
func addUser(groups []*segmentGroup, user *element, s *scope) {
	for _, g := range groups {
		if len(g.uses) == 0 || g.uses[len(g.uses)-1].scope != s {
			g.uses = append(g.uses, use{scope: s})
		}
		last := &g.uses[len(g.uses)-1]
		last.users = append(last.users, user)
	}
}

// segmentGroups holds the groups of an MPD, in document order.
type segmentGroups []*segmentGroup

// at adds the groups that level declares, and returns those in force there.
func (all *segmentGroups) at(level *element, inherited []*segmentGroup) []*segmentGroup {
	before := len(*all)
	find := func(kind segmentKind) int {
		return slices.IndexFunc((*all)[before:], func(g *segmentGroup) bool { return g.segmentKind == kind })
	}
	declare := func(kind segmentKind) *segmentGroup {
		if i := find(kind); i >= 0 {
			return (*all)[before+i]
		}
		*all = append(*all, &segmentGroup{segmentKind: kind})
		return (*all)[len(*all)-1]
	}
	for _, container := range level.children {
		if !slices.Contains(segmentContainers, container.name) {
			continue
		}
		if container.name == "SegmentTemplate" {
			for _, ref := range container.appendAttributes(nil, templateURLs) {
				g := declare(segmentKind{container.name, ref.name, true})
				g.refs = append(g.refs, ref)
			}
		}
		for _, child := range container.children {
			if names, ok := childURLs[child.name]; ok {
				g := declare(segmentKind{container.name, child.name, false})
				if g.refs == nil && child.name == "SegmentURL" {
					g.refs = make([]attribute, 0, len(container.children))
				}
				own := len(g.refs)
				g.refs = child.appendAttributes(g.refs, names)
				g.usesBase = g.usesBase || !slices.ContainsFunc(g.refs[own:], func(a attribute) bool { return a.name == names[0] })
			}
		}
	}
	if len(*all) == before {
		return inherited
	}
	kept := slices.DeleteFunc(slices.Clone(inherited), func(g *segmentGroup) bool { return find(g.segmentKind) >= 0 })
	return append(kept, (*all)[before:]...)
}

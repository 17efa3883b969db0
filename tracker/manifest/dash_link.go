package manifest

import "slices"

// resolveToZero is the xlink:href that brings in nothing.
const resolveToZero = "urn:mpeg:dash:resolve-to-zero:2013"

// linkedChildren may be remote, like the levels themselves.
var linkedChildren = []string{"SegmentList", "EventStream", "InitializationSet"}

// noteLinks collects the xlinks of one level, and reports whether it has any.
func (r *dashRewrite) noteLinks(level *element) bool {
	before := len(r.links)
	r.noteLink(level)
	for _, child := range level.children {
		if slices.Contains(linkedChildren, child.name) {
			r.noteLink(child)
		}
	}
	return len(r.links) > before
}

func (r *dashRewrite) noteLink(e *element) {
	for _, a := range e.attrs {
		prefixed := a.name.Space != "" && a.name.Space != "xmlns"
		if prefixed && a.name.Local == "href" && r.doc.value(a) != resolveToZero {
			r.links = append(r.links, a)
		}
	}
}

// moveLinks keeps the player with the tracker for further documents. It must
// run last: some of its edits are made only if there are others.
func (r *dashRewrite) moveLinks() {
	for e := range r.doc.root.named("Location") {
		if url, right := r.linkTarget(r.doc.text(e)); !right {
			r.edits = append(r.edits, r.doc.setText(e, url)...)
		}
	}

	var optional []edit
	for _, link := range r.links {
		ref := r.doc.value(link)
		if url, right := r.linkTarget(ref); !right {
			r.edits = append(r.edits, r.doc.setValue(link, url))
		} else if splitURL(ref).scheme == "" {
			// Players disagree on how to resolve a relative xlink.
			optional = append(optional, r.doc.setValue(link, url))
		}
	}
	for e := range r.doc.root.named("PatchLocation") {
		optional = append(optional, edit{span: e.span})
	}
	if len(r.edits) > 0 {
		r.edits = append(r.edits, optional...)
	}
}

// linkTarget returns where ref should lead, and whether it already does. Links
// resolve against the MPD's own URL, not its BaseURLs.
func (r *dashRewrite) linkTarget(ref string) (url string, right bool) {
	if !r.spend(len(r.move.URL) + len(ref)) {
		return "", true // The plan is about to be thrown away.
	}
	url = r.move.atTracker(Resolve(r.move.URL, ref))
	return url, Resolve(r.move.Public, ref) == url
}

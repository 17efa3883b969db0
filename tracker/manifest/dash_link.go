package manifest

import (
	"slices"
	"strings"
)

// resolveToZero is the xlink:href that brings in nothing.
const resolveToZero = "urn:mpeg:dash:resolve-to-zero:2013"

// linkedChildren may be remote, like the levels themselves.
var linkedChildren = []string{"SegmentList", "EventStream", "InitializationSet"}

// appendLinks adds the xlinks of one level to links.
func (d *document) appendLinks(links []attribute, level *element) []attribute {
	note := func(e *element) {
		if !strings.Contains(e.attrs, ":href") {
			return
		}
		for a := range e.attributes {
			prefix, name := splitName(a.name)
			if prefix != "" && prefix != "xmlns:" && name == "href" && d.value(a) != resolveToZero {
				links = append(links, a)
			}
		}
	}
	note(level)
	for _, child := range level.children {
		if slices.Contains(linkedChildren, child.name) {
			note(child)
		}
	}
	return links
}

// moveLinks keeps the player with the tracker for further documents, and with
// the origin's steering server, if there is one.
func (r *dashRewrite) moveLinks() {
	for _, e := range r.doc.root.children {
		if e.name == "Location" || e.name == "ContentSteering" && !isAbsolute(r.doc.text(e)) {
			if url, right := r.linkTarget(r.doc.text(e)); !right {
				r.edits = append(r.edits, r.doc.setText(e, url)...)
			}
		}
	}
	for _, link := range r.links {
		ref := r.doc.value(link)
		if url, right := r.linkTarget(ref); !right {
			r.edits = append(r.edits, r.doc.setValue(link, url))
		} else if !isAbsolute(ref) {
			// Players disagree on how to resolve a relative xlink.
			r.optional = append(r.optional, r.doc.setValue(link, url))
		}
	}
	for e := range r.doc.root.named("PatchLocation") {
		r.optional = append(r.optional, edit{span: e.span})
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

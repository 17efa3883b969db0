package manifest

import (
	"fmt"
	"slices"
)

// levelBelow gives the elements that pass bases and segment references down.
var levelBelow = map[string]string{
	"MPD":           "Period",
	"Period":        "AdaptationSet",
	"AdaptationSet": "Representation",
}

// rewriteDASH returns nil if src needs no change. It works in two steps: a
// dashRewrite moves the media to the best edge, and a dashSpread reads the result
// and offers the other edges.
//
// Location and xlink lead to the tracker. If anything changes, PatchLocation is
// removed, because a patch would undo the rewrite.
//
// One segment reference cannot always be right under all of its sibling
// BaseURLs, as when it starts with "/" and they name different hosts. It then
// leads where the first of them did. It is an error if Representations inherit a
// SegmentURL or sourceURL that would have to change differently for each.
func rewriteDASH(src string, m Move, work *budget) (out []byte, err error) {
	doc, err := readMPD(src)
	if err != nil {
		return nil, err
	}
	r := &dashRewrite{doc: doc, move: m, budget: work}
	if err := r.plan(); err != nil {
		return nil, err
	}
	pending := r.optional
	if len(r.edits) > 0 {
		out, pending = spliceAll(src, append(r.edits, pending...)), nil
	}
	if !m.spreads() || steers(doc.root) {
		return out, nil
	}
	if out != nil {
		if doc, err = readMPD(string(out)); err != nil {
			return nil, err
		}
	}
	edits, err := spreadDASH(doc, m, work)
	if err != nil {
		return nil, err
	} else if len(edits) == 0 {
		return out, nil
	}
	return spliceAll(doc.src, append(edits, pending...)), nil
}

// steers reports whether an MPD has a ContentSteering, which some packagers put in
// a ServiceDescription.
func steers(e *element) bool {
	return slices.ContainsFunc(e.children, func(child *element) bool {
		return child.name == "ContentSteering" || child.name == "ServiceDescription" && steers(child)
	})
}

// readMPD leaves out timelines, which are most of a live MPD and hold no URL.
func readMPD(src string) (*document, error) {
	doc, err := readXML(src, "SegmentTimeline")
	if err != nil {
		return nil, fmt.Errorf("parse MPD: %w", err)
	}
	return doc, doc.checkRoot()
}

func (d *document) checkRoot() error {
	if d.root.name != "MPD" {
		return fmt.Errorf("root element is <%.40s>, not <MPD>", d.root.name)
	}
	return nil
}

// A dashRewrite collects the edits that move one MPD to the best edge.
type dashRewrite struct {
	*budget
	doc      *document
	move     Move
	edits    []edit
	optional []edit // To be made only if there are others.

	groups       segmentGroups
	links        []attribute // Every xlink:href.
	needsBaseURL bool        // Some reference relies on the assumed base.
}

func (r *dashRewrite) plan() error {
	top := r.topScope()
	if err := r.walk(r.doc.root, top, nil); err != nil {
		return err
	}
	if err := r.moveSegments(); err != nil {
		return err
	}
	if root := r.doc.root; r.needsBaseURL {
		r.edits = append(r.edits, r.doc.insertBaseURLs(root, r.doc.markup(root.prefix+"BaseURL", "", top.bases[0].player)))
	}
	r.moveLinks()
	return r.err()
}

// walk moves the BaseURLs at and below level, and notes who uses each segment
// reference. Those can be judged only when all of their users are known.
func (r *dashRewrite) walk(level *element, above *scope, inherited []*segmentGroup) error {
	before := len(r.links)
	if r.links = r.doc.appendLinks(r.links, level); len(r.links) > before && above.assumed {
		// What the link brings in is out of sight, and may be relative.
		r.relyOn(above, "./")
	}
	here, err := r.moveBaseURLs(level, above)
	if err != nil {
		return err
	}
	groups := r.groups.at(level, inherited)
	below := slices.Collect(level.named(levelBelow[level.name]))
	if len(below) == 0 {
		addUser(groups, level, here)
	}
	for _, child := range below {
		if err := r.walk(child, here, groups); err != nil {
			return err
		}
	}
	return nil
}

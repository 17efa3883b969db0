package manifest

import (
	"errors"
	"fmt"
	"slices"
)

// Sibling BaseURLs multiply from level to level, and an inherited reference is
// resolved once for each base, so a small MPD can name billions of URLs. Work
// is counted in bytes of URL and capped in proportion to the input, which keeps
// time, memory and output linear.
const (
	workFloor   = 8 << 20
	workPerByte = 128
	workPerURL  = 32 // Short URLs are not free either.
)

var errTooManyURLs = errors.New("MPD names too many URLs for its size; use fewer sibling BaseURLs or shorter ones")

// levelBelow gives the elements that pass bases and segment references down.
var levelBelow = map[string]string{
	"MPD":           "Period",
	"Period":        "AdaptationSet",
	"AdaptationSet": "Representation",
}

// Rewrite returns mpd with its media moved to m.Edge.
//
// Wherever a player that loaded mpd from m.URL would have fetched media from u,
// one that loads the result from m.Public fetches m.Edge + m.Path(u), or u
// itself if m.Path says false. Location and xlink lead to the tracker in the
// same way. A reference that already leads to the right place is left alone,
// and if all of them do, the result is mpd itself. Otherwise PatchLocation is
// removed, because a patch would undo the rewrite.
//
// One segment reference cannot always be right under all of its sibling
// BaseURLs, as when it starts with "/" and they name different hosts. It then
// leads where the first of them did.
//
// It is an error if mpd is no well-formed MPD in an ASCII-compatible encoding,
// nests deeper than 100 elements, or expands to more than 8 MiB of URLs plus 128
// times its size; or if Representations inherit a SegmentURL or sourceURL that
// would have to change differently for each.
func Rewrite(mpd []byte, m Move) ([]byte, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	doc, err := readXML(mpd)
	if err != nil {
		return nil, fmt.Errorf("parse MPD: %w", err)
	}
	if doc.root.name != "MPD" {
		return nil, fmt.Errorf("root element is <%.40s>, not <MPD>", doc.root.name)
	}
	r := &dashRewrite{doc: doc, move: m, workLeft: workFloor + workPerByte*int64(len(mpd))}
	if err := r.plan(); err != nil {
		return nil, err
	}
	if len(r.edits) == 0 {
		return mpd, nil
	}
	return splice(mpd, span{0, len(mpd)}, r.edits), nil
}

// A dashRewrite collects the edits to one MPD.
type dashRewrite struct {
	doc      *document
	move     Move
	edits    []edit
	workLeft int64

	groups       []*segmentGroup // In document order.
	links        []attribute     // Every xlink:href.
	needsBaseURL bool            // Some reference relies on the assumed base.
}

func (r *dashRewrite) plan() error {
	top := r.topScope()
	if err := r.walk(r.doc.root, top, nil); err != nil {
		return err
	}
	if err := r.moveSegments(); err != nil {
		return err
	}
	if r.needsBaseURL {
		r.insertBaseURL(top.bases[0].player)
	}
	r.moveLinks()
	if r.workLeft < 0 {
		return errTooManyURLs
	}
	return nil
}

// walk moves the BaseURLs at and below level, and notes who uses each segment
// reference. Those can be judged only when all of their users are known.
func (r *dashRewrite) walk(level *element, above *scope, inherited map[segmentKind]*segmentGroup) error {
	if r.noteLinks(level) && above.assumed {
		// What the link brings in is out of sight, and may be relative.
		r.relyOn(above, "./")
	}
	here, err := r.moveBaseURLs(level, above)
	if err != nil {
		return err
	}
	groups := r.segmentGroups(level, inherited)
	below := slices.Collect(level.named(levelBelow[level.name]))
	if len(below) == 0 {
		for _, group := range groups {
			group.addUser(level, here)
		}
	}
	for _, child := range below {
		if err := r.walk(child, here, groups); err != nil {
			return err
		}
	}
	return nil
}

// spend counts n more bytes of work and reports whether they were affordable.
func (r *dashRewrite) spend(n int) bool {
	r.workLeft -= int64(n) + workPerURL
	return r.workLeft >= 0
}

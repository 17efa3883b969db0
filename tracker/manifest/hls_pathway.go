package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// groupAttributes are those by which a variant names a group of renditions that
// have URLs. Closed captions have none, so all pathways share theirs.
var groupAttributes = []string{"AUDIO", "VIDEO", "SUBTITLES"}

// A stream is what each pathway has its own copy of: a variant, an I-frame
// variant or a rendition.
type stream struct {
	line
	url span // On a line of its own for a variant. Empty if there is none.
}

// pathways gathers the streams of a multivariant playlist.
type pathways struct {
	streams []stream
	waiting int  // One more than the index of the variant whose URL is still to come.
	fixed   bool // The origin has pathways of its own, or a variant lacks its URL.
}

func (w *pathways) note(p playlist, l line) {
	switch l.tag {
	case tagSteering:
		w.fixed = true
	case "":
		if w.waiting > 0 {
			w.streams[w.waiting-1].url, w.waiting = l.span, 0
		}
	case tagVariant:
		w.fixed = w.fixed || w.waiting > 0 || p.get(l, "PATHWAY-ID") != ""
		w.streams = append(w.streams, stream{line: l})
		w.waiting = len(w.streams)
	case tagIFrames, tagRendition:
		if p.get(l, "TYPE") != "CLOSED-CAPTIONS" {
			url, _ := p.attribute(l, "URI")
			w.fixed = w.fixed || p.get(l, "PATHWAY-ID") != ""
			w.streams = append(w.streams, stream{l, trimmed(string(p), url)})
		}
	}
}

// addPathways makes the origin's streams the pathway of the best edge, and puts a
// copy for each other edge after them. Players that know nothing of pathways take
// the copies for backups.
func (r *hlsRewrite) addPathways() {
	streams, m := r.pathways.streams, r.move
	if r.pathways.fixed || r.pathways.waiting > 0 || !slices.ContainsFunc(streams, r.isOnOrigin) {
		return
	}
	newline := "\n"
	if first, _ := cutBefore(string(r.playlist[streams[0].start:]), '\n'); strings.HasSuffix(first, "\r") {
		newline = "\r\n"
	}
	if m.Steering != "" {
		tag := tagSteering + `:SERVER-URI="` + quotable(m.Steering) + `",PATHWAY-ID="` + m.Edges[0].ID + `"`
		r.edits = append(r.edits, edit{at(streams[0].start), tag + newline})
	}
	end := 0
	for i, s := range streams {
		r.edits, end = append(r.edits, r.label(i, s, m.Edges[0])), max(end, s.end, s.url.end)
	}
	var copies []byte
	separator := r.groupSeparator()
	for _, e := range m.Edges[1:] {
		for i, s := range streams {
			copies = r.appendCopy(append(copies, newline...), i, s, e, separator+e.ID, newline)
		}
	}
	// The last line keeps the space at its end.
	rest, _ := cutBefore(string(r.playlist[end:]), '\n')
	r.edits = append(r.edits, edit{at(end + len(strings.TrimSuffix(rest, "\r"))), string(copies)})
}

func (r *hlsRewrite) isOnOrigin(s stream) bool {
	ref := r.given.expand(r.raw(s.url), r.budget)
	return ref != "" && !hidesItsHost(ref) && r.move.onEdge(r.move.atEdge(Resolve(r.move.URL, ref)))
}

// groupSeparator returns what joins a group's ID to an edge's: something that is
// in no ID of the origin's, so that the new ones are unlike all of those.
func (r *hlsRewrite) groupSeparator() string {
	longest := 0
	for _, s := range r.pathways.streams {
		longest = max(longest, strings.Count(r.get(s.line, "GROUP-ID"), "@"))
	}
	return strings.Repeat("@", longest+1)
}

// label puts the ith stream on the pathway of e, and gives it the ID by which
// players pair it with its copies.
func (r *hlsRewrite) label(i int, s stream, e Edge) edit {
	attrs, stableID := "", "STABLE-RENDITION-ID"
	if s.tag != tagRendition {
		attrs, stableID = `,PATHWAY-ID="`+e.ID+`"`, "STABLE-VARIANT-ID"
	}
	if _, has := r.attribute(s.line, stableID); !has {
		attrs += "," + stableID + `="vipeer-` + strconv.Itoa(i+1) + `"`
	}
	if text := r.raw(s.span); text == s.tag {
		attrs = ":" + attrs[1:]
	} else if strings.HasSuffix(text, ",") || s.value.start == s.value.end {
		attrs = strings.TrimPrefix(attrs, ",")
	}
	return edit{at(s.end), attrs}
}

func (r *hlsRewrite) appendCopy(out []byte, i int, s stream, e Edge, groupSuffix, newline string) []byte {
	edits := make([]edit, 0, 4)
	for list := s.value; ; {
		a, ok := r.nextAttribute(&list)
		if !ok || !r.spend(len(groupSuffix)) {
			break
		}
		if a.name == "GROUP-ID" || slices.Contains(groupAttributes, a.name) {
			edits = append(edits, edit{at(a.end), groupSuffix})
		}
	}
	edits = append(edits, r.label(i, s, e))
	url := r.raw(s.url)
	if url != "" {
		url, _ = r.respell(url, func(url string) string { return r.move.under(e.URL, url) })
	}
	if s.tag == tagVariant {
		edits = append(edits, edit{at(s.end), newline + url})
	} else if url != "" {
		edits = append(edits, edit{s.url, url})
	}
	return append(out, splice(string(r.playlist), s.span, edits)...)
}

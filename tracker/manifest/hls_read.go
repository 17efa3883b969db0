package manifest

import "strings"

// A playlist is the text of an HLS playlist. It is read as leniently as players
// read it: what makes no sense is passed over.
type playlist string

// A line is a tag or a URL, without the space around it.
//
//	#EXT-X-MAP:URI="init.mp4"
//	└── tag ─┘ └─── value ──┘
type line struct {
	span
	tag   string // "" for a URL, which is then the value.
	value span
}

// A role is what a URL in a playlist stands for.
type role int

const (
	roleNone     role = iota
	roleLine          // A segment, or the playlist of the variant before it.
	roleInit          // An initialization segment.
	rolePlaylist      // A child playlist.
	roleReport        // A sibling playlist, which players match against those that they know.
	roleKey           // A decryption key.
	roleOther         // A part of a segment, a hint or side data.
)

const (
	tagVariant   = "#EXT-X-STREAM-INF"
	tagIFrames   = "#EXT-X-I-FRAME-STREAM-INF"
	tagRendition = "#EXT-X-MEDIA"
	tagSteering  = "#EXT-X-CONTENT-STEERING"
	tagDefine    = "#EXT-X-DEFINE"
)

var (
	uriAttribute      = []string{"URI"}
	steeringAttribute = []string{"SERVER-URI"}
	assetAttributes   = []string{"X-ASSET-URI", "X-ASSET-LIST", "X-URI"}
)

// urlsOf returns the attributes of a tag that hold URLs; none if the whole value is one.
func urlsOf(tag string) (role, []string) {
	switch tag {
	case "":
		return roleLine, nil
	case "#EXT-X-PREFETCH":
		return roleOther, nil
	case "#EXT-X-MAP":
		return roleInit, uriAttribute
	case tagRendition, tagIFrames, "#EXT-X-IMAGE-STREAM-INF":
		return rolePlaylist, uriAttribute
	case "#EXT-X-RENDITION-REPORT":
		return roleReport, uriAttribute
	case "#EXT-X-KEY", "#EXT-X-SESSION-KEY":
		return roleKey, uriAttribute
	case "#EXT-X-PART", "#EXT-X-PRELOAD-HINT", "#EXT-X-SESSION-DATA":
		return roleOther, uriAttribute
	case tagSteering:
		return roleOther, steeringAttribute
	case "#EXT-X-DATERANGE":
		return roleOther, assetAttributes
	}
	return roleNone, nil
}

func (p playlist) raw(s span) string { return string(p[s.start:s.end]) }

// lines yields the lines that are not blank. A comment is a tag that nobody knows.
func (p playlist) lines(yield func(line) bool) {
	src := string(p)
	for next := strings.IndexByte(src, '#'); next < len(src); {
		text, _ := cutBefore(src[next:], '\n')
		l := line{span: trimmed(src, span{next, next + len(text)})}
		next += len(text) + 1
		if l.value = l.span; l.start == l.end {
			continue
		}
		if src[l.start] == '#' {
			l.tag, _ = cutBefore(src[l.start:l.end], ':')
			l.value = trimmed(src, span{min(l.start+len(l.tag)+1, l.end), l.end})
		}
		if !yield(l) {
			return
		}
	}
}

// nextAttribute takes the first attribute off a list; false if there is none.
func (p playlist) nextAttribute(list *span) (attribute, bool) {
	src := string(p[:list.end])
	start, i := list.start, list.start
	for ; i < len(src) && src[i] != '='; i++ {
		if src[i] == ',' {
			start = i + 1
		}
	}
	if i >= len(src) {
		return attribute{}, false
	}
	a := attribute{name: trimSpace(src[start:i])}
	closer := byte(',')
	if i = skipSpace(src, i+1); i < len(src) && src[i] == '"' {
		i, closer = i+1, '"'
	}
	value, _ := cutBefore(src[i:], closer)
	a.span, list.start = span{i, i + len(value)}, i+len(value)+1
	return a, true
}

// attribute finds the value of l's attribute, inside any quotes.
func (p playlist) attribute(l line, name string) (span, bool) {
	for list := l.value; ; {
		if a, ok := p.nextAttribute(&list); !ok || a.name == name {
			return a.span, ok
		}
	}
}

// get returns the value of l's attribute, or "".
func (p playlist) get(l line, name string) string {
	value, _ := p.attribute(l, name)
	return p.raw(value)
}

// eachURL calls visit with the place of every URL in l.
func (p playlist) eachURL(l line, visit func(role, span)) {
	r, names := urlsOf(l.tag)
	if r != roleNone && names == nil && l.value.start < l.value.end {
		visit(r, l.value)
	}
	for _, name := range names {
		value, _ := p.attribute(l, name)
		if value = trimmed(string(p), value); value.start < value.end {
			visit(r, value)
		}
	}
}

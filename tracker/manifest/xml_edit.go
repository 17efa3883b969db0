package manifest

import (
	"fmt"
	"html"
	"strings"
	"unicode/utf8"
)

func (d *document) setValue(a attribute, value string) edit {
	return edit{a.span, d.escape(value)}
}

// setText keeps the comments in e and the space around its text.
func (d *document) setText(e *element, text string) []edit {
	if len(e.runs) == 0 {
		return []edit{e.appendContent(d.escape(text))}
	}
	edits := make([]edit, len(e.runs))
	for i, run := range e.runs {
		edits[i].span = trimmed(d.src, run)
	}
	edits[0].text = d.escape(text)
	return edits
}

// appendContent may be used only once on an element, since it opens <a/>.
func (e *element) appendContent(markup string) edit {
	if e.content.end < e.end {
		return edit{at(e.content.end), markup}
	}
	return edit{span{e.end - len("/>"), e.end}, ">" + markup + "</" + e.prefix + e.name + ">"}
}

// addAttributes takes markup that starts with a space.
func (e *element) addAttributes(markup string) edit {
	return edit{at(e.nameEnd()), markup}
}

// markup returns a new element. attrs is empty or starts with a space.
func (d *document) markup(name, attrs, text string) string {
	return "<" + name + attrs + ">" + d.escape(text) + "</" + name + ">"
}

// indent returns the space before e, so that a new sibling can be laid out like
// it, line ending included.
func (d *document) indent(e *element) string {
	return d.raw(span{len(strings.TrimRight(d.src[:e.start], space)), e.start})
}

// escape makes s safe as text and inside either kind of quotes. Bytes that are
// no UTF-8 came from the document in its own encoding, and go back as they are;
// xml.EscapeText would replace them.
func (d *document) escape(s string) string {
	plain := 0
	for plain < len(s) && s[plain] > '\'' && s[plain] < utf8.RuneSelf && s[plain] != '<' && s[plain] != '>' {
		plain++
	}
	if plain == len(s) {
		return s
	}
	var out strings.Builder
	for s = html.EscapeString(s); s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		if r < ' ' || size > 1 && d.notUTF8 {
			fmt.Fprintf(&out, "&#%d;", r)
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

package manifest

import (
	"html"
	"iter"
	"slices"
	"strings"
)

// A document is an XML tree that remembers where in src each part was.
type document struct {
	src     string
	root    *element
	notUTF8 bool // It declares some other encoding.
}

// An element is known by its local name alone, as it is to players: MPDs in
// the field misspell the namespace, omit it and use undeclared prefixes.
//
//	<dash:BaseURL a="b">text</dash:BaseURL>
//	             └────┘ └──┘
//	             attrs  content
//	└──────────────── span ───────────────┘
type element struct {
	span
	content  span   // Empty and at span.end for <a/>.
	prefix   string // With its colon.
	name     string
	attrs    string // Known to be well formed, and read on demand.
	children []*element
	runs     []span // Character data and CDATA sections that are not blank.
}

type attribute struct {
	name string // With its prefix.
	span        // Between the quotes.
}

// named yields the children that have the given name.
func (e *element) named(name string) iter.Seq[*element] {
	return func(yield func(*element) bool) {
		for _, child := range e.children {
			if child.name == name && !yield(child) {
				return
			}
		}
	}
}

// first returns the first child that has the given name, or nil.
func (e *element) first(name string) *element {
	for child := range e.named(name) {
		return child
	}
	return nil
}

func (e *element) nameEnd() int { return e.start + len("<") + len(e.prefix) + len(e.name) }

func (e *element) attributes(yield func(attribute) bool) {
	offset := e.nameEnd()
	for i := 0; ; {
		name, value, ok := scanAttribute(e.attrs, i)
		if !ok || !yield(attribute{name, span{offset + value.start, offset + value.end}}) {
			return
		}
		i = value.end + 1
	}
}

// appendAttributes adds to list the attributes that have one of names.
func (e *element) appendAttributes(list []attribute, names []string) []attribute {
	for a := range e.attributes {
		if slices.Contains(names, a.name) {
			list = append(list, a)
		}
	}
	return list
}

func (e *element) attribute(name string) (attribute, bool) {
	for a := range e.attributes {
		if a.name == name {
			return a, true
		}
	}
	return attribute{}, false
}

func (e *element) has(name string) bool {
	_, ok := e.attribute(name)
	return ok
}

func (d *document) raw(s span) string { return d.src[s.start:s.end] }

// value returns what an attribute says, without surrounding space.
func (d *document) value(a attribute) string {
	return trimSpace(html.UnescapeString(d.raw(a.span)))
}

// get returns the value of e's attribute, or "".
func (d *document) get(e *element, name string) string {
	a, _ := e.attribute(name)
	return d.value(a)
}

// text returns what an element says, without surrounding space.
func (d *document) text(e *element) string {
	var text strings.Builder
	for _, run := range e.runs {
		raw := d.raw(run)
		if cdata, ok := strings.CutPrefix(raw, "<![CDATA["); ok {
			text.WriteString(strings.TrimSuffix(cdata, "]]>"))
		} else {
			text.WriteString(html.UnescapeString(raw))
		}
	}
	return trimSpace(text.String())
}

package manifest

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxDepth bounds the nesting of elements. Real MPDs stay under ten.
	maxDepth = 100

	xmlSpace      = " \t\r\n"
	byteOrderMark = "\uFEFF"
)

// A document is an XML tree that remembers where in src each part was.
type document struct {
	src     []byte
	root    *element
	notUTF8 bool // It declares some other encoding.
}

// An element is known by its local name alone, as it is to players: MPDs in
// the field misspell the namespace, omit it and use undeclared prefixes.
//
//	<dash:BaseURL a="b">text</dash:BaseURL>
//	                    └───┘ content
//	└──────────────── span ───────────────┘
type element struct {
	span
	content  span   // Empty and at span.end for <a/>.
	prefix   string // With its colon.
	name     string
	attrs    []attribute
	children []*element
	runs     []span // Character data and CDATA sections that are not blank.
}

type attribute struct {
	name xml.Name
	span // Between the quotes.
}

// readXML reads src up to the end of its root element.
func readXML(src []byte) (*document, error) {
	doc := &document{src: src}
	decoder := xml.NewDecoder(bytes.NewReader(maskNonUTF8(src)))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) {
		doc.notUTF8 = true
		return r, nil // Transcoding would shift the offsets.
	}
	var open []*element
	for doc.root == nil || len(open) > 0 {
		start := int(decoder.InputOffset())
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("no XML element found")
		} else if err != nil {
			return nil, err
		}
		where := span{start, int(decoder.InputOffset())}

		switch token := token.(type) {
		case xml.StartElement:
			if len(open) == maxDepth {
				return nil, fmt.Errorf("elements nest deeper than %d at byte %d", maxDepth, start)
			}
			e := doc.newElement(token, where)
			if len(open) == 0 {
				doc.root = e
			} else {
				parent := open[len(open)-1]
				parent.children = append(parent.children, e)
			}
			open = append(open, e)
		case xml.EndElement:
			e := open[len(open)-1] // The decoder has matched the tags.
			e.content.end, e.end = where.start, where.end
			open = open[:len(open)-1]
		case xml.CharData:
			if len(bytes.Trim(token, xmlSpace+byteOrderMark)) == 0 {
				continue
			}
			if len(open) == 0 {
				return nil, fmt.Errorf("text at byte %d comes before any XML element", start)
			}
			e := open[len(open)-1]
			e.runs = append(e.runs, where)
		}
	}
	return doc, nil
}

// maskNonUTF8 lets encoding/xml, which insists on UTF-8, find the markup in
// any ASCII-compatible encoding. Values are taken from src, never the mask.
func maskNonUTF8(src []byte) []byte {
	if utf8.Valid(src) {
		return src
	}
	masked := bytes.Clone(src)
	rest := bytes.TrimPrefix(masked, []byte(byteOrderMark))
	for i, c := range rest {
		if c >= utf8.RuneSelf {
			rest[i] = '_'
		}
	}
	return masked
}

// newElement adds the offsets that encoding/xml does not report. The tag is
// known to be well formed, so its quotes pair up with its attributes.
func (d *document) newElement(token xml.StartElement, tag span) *element {
	e := &element{span: tag, content: at(tag.end), name: token.Name.Local}
	nameEnd := tag.start + bytes.IndexAny(d.src[tag.start:], xmlSpace+"/>")
	e.prefix = string(d.src[tag.start+len("<") : nameEnd-len(e.name)])
	next := nameEnd
	for _, a := range token.Attr {
		start := next + bytes.IndexAny(d.src[next:], `"'`) + 1
		end := start + bytes.IndexByte(d.src[start:], d.src[start-1])
		e.attrs = append(e.attrs, attribute{a.Name, span{start, end}})
		next = end + 1
	}
	return e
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

// plainAttributes returns the attributes that have one of names and no prefix.
func (e *element) plainAttributes(names []string) []attribute {
	var found []attribute
	for _, a := range e.attrs {
		if a.name.Space == "" && slices.Contains(names, a.name.Local) {
			found = append(found, a)
		}
	}
	return found
}

func (d *document) raw(s span) string {
	return string(d.src[s.start:s.end])
}

// value returns what an attribute says, without surrounding space.
func (d *document) value(a attribute) string {
	return strings.Trim(html.UnescapeString(d.raw(a.span)), xmlSpace)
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
	return strings.Trim(text.String(), xmlSpace)
}

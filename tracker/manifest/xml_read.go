package manifest

import (
	"fmt"
	"regexp"
	"strings"
)

// maxDepth bounds the nesting of elements. Real MPDs stay under ten.
const maxDepth = 100

var (
	reference = regexp.MustCompile(`^&(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);`)
	encoding  = regexp.MustCompile(`encoding\s*=\s*["']([^"']+)`)
)

// endsName marks the bytes that cannot be part of an XML name.
var endsName = func() (set [256]bool) {
	for c := range byte(128) {
		set[c] = c != ':' && !isName(string(rune(c)))
	}
	return set
}()

// An xmlReader finds the markup in any ASCII-compatible encoding. encoding/xml
// reports no offsets for attributes, insists on UTF-8 and is many times slower.
type xmlReader struct {
	*document
	opaque string
	next   int        // The offset of what is unread.
	open   []*element // Outermost first.
	hiding *element   // The open element whose content is not kept.
	spare  []element  // Allocated together, since an MPD has many.
}

// readXML reads src up to the end of its root element. What is inside elements
// named opaque is checked but not kept.
func readXML(src, opaque string) (*document, error) {
	r := &xmlReader{document: &document{src: src}, opaque: opaque}
	for r.root == nil || len(r.open) > 0 {
		start := r.next
		if err := r.readToken(); err != nil {
			return nil, fmt.Errorf("line %d: %w", lineAt(src, start), err)
		}
	}
	return r.document, nil
}

func (r *xmlReader) readToken() error {
	rest := r.src[r.next:]
	switch {
	case len(rest) < len("<a"):
		return r.cutShort()
	case rest[0] != '<':
		text, _ := cutBefore(rest, '<')
		return r.readText(text, len(text), true)
	case rest[1] == '/':
		return r.readEndTag()
	case rest[1] == '?':
		inside, err := r.skip("<?", "?>")
		if r.root == nil && strings.HasPrefix(inside, "xml") && !strings.Contains(inside, `"UTF-8"`) && !strings.Contains(inside, `"utf-8"`) {
			found := encoding.FindStringSubmatch(inside)
			r.notUTF8 = r.notUTF8 || found != nil && !strings.EqualFold(found[1], "utf-8")
		}
		return err
	case rest[1] != '!':
		return r.readStartTag()
	case strings.HasPrefix(rest, "<!--"):
		_, err := r.skip("<!--", "-->")
		return err
	case strings.HasPrefix(rest, "<![CDATA["):
		text, _, closed := strings.Cut(rest[len("<![CDATA["):], "]]>")
		if !closed {
			return r.cutShort()
		}
		return r.readText(text, len("<![CDATA[]]>")+len(text), false)
	}
	return r.skipDeclaration()
}

func (r *xmlReader) cutShort() error {
	if len(r.open) == 0 {
		return fmt.Errorf("unexpected EOF after %d bytes, with no XML element", len(r.src))
	}
	return fmt.Errorf("unexpected EOF inside <%.40s>", r.open[len(r.open)-1].name)
}

func (r *xmlReader) skip(opener, closer string) (inside string, err error) {
	inside, _, closed := strings.Cut(r.src[r.next+len(opener):], closer)
	if !closed {
		return "", r.cutShort()
	}
	r.next += len(opener) + len(inside) + len(closer)
	return inside, nil
}

// skipDeclaration passes <!DOCTYPE …> and the declarations nested in it.
func (r *xmlReader) skipDeclaration() (err error) {
	r.next += len("<!")
	for depth := 1; depth > 0 && err == nil; {
		i := strings.IndexAny(r.src[r.next:], `<>"'`)
		if i < 0 {
			return r.cutShort()
		}
		r.next += i
		switch rest := r.src[r.next:]; {
		case strings.HasPrefix(rest, "<!--"):
			_, err = r.skip("<!--", "-->")
		case rest[0] == '<':
			depth, r.next = depth+1, r.next+1
		case rest[0] == '>':
			depth, r.next = depth-1, r.next+1
		default:
			_, err = r.skip(rest[:1], rest[:1])
		}
	}
	return err
}

// readText takes text that fills size bytes with its markup.
func (r *xmlReader) readText(text string, size int, escaped bool) error {
	where := span{r.next, r.next + size}
	r.next = where.end
	if skipSpace(text, 0) == len(text) || strings.Trim(text, space+byteOrderMark) == "" {
		return nil
	}
	if len(r.open) == 0 {
		return fmt.Errorf("%.20q comes before any XML element", strings.TrimSpace(text))
	}
	e := r.open[len(r.open)-1]
	e.runs = append(e.runs, where)
	if escaped {
		return checkReferences(text)
	}
	return nil
}

func checkReferences(text string) error {
	for {
		if _, text = cutBefore(text, '&'); text == "" {
			return nil
		}
		if !strings.HasPrefix(text, "&amp;") && !reference.MatchString(text) {
			return fmt.Errorf("%.12q starts no known entity; write & as &amp;", text)
		}
		text = text[1:]
	}
}

func (r *xmlReader) readStartTag() error {
	start := r.next
	nameEnd := skipName(r.src, start+1)
	name := r.src[start+1 : nameEnd]
	if name == "" {
		return fmt.Errorf("%.12q starts no element; write < as &lt;", r.src[start:])
	}
	if len(r.open) == maxDepth {
		return fmt.Errorf("elements nest deeper than %d", maxDepth)
	}
	end := nameEnd
	for {
		_, value, ok := scanAttribute(r.src, end)
		if !ok {
			break
		}
		end = value.end + 1
	}
	attrs := r.src[nameEnd:end]
	end = skipSpace(r.src, end)
	empty := strings.HasPrefix(r.src[end:], "/>")
	if empty {
		end++
	}
	if end == len(r.src) {
		return r.cutShort()
	} else if r.src[end] != '>' {
		return fmt.Errorf(`<%.40s> goes on with %.20q; write name="value", or end the tag`, name, r.src[end:])
	}
	r.next = end + 1
	if r.hiding == nil || !empty {
		e := r.newElement()
		e.span, e.content, e.attrs = span{start, r.next}, at(r.next), attrs
		e.prefix, e.name = splitName(name)
		r.place(e, empty)
	}
	return checkReferences(attrs)
}

func (r *xmlReader) newElement() *element {
	if len(r.spare) == 0 {
		r.spare = make([]element, min(8+r.next/128, 1024))
	}
	e := &r.spare[0]
	r.spare = r.spare[1:]
	return e
}

func (r *xmlReader) place(e *element, empty bool) {
	if len(r.open) == 0 {
		r.root = e
	} else if parent := r.open[len(r.open)-1]; r.hiding == nil {
		parent.children = append(parent.children, e)
	}
	if !empty {
		r.open = append(r.open, e)
		if r.hiding == nil && e.name == r.opaque {
			r.hiding = e
		}
	}
}

func (r *xmlReader) readEndTag() error {
	start := r.next
	inside, err := r.skip("</", ">")
	if err != nil {
		return err
	}
	if len(r.open) == 0 {
		return fmt.Errorf("unexpected end element </%.40s>", inside)
	}
	e := r.open[len(r.open)-1]
	if prefix, name := splitName(strings.TrimRight(inside, space)); prefix != e.prefix || name != e.name {
		return fmt.Errorf("<%.40s> is closed by </%.40s>", e.prefix+e.name, inside)
	}
	e.content.end, e.end = start, r.next
	r.open = r.open[:len(r.open)-1]
	if r.hiding == e {
		r.hiding = nil
	}
	return nil
}

// scanAttribute reads name="value" at offset i or after the space there.
func scanAttribute(s string, i int) (name string, value span, ok bool) {
	start := skipSpace(s, i)
	end := skipName(s, start)
	if i = skipSpace(s, end); end == start || i == len(s) || s[i] != '=' {
		return "", span{}, false
	}
	if i = skipSpace(s, i+1); i == len(s) || s[i] != '"' && s[i] != '\'' {
		return "", span{}, false
	}
	for j := i + 1; j < len(s) && s[j] != '<'; j++ {
		if s[j] == s[i] {
			return s[start:end], span{i + 1, j}, true
		}
	}
	return "", span{}, false
}

// splitName leaves the colon with the prefix.
func splitName(s string) (prefix, name string) {
	i := strings.IndexByte(s, ':') + 1
	return s[:i], s[i:]
}

func skipName(s string, i int) int {
	for i < len(s) && !endsName[s[i]] {
		i++
	}
	return i
}

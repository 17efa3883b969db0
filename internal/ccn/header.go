package ccn

import (
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// MaxHeaderSize limits the header of a response.
const MaxHeaderSize = 32 << 10

// A Header is HTTP field lines as HTTP/1.1 sends them: "Name: value\r\n" each.
// Packets, the store and the edge all keep this form, so a hit writes its
// header without building it.
type Header string

// HeaderOf converts a net/http header, in the order of its names.
func HeaderOf(h http.Header) Header {
	var b HeaderBuilder
	for _, name := range slices.Sorted(maps.Keys(h)) {
		spelled := name
		if name == "Etag" {
			spelled = "ETag"
		}
		for _, value := range h[name] {
			b.Add(spelled, value)
		}
	}
	return b.Header()
}

// All yields each line's name and value.
func (h Header) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := string(h); rest != ""; {
			var line string
			line, rest, _ = strings.Cut(rest, "\n")
			name, value, ok := strings.Cut(line, ":")
			if ok && !yield(name, trimSpace(value)) {
				return
			}
		}
	}
}

func trimSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for n := len(s) - 1; n >= 0 && (s[n] == ' ' || s[n] == '\t' || s[n] == '\r'); n-- {
		s = s[:n]
	}
	return s
}

// SameName reports whether two field names are equal.
func SameName(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// Lookup returns the values of a field, joined by commas.
func (h Header) Lookup(name string) (value string, found bool) {
	// It is called often, so it looks no further into the other lines than it must.
	for rest := string(h); len(rest) > len(name); {
		line := rest
		if end := strings.IndexByte(rest, '\n'); end >= 0 {
			line, rest = rest[:end], rest[end+1:]
		} else {
			rest = ""
		}
		switch {
		case len(line) <= len(name) || line[len(name)] != ':' || !SameName(line[:len(name)], name):
		case found:
			value += ", " + trimSpace(line[len(name)+1:])
		default:
			value, found = trimSpace(line[len(name)+1:]), true
		}
	}
	return value, found
}

// Get is Lookup for callers to whom an absent field is an empty one.
func (h Header) Get(name string) string {
	value, _ := h.Lookup(name)
	return value
}

// Has reports whether the field is present.
func (h Header) Has(name string) bool {
	_, found := h.Lookup(name)
	return found
}

// Filter returns a copy that has the well-formed lines whose names keep accepts.
func (h Header) Filter(keep func(name string) bool) Header {
	var b HeaderBuilder
	for name, value := range h.All() {
		if keep(name) {
			if b.text.Cap() == 0 {
				b.text.Grow(min(len(h), 256)) // No more: the copy may be small, and long kept.
			}
			b.Add(name, value)
		}
	}
	return b.Header()
}

// Without returns a copy that lacks the named fields.
func (h Header) Without(names ...string) Header {
	return h.Filter(func(name string) bool { return !HasName(names, name) })
}

// With returns a copy that has one more line.
func (h Header) With(name, value string) Header {
	var b HeaderBuilder
	b.Add(name, value)
	return h + b.Header()
}

// HasName reports whether a field name is in a list.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return SameName(n, name) })
}

// framing is the fields that delimit a message. Each hop writes its own.
var framing = []string{"Connection", "Content-Length", "Transfer-Encoding"}

// wellFormed reports whether h can be written into a response as it is.
func (h Header) wellFormed() bool { return len(h) <= MaxHeaderSize && h.Without(framing...) == h }

// A HeaderBuilder assembles a Header.
type HeaderBuilder struct{ text strings.Builder }

// Add appends a line, unless the name or the value would break out of it.
func (b *HeaderBuilder) Add(name, value string) {
	if httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
		b.text.Grow(len(name) + len(value) + 4)
		b.text.WriteString(name)
		b.text.WriteString(": ")
		b.text.WriteString(trimSpace(value))
		b.text.WriteString("\r\n")
	}
}

// Header returns the lines added so far.
func (b *HeaderBuilder) Header() Header { return Header(b.text.String()) }

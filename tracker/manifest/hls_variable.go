package manifest

import (
	"net/url"
	"strings"
)

// variables holds the values of EXT-X-DEFINE that can be known from a playlist
// and its URL. Those of IMPORT cannot.
type variables map[string]string

// define takes in a tag of the playlist that was asked for at the given URL.
func (v *variables) define(p playlist, l line, asked string) {
	if name := p.get(l, "NAME"); name != "" {
		v.set(name, p.get(l, "VALUE"))
	} else if name := p.get(l, "QUERYPARAM"); name != "" {
		for pair := range strings.SplitSeq(strings.TrimPrefix(splitURL(asked).query, "?"), "&") {
			if escaped, ok := strings.CutPrefix(pair, name+"="); ok {
				// The viewer wrote this, and must not get to write lines of the playlist.
				if value, err := url.PathUnescape(escaped); err == nil && !strings.ContainsAny(value, "\"\r\n") {
					v.set(name, value)
				}
				return
			}
		}
	}
}

func (v *variables) set(name, value string) {
	if *v == nil {
		*v = variables{}
	}
	(*v)[name] = value
}

// cutVariable splits s around its first {$name}. The name is "" if there is none.
func cutVariable(s string) (before, name, after string) {
	for from := 0; ; {
		i := strings.Index(s[from:], "{$")
		if i < 0 {
			return s, "", ""
		}
		start := from + i + len("{$")
		if from = skipName(s, start); from > start && strings.HasPrefix(s[from:], "}") {
			return s[:start-len("{$")], s[start:from], s[from+1:]
		}
	}
}

// expand replaces the variables in s that it knows.
func (v variables) expand(s string, work *budget) string {
	var out strings.Builder
	for {
		before, name, after := cutVariable(s)
		if name == "" && out.Len() == 0 {
			return s
		}
		value, known := v[name]
		if name == "" || !work.spend(len(value)) {
			return out.String() + s
		}
		if !known {
			value = "{$" + name + "}"
		}
		out.WriteString(before)
		out.WriteString(value)
		s = after
	}
}

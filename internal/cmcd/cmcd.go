// Package cmcd reads what players say of themselves (CTA-5004, versions 1 and 2).
// All of it is the viewer's text, and no more than a hint.
package cmcd

import (
	"net/url"
	"strings"

	"github.com/dunglas/httpsfv"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

const (
	mostKeys  = 64
	mostHints = 2
)

// Data is the keys and their values, without the quotes of strings. A bare key
// has the value "true".
type Data map[string]string

// IsField reports whether a request field carries CMCD.
func IsField(name string) bool { return len(name) > 5 && ccn.SameName(name[:5], "CMCD-") }

// Parse reads the value of the query parameter, as it was sent, and the fields.
// Players disagree on the finer points of the syntax, so each key stands alone.
func Parse(parameter string, header ccn.Header) Data {
	text, _ := url.PathUnescape(parameter)
	for name, value := range header.All() {
		if IsField(name) {
			text += "," + value
		}
	}
	d := Data{}
	for _, item := range httpcache.List(text) {
		key, value, valued := strings.Cut(item, "=")
		if !valued {
			value = "true"
		} else if strings.HasPrefix(value, `"`) {
			value = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(strings.TrimSuffix(value[1:], `"`))
		}
		if len(d) < mostKeys {
			d[key] = value
		}
	}
	return d
}

// A Hint is what a player expects to ask for next.
type Hint struct {
	Reference string // Relative to this request; "" is the same object.
	Range     string // As in "0-999"; "" is all of it.
}

// Next returns the first hints.
func (d Data) Next() (hints []Hint) {
	next := d["nor"]
	if !strings.HasPrefix(next, "(") {
		if reference, err := url.PathUnescape(next); err == nil && d["v"] != "2" {
			next = reference
		}
		if next == "" && d["nrr"] == "" {
			return nil
		}
		return []Hint{{next, d["nrr"]}}
	}
	members, _ := httpsfv.UnmarshalList([]string{next})
	for _, member := range members {
		list, _ := member.(httpsfv.InnerList)
		for _, item := range list.Items {
			reference, isText := item.Value.(string)
			parameter, _ := item.Params.Get("r")
			if part, _ := parameter.(string); isText && len(hints) < mostHints {
				hints = append(hints, Hint{reference, part})
			}
		}
	}
	return hints
}

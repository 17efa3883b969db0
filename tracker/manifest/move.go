// Package manifest rewrites DASH and HLS manifests so that players fetch media
// from edges, and lists what manifests name.
//
// A manifest is never serialised again. The package finds the references in
// it and splices new bytes over those that must change, so DRM elements,
// comments and whatever else it does not know reach the player as the origin
// wrote them. It does no I/O.
package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Move says where a manifest came from and where its media should go.
type Move struct {
	URL    string // the manifest's URL at the origin
	Public string // the URL at which the player asked for it (on the tracker or an edge)
	// Path maps an absolute URL (templates such as $Number%05d$ unescaped) to
	// the path and query, starting with "/", under which the fleet serves it;
	// false if it is under no configured origin. It must treat the files of one
	// folder alike: it is not asked about each.
	Path     func(url string) (string, bool)
	Edges    []Edge // Best first; at least one.
	Steering string // The absolute URL of our content steering server; "" for none.
	// Tracker is where further manifests are asked for, in the form of Edge.URL;
	// "" for whoever was asked for this one.
	Tracker string
	// KeyMark, unless empty, is a parameter to add to the URLs of a playlist's keys that lead to an edge.
	KeyMark string
}

// An Edge is a node that serves players.
type Edge struct {
	ID  string // The node's name, of letters, digits, ".", "_" and "-".
	URL string // scheme://host[:port][/prefix], with no final slash.
}

func (m Move) check() error {
	if m.Path == nil || len(m.Edges) == 0 {
		return errors.New("a move needs a Path function and at least one edge")
	}
	err := errors.Join(checkURL(m.URL), checkURL(m.Public))
	for _, optional := range []string{m.Steering, m.Tracker} {
		if optional != "" {
			err = errors.Join(err, checkURL(optional))
		}
	}
	for i, e := range m.Edges {
		err = errors.Join(err, checkURL(e.URL))
		repeated := slices.ContainsFunc(m.Edges[:i], func(other Edge) bool { return other.ID == e.ID })
		if m.spreads() && (repeated || !isName(e.ID)) {
			return fmt.Errorf("edge ID %q will not do; give each edge its own, of letters, digits, \".\", \"_\" and \"-\"", e.ID)
		}
	}
	return err
}

func checkURL(url string) error {
	if u := splitURL(url); u.scheme == "" || u.authority == "" || strings.ContainsFunc(url, unicode.IsControl) {
		return fmt.Errorf("%q is no absolute URL; start it with scheme://host", url)
	}
	return nil
}

// isName reports whether s can be the ID of a pathway or the name of a variable.
func isName(s string) bool {
	for i := range len(s) {
		if c := s[i]; !isLetter(c) && !isDigit(c) && c != '.' && c != '_' && c != '-' {
			return false
		}
	}
	return s != ""
}

// spreads reports whether players are to know the edges by name, and move
// between them.
func (m Move) spreads() bool { return len(m.Edges) > 1 || m.Steering != "" }

// atEdge returns where a player should first fetch the media that is at url.
func (m Move) atEdge(url string) string {
	return m.under(m.Edges[0].URL, url)
}

// atTracker returns where a player should fetch the document that is at url.
func (m Move) atTracker(url string) string {
	if m.Tracker != "" {
		return m.under(m.Tracker, url)
	}
	if m.onEdge(m.Public) {
		return m.atEdge(url)
	}
	public := splitURL(m.Public)
	return m.under(public.scheme+public.authority, url)
}

func (m Move) under(prefix, url string) string {
	resource, fragment := cutBefore(url, '#')
	if path, ok := m.Path(resource); ok {
		return prefix + path + fragment
	}
	return url
}

// onEdge reports whether url is on the best edge.
func (m Move) onEdge(url string) bool {
	rest, ok := strings.CutPrefix(url, m.Edges[0].URL)
	return ok && strings.HasPrefix(rest, "/")
}

// shift takes a URL from the best edge to e, and leaves any other as it is.
func (m Move) shift(url string, e Edge) string {
	if m.onEdge(url) {
		return e.URL + url[len(m.Edges[0].URL):]
	}
	return url
}

// follows reports whether ref goes along when a player shifts base to any edge.
// One that starts with "/" or climbs with ".." may miss an edge's prefix.
func (m Move) follows(base, ref string) bool {
	url := Resolve(base, ref)
	return !m.onEdge(base) || !slices.ContainsFunc(m.Edges[1:], func(e Edge) bool {
		return Resolve(m.shift(base, e), ref) != m.shift(url, e)
	})
}

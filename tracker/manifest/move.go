// Package manifest rewrites manifests so that players fetch media from an edge.
//
// A manifest is never serialised again. The package finds the references in
// it and splices new bytes over those that must change, so DRM elements,
// comments and whatever else it does not know reach the player as the origin
// wrote them. It does no I/O.
package manifest

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Move says where a manifest came from and where its media should go.
type Move struct {
	URL    string // the manifest's URL at the origin
	Public string // the URL at which the player asked for it (on the tracker)
	// Path maps an absolute URL (templates such as $Number%05d$ unescaped) to
	// the path and query, starting with "/", under which the fleet serves it;
	// false if it is under no configured origin.
	Path     func(url string) (string, bool)
	Edges    []Edge // Best first; at least one.
	Steering string // The absolute URL of our content steering server; "" for none.
}

// An Edge is a node that serves players.
type Edge struct {
	ID  string // The node's name, of letters, digits, ".", "_" and "-".
	URL string // scheme://host[:port][/prefix], with no final slash.
}

func (m Move) check() error {
	if m.Path == nil {
		return errors.New("move has no Path function")
	}
	if len(m.Edges) == 0 {
		return errors.New("move has no edge")
	}
	for _, url := range []string{m.URL, m.Public, m.Edges[0].URL} {
		u := splitURL(url)
		if u.scheme == "" || u.authority == "" || strings.ContainsFunc(url, unicode.IsControl) {
			return fmt.Errorf("%q is no absolute URL; a move needs scheme://host in URL, Public and Edge", url)
		}
	}
	return nil
}

// atEdge returns where a player should fetch the media that is at url.
func (m Move) atEdge(url string) string {
	return m.under(m.Edges[0].URL, url)
}

// atTracker returns where a player should fetch the document that is at url.
func (m Move) atTracker(url string) string {
	public := splitURL(m.Public)
	return m.under(public.scheme+public.authority, url)
}

func (m Move) under(prefix, url string) string {
	resource, fragment := cutBefore(url, "#")
	if path, ok := m.Path(resource); ok {
		return prefix + path + fragment
	}
	return url
}

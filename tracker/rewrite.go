package tracker

import (
	"bytes"
	"errors"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

// A Request is a viewer's request for a manifest.
type Request struct {
	Site    string // The scheme and host by which the viewer reached this node.
	Service *fleet.Service
	Path    string // The service's path, as the viewer gave it.
	Name    ccn.Name
	// Carried is the prefix that held the viewer's tokens in front of Path, and Carry
	// the one that shall hold them in the manifest. Either can be empty.
	Carried, Carry string
	// Elsewhere, unless nil, is told of URLs that stay as they are, being under no origin.
	Elsewhere func(url string)
}

// move returns a Move without edges, under which the service has the given path.
func (r Request) move(f *fleet.Fleet, site, path string) manifest.Move {
	_, rest := r.Name.Split()
	return manifest.Move{
		URL: string(r.Service.Origins[0]) + rest, Public: site + r.Carried + r.Path + rest, Tracker: site,
		KeyMark: map[bool]string{false: fleet.KeyMark + "=1"}[r.Service.ShareKeys],
		Path: func(url string) (string, bool) {
			// Two services can share an origin, and only this one's rules may apply.
			// Nor may its tokens go to another's origin.
			if rest, ok := r.Service.Below(url); ok {
				return r.Carry + path + rest, true
			}
			public, ok := f.PublicPath(url)
			if !ok && r.Elsewhere != nil {
				r.Elsewhere(url)
			}
			return public, ok
		},
	}
}

var errNoPlaylist = errors.New("it is named as an HLS playlist, but has no #EXTM3U")

// rewrite holds a name to its word, as edges take on playlists and nothing else.
func (r Request) rewrite(text []byte, move manifest.Move) ([]byte, error) {
	if httpcache.FormatOf(r.Name) == httpcache.HLS && !bytes.Contains(text, []byte("#EXTM3U")) {
		return nil, errNoPlaylist
	}
	return manifest.Rewrite(text, move)
}

// RewriteInPlace keeps a manifest's viewer on the edge self, under the host by which
// it came. It reports whether the result differs from text.
func RewriteInPlace(f *fleet.Fleet, self *fleet.Node, r Request, text []byte) (rewritten []byte, changed bool, err error) {
	move := r.move(f, r.Site, r.Path)
	move.Edges = []manifest.Edge{{ID: self.Name, URL: r.Site}}
	rewritten, err = r.rewrite(text, move)
	return rewritten, !bytes.Equal(rewritten, text), err
}

// Rewrite points a manifest at the chosen edges, and reports whether the result can
// differ between viewers.
func (t *Tracker) Rewrite(r Request, c Choice, text []byte) (rewritten []byte, personal bool, err error) {
	// An edge is asked for media playlists as one of several pathways. Pointing them
	// all at the best edge would leave the player no way out when that fails.
	if self, isEdge := t.byName[t.self.Name]; t.onlyEdge() || isEdge && c.has(self) && IsMediaPlaylist(r.Name, text) {
		return RewriteInPlace(t.fleet, t.self, r, text)
	}
	site := t.publicSite(r.Site)
	move := r.move(t.fleet, site, r.Service.EdgePath())
	var pathways []string
	for _, i := range c.edges[:c.count] {
		e := &t.edges[i]
		pathways, move.Edges = append(pathways, e.Name), append(move.Edges, manifest.Edge{ID: e.Name, URL: e.url(strings.HasPrefix(r.Site, "https:"))})
	}
	if len(t.edges) > 1 {
		move.Steering = site + steeringPath(titleOf(r.Name), pathways)
	}
	rewritten, err = r.rewrite(text, move)
	return rewritten, true, err
}

// IsMediaPlaylist reports whether a manifest is an HLS playlist of segments.
func IsMediaPlaylist(name ccn.Name, text []byte) bool {
	return httpcache.FormatOf(name) == httpcache.HLS && !bytes.Contains(text, []byte("#EXT-X-STREAM-INF"))
}

// publicSite returns where a viewer who came by site finds a tracker again. The url
// of an edge names that edge alone, where the viewer's host may stand for many.
func (t *Tracker) publicSite(site string) string {
	if t.self.URL != "" && !t.self.Is(fleet.Edge) {
		return t.self.PlayerURL(strings.HasPrefix(site, "https:"))
	}
	return site
}

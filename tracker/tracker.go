// Package tracker is the dTracker: it picks a viewer's edge, and points
// manifests at it.
package tracker

import (
	"net/netip"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

// A Tracker is safe for concurrent use.
type Tracker struct {
	fleet *fleet.Fleet
	urls  map[string][2]string // By edge: for viewers over HTTP, and over HTTPS.
	// Sets of edges. The edges of a set share its viewers by title, so that
	// each title is kept once.
	byClients bart.Table[*rendezvous.Set]
	nearest   *rendezvous.Set
	onlyEdge  bool
	ownURL    string // As configured; "" if the viewer's Host says where we are.
}

// New returns the tracker on the node self, which has the given paths to others.
func New(f *fleet.Fleet, self *fleet.Node, paths map[string]fib.Path) *Tracker {
	edges := f.With(fleet.Edge)
	t := &Tracker{fleet: f, onlyEdge: len(edges) == 1 && self.Is(fleet.Edge), ownURL: self.URL, urls: map[string][2]string{}}
	var lowest float64
	for _, edge := range edges {
		t.urls[edge.Name] = [2]string{edge.PlayerURL(false), edge.PlayerURL(true)}
		weight := float64(edge.Capacity())
		for _, clients := range edge.Clients {
			set, ok := t.byClients.Get(clients.Prefix)
			if !ok {
				set = new(rendezvous.Set)
				t.byClients.Insert(clients.Prefix, set)
			}
			set.Add(edge.Name, weight)
		}
		way, reached := paths[edge.Name]
		if !reached {
			way.Cost = 1e300
		}
		if t.nearest == nil || way.Cost < lowest {
			t.nearest, lowest = new(rendezvous.Set), way.Cost
		}
		if way.Cost == lowest {
			t.nearest.Add(edge.Name, weight)
		}
	}
	return t
}

// EdgeFor returns the URL of the edge whose clients have the longest prefix of
// the viewer's address, or else of the edge nearest to the tracker.
func (t *Tracker) EdgeFor(viewer netip.Addr, name ccn.Name, secure bool) string {
	edges, ok := t.byClients.Lookup(viewer.Unmap().WithZone(""))
	if !ok {
		edges = t.nearest
	}
	urls := t.urls[edges.Pick(name.Folder())]
	if secure {
		return urls[1]
	}
	return urls[0]
}

// Rewrites reports whether the tracker rewrites what has this name.
func (t *Tracker) Rewrites(name ccn.Name) bool { return name.HasExtension(".mpd") }

// A Request is a viewer's request for a manifest.
type Request struct {
	Viewer  netip.Addr
	Site    string // The scheme and host by which the viewer reached the tracker.
	Service *fleet.Service
	Path    string // The service's path, as the viewer gave it.
	Name    ccn.Name
}

// Rewrite returns a manifest as the viewer should get it, and whether that can
// differ between viewers.
func (t *Tracker) Rewrite(r Request, text []byte) (rewritten []byte, personal bool, err error) {
	_, rest := r.Name.Split()
	site := r.Site
	if t.ownURL != "" && !t.onlyEdge {
		site = strings.TrimSuffix(t.ownURL, "/")
	}
	path := r.Service.EdgePath()
	if t.onlyEdge {
		path = r.Path
	}
	move := manifest.Move{
		URL: string(r.Service.Origins[0]) + rest, Public: site + r.Path + rest, Edges: []manifest.Edge{{ID: "edge", URL: site}},
		Path: func(url string) (string, bool) {
			// Two services can share an origin, and only this one's rules may apply.
			if rest, ok := r.Service.Below(url); ok {
				return path + rest, true
			}
			return t.fleet.PublicPath(url)
		},
	}
	if !t.onlyEdge {
		move.Edges[0].URL = t.EdgeFor(r.Viewer, r.Name, strings.HasPrefix(r.Site, "https:"))
	}
	rewritten, err = manifest.Rewrite(text, move)
	return rewritten, !t.onlyEdge || string(rewritten) != string(text), err
}

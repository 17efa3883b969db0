// Package tracker is the dTracker: it picks a viewer's edge, and points
// manifests at it.
package tracker

import (
	"net/netip"
	"path"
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
	// Sets of edges' URLs. The edges of a set share its viewers by title, so that
	// each title is kept once.
	byClients bart.Table[*rendezvous.Set]
	nearest   *rendezvous.Set
	onlyEdge  bool
	ownURL    string // As configured; "" if the viewer's Host says where we are.
}

// New returns the tracker on the node self, which has the given paths to others.
func New(f *fleet.Fleet, self *fleet.Node, paths map[string]fib.Path) *Tracker {
	edges := f.With(fleet.Edge)
	t := &Tracker{fleet: f, onlyEdge: len(edges) == 1 && self.Is(fleet.Edge), ownURL: self.URL}
	var lowest float64
	for _, edge := range edges {
		url, weight := edge.PlayerURL(), float64(edge.Capacity())
		for _, clients := range edge.Clients {
			set, ok := t.byClients.Get(clients.Prefix)
			if !ok {
				set = new(rendezvous.Set)
				t.byClients.Insert(clients.Prefix, set)
			}
			set.Add(url, weight)
		}
		way, reached := paths[edge.Name]
		if !reached {
			way.Cost = 1e300
		}
		if t.nearest == nil || way.Cost < lowest {
			t.nearest, lowest = new(rendezvous.Set), way.Cost
		}
		if way.Cost == lowest {
			t.nearest.Add(url, weight)
		}
	}
	return t
}

// EdgeFor returns the URL of the edge whose clients have the longest prefix of
// the viewer's address, or else of the edge nearest to the tracker.
func (t *Tracker) EdgeFor(viewer netip.Addr, name ccn.Name) string {
	edges, ok := t.byClients.Lookup(viewer.Unmap().WithZone(""))
	if !ok {
		edges = t.nearest
	}
	return edges.Pick(path.Dir(name.Path()))
}

// Rewrites reports whether the tracker rewrites what has this name.
func (t *Tracker) Rewrites(name ccn.Name) bool { return name.HasExtension(".mpd") }

// A Request is a viewer's request for a manifest.
type Request struct {
	Viewer  netip.Addr
	Site    string // The scheme and host by which the viewer reached the tracker.
	Service *fleet.Service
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
	move := manifest.Move{
		URL: string(r.Service.Origins[0]) + rest, Public: site + r.Service.Path + rest, Edge: site,
		Path: func(url string) (string, bool) {
			// Two services can share an origin, and only this one's rules may apply.
			if rest, ok := r.Service.Below(url); ok {
				return r.Service.Path + rest, true
			}
			return t.fleet.PublicPath(url)
		},
	}
	if !t.onlyEdge {
		move.Edge = t.EdgeFor(r.Viewer, r.Name)
	}
	rewritten, err = manifest.RewriteDASH(text, move)
	return rewritten, !t.onlyEdge || string(rewritten) != string(text), err
}

package tracker

import (
	"fmt"
	"math"
	"net/netip"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// An Explanation says where a viewer is sent, and why.
type Explanation struct {
	Viewer netip.Addr `json:"viewer"`
	Title  string     `json:"title"`
	// Prefix is the longest that matches. Source is "clients", "geofeed" or "none".
	Prefix string `json:"prefix,omitempty"`
	Source string `json:"source"`
	Line   int    `json:"line,omitempty"` // In the geofeed.

	Edges []ExplainedEdge `json:"edges"`
	// Fallback is the service's. FallsBack says that the viewer is sent there.
	Fallback  string `json:"fallback,omitempty"`
	FallsBack bool   `json:"falls_back"`
}

// An ExplainedEdge is one edge, as a viewer stands to it.
type ExplainedEdge struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Distance is the cost of the links from the viewer's own site, or from the
	// tracker if there is none. It is -1 if no links lead there.
	Distance float64 `json:"distance"`
	Listed   bool    `json:"listed"` // In the viewer's manifest.
	Reason   string  `json:"reason"`
}

// Explain returns every edge in the order in which a viewer would be given them.
func (t *Tracker) Explain(viewer netip.Addr, name ccn.Name) Explanation {
	viewer = plain(viewer)
	x := Explanation{Viewer: viewer, Title: name.Folder(), Source: "none"}
	prefix, found, ok := t.prefixes.LookupPrefixLPM(netip.PrefixFrom(viewer, viewer.BitLen()))
	if ok {
		if x.Prefix, x.Source, x.Line = prefix.String(), "clients", int(found.line); found.line > 0 {
			x.Source = "geofeed"
		}
	}
	service, _ := name.Service()
	for _, s := range t.fleet.Services {
		if s.Name == service {
			x.Fallback = string(s.Fallback)
		}
	}
	choice := t.Choose(viewer, name)
	if x.FallsBack = x.Fallback != "" && (choice.None() || t.Retired()); x.FallsBack {
		choice = Choice{}
	}
	r, distances := t.rankingFor(viewer, titleOf(name)), t.distances(t.audiences[found.audience])
	for place, i := range r.sorted(choice.edges[:choice.count], func(int) bool { return true }) {
		e := ExplainedEdge{Name: t.edges[i].Name, URL: t.edges[i].url(false), Distance: distances[i], Listed: place < choice.count}
		switch {
		case e.Listed && place == 0:
			e.Reason = "chosen"
		case e.Listed:
			e.Reason = "alternative"
		case r.standing(i) == willing && distances[i] > distances[choice.edges[0]]:
			e.Reason = "further away"
		case r.standing(i) == willing:
			e.Reason = "has other titles"
		}
		if state := r.state(i); e.Reason == "" {
			e.Reason = state
		} else if state != "" {
			e.Reason += "; " + state
		}
		if math.IsInf(e.Distance, 0) {
			e.Distance = -1
		}
		x.Edges = append(x.Edges, e)
	}
	return x
}

// state says what is wrong with an edge, if anything.
func (r *ranking) state(edge int) string {
	switch shed := r.conditions.edges[edge].Shed; {
	case r.standing(edge) == down:
		return "down"
	case r.standing(edge) == drained:
		return "drained"
	case r.standing(edge) == shedding:
		return fmt.Sprintf("overloaded: sheds %.0f%% of its viewers, this one too", 100*shed)
	case shed > 0 && r.conditions.spare:
		return fmt.Sprintf("overloaded: sheds %.0f%% of its viewers, but not this one", 100*shed)
	case shed > 0:
		return "overloaded, like all others"
	}
	return ""
}

package gossip

import (
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A Watch turns link states into one node's view, and remembers since when each
// node has been out of service. It does no I/O.
type Watch struct {
	lost map[string]time.Time // Zero for a node in service; absent for one that never was.
}

// View returns the view at a moment, and the next moment at which time alone
// changes it, or zero.
func (w *Watch) View(self string, t fib.Topology, states map[string]ccn.LinkState, drained []string, grace time.Duration, now time.Time) (view fib.View, next time.Time) {
	view = fib.View{Cut: map[fib.Link]bool{}, Avoided: map[string]bool{}, Gone: map[string]bool{}}
	says := func(node, other string) bool {
		_, up := slices.BinarySearch(states[node].Up, other)
		return up
	}
	for _, l := range t.Links {
		if !says(l.A, l.B) || !says(l.B, l.A) {
			view.Cut[l] = true
		}
	}
	routes, lost := fib.New(self, t, nil, fib.View{Cut: view.Cut}), map[string]time.Time{}
	for _, n := range t.Nodes {
		if states[n.Name].Avoid || slices.Contains(drained, n.Name) {
			view.Avoided[n.Name] = true
		}
		since, seen := w.lost[n.Name]
		switch {
		case routes.Reaches(n.Name) && !view.Avoided[n.Name]:
			lost[n.Name] = time.Time{}
		case !seen:
			view.Gone[n.Name] = true
		default:
			if since.IsZero() {
				since = now
			}
			lost[n.Name] = since
			if end := since.Add(grace); !end.After(now) {
				view.Gone[n.Name] = true
			} else if next.IsZero() || end.Before(next) {
				next = end
			}
		}
	}
	w.lost = lost
	return view, next
}

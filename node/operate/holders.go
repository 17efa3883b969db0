package operate

import (
	"bytes"
	"maps"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/plan"
)

// A Fill is how far a node is with its part of a plan.
type Fill struct {
	Version int `json:"version"`
	// Ready has a bit for each of its titles, the lowest of the first byte first.
	Ready  []byte   `json:"ready,omitempty"`
	Faults []string `json:"faults,omitempty"`
}

// holders remembers which titles each node has, by their folders, so that a new
// version of the plan changes nothing for those that stay.
type holders struct {
	mu     sync.Mutex
	fills  map[string]Fill
	titles map[string]map[string]bool // Each is replaced, never changed.
}

// hearFill takes in a node's report, and has the routes follow.
func (a *Agent) hearFill(node string, fill Fill) {
	held, h := a.plans.Load(), &a.holders
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := h.fills[node]; fill.Version != held.State.Version() || last.Version == fill.Version && bytes.Equal(last.Ready, fill.Ready) {
		return
	}
	titles := map[string]bool{}
	for i, t := range held.Plan.Of(node) {
		if i/8 < len(fill.Ready) && fill.Ready[i/8]&(1<<(i%8)) != 0 {
			titles[t.Folder] = true
		}
	}
	if h.fills == nil {
		h.fills, h.titles = map[string]Fill{}, map[string]map[string]bool{}
	}
	h.fills[node], h.titles[node] = fill, titles
	signal(a.rehoused)
}

// holdings returns what says whether a node has all of a title, as of now.
func (a *Agent) holdings() func(node string, t *plan.Title) bool {
	a.holders.mu.Lock()
	defer a.holders.mu.Unlock()
	titles := maps.Clone(a.holders.titles)
	return func(node string, t *plan.Title) bool { return titles[node][t.Folder] }
}

// Placement returns the plan in force, and who has what of it.
func (a *Agent) Placement() (*plan.Plan, func(node string, t *plan.Title) bool) {
	return &a.plans.Load().Plan, a.holdings()
}

// keepRehousing passes changes of holders on to the routes, but not too often.
func (a *Agent) keepRehousing() {
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-a.rehoused:
		}
		began := time.Now()
		a.Changed()
		a.pause(max(50*time.Millisecond, 20*time.Since(began)))
	}
}

// Package gossip spreads, from neighbour to neighbour, which links work, which purges
// there are and who is revoked. So video finds its way, and a restarted node catches up,
// while the control plane is down or where there is none.
package gossip

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

// mostStates leaves room for nodes that have left the fleet, or are not yet in
// this node's file.
const mostStates = 4 * ccn.MaxNodes

// A Gossip is what one node has heard.
type Gossip struct {
	self   string
	purges *purge.Table
	keys   *identity.Credentials
	log    *slog.Logger

	mu      sync.Mutex
	states  map[string]ccn.LinkState // Replaced, never changed.
	changed chan struct{}
	asked   time.Time // When a neighbour was last asked for purges.
}

// New returns the gossip of a node that has heard nothing.
func New(self string, purges *purge.Table, keys *identity.Credentials, log *slog.Logger) *Gossip {
	return &Gossip{self: self, purges: purges, keys: keys, log: log, states: map[string]ccn.LinkState{}, changed: make(chan struct{})}
}

// States returns what each node last said, and a channel that is closed when that changes.
func (g *Gossip) States() (map[string]ccn.LinkState, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.states, g.changed
}

// Say sets this node's own state.
func (g *Gossip) Say(up []string, avoid bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if own, said := g.states[g.self]; !said || own.Avoid != avoid || !slices.Equal(own.Up, up) {
		g.put(ccn.LinkState{Node: g.self, Sequence: max(own.Sequence+1, uint64(time.Now().UnixMicro())), Up: up, Avoid: avoid})
	}
}

func (g *Gossip) hear(states []ccn.LinkState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var newer []ccn.LinkState
	for _, s := range states {
		switch held, known := g.states[s.Node]; {
		case s.Sequence <= held.Sequence || !known && len(g.states)+len(newer) >= mostStates:
		case s.Node == g.self: // From before a restart, by a clock that has gone back.
			held.Node, held.Sequence = g.self, s.Sequence+1
			newer = append(newer, held)
		default:
			newer = append(newer, s)
		}
	}
	if len(newer) > 0 {
		g.put(newer...)
	}
}

func (g *Gossip) put(states ...ccn.LinkState) {
	g.states = maps.Clone(g.states)
	for _, s := range states {
		g.states[s.Node] = s
	}
	close(g.changed)
	g.changed = make(chan struct{})
}

// mayAsk gives one neighbour at a time the turn to be asked for purges.
func (g *Gossip) mayAsk() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.asked) < askAgain {
		return false
	}
	g.asked = time.Now()
	return true
}

func (g *Gossip) answered() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.asked = time.Time{}
}

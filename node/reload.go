package node

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/version"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/node/edge/gate"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// A process is what the nodes that were started together share.
type process struct {
	Options
	first     *Layout // Of the file that they started with.
	nodes     Group
	reloading sync.Mutex // Also held while they start and stop.
	last      struct {
		began time.Time
		reloaded
	}

	accessLogs accesslog.Set
}

// reloaded is how the last reload went.
type reloaded struct {
	notes []string
	err   error
}

func (r *reloaded) remarks() []string {
	if r == nil {
		return nil
	} else if mismatch, ok := errors.AsType[*version.MismatchError](r.err); ok { // Other errors can quote the file, and anybody may ask.
		return []string{"it refused the last reload: " + mismatch.Error()}
	} else if stale, ok := errors.AsType[*identity.StaleError](r.err); ok {
		return []string{"it refused the last reload: " + stale.Error()}
	} else if r.err != nil {
		return []string{"it refused the last reload"}
	}
	return r.notes
}

// Reload reads the fleet file again, and the keys, certificates and other files
// that it names. Either all nodes of the process take all of it, or nothing changes.
func (g Group) Reload() (notes []string, err error) {
	p, asked := g[0].process, time.Now()
	p.reloading.Lock()
	defer p.reloading.Unlock()
	if p.last.began.After(asked) { // All nodes of the process are asked at once.
		return p.last.notes, p.last.err
	}
	p.last.began = time.Now()
	p.accessLogs.Reopen() // Also if the rest is refused.
	notes, err = p.reload()
	p.last.notes, p.last.err = notes, err
	for _, n := range p.nodes {
		n.reloaded.Store(&reloaded{notes, err})
	}
	if err != nil {
		p.Log.Error("the reload is refused, and nothing has changed", "error", err)
		return nil, err
	}
	p.Log.Info("reloaded")
	for _, note := range notes {
		p.Log.Warn(note)
	}
	return notes, nil
}

func (p *process) reload() ([]string, error) {
	f, err := p.Load()
	if err != nil {
		return nil, err
	}
	var names []string
	var running Group
	for _, n := range p.nodes {
		if !n.stopping.Load() {
			names, running = append(names, n.Name), append(running, n)
		}
	}
	if len(running) == 0 {
		return nil, errStopping
	}
	notes, err := f.Succeed(p.first.Fleet, names)
	if err != nil {
		return nil, err
	}
	l, err := NewLayout(f)
	if err != nil {
		return nil, err
	} else if l.Strategy.Settings.Eviction != p.first.Strategy.Settings.Eviction {
		notes = append(notes, "the new strategy's eviction needs a restart")
	}
	var changes []func()
	for _, n := range running {
		more, err := n.prepare(l)
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", n.Name, err)
		}
		changes = append(changes, more...)
	}
	for _, change := range changes {
		change()
	}
	return notes, nil
}

// prepare does all that can fail, and returns the changes, which cannot.
func (n *Node) prepare(l *Layout) (changes []func(), err error) {
	n.keys.Remember() // An old copy of the folder may have replaced the notes too.
	keys, err := readKeys(l, n.Name)
	if err == nil {
		err = keys.MayFollow(n.keys)
	}
	if err != nil {
		return nil, err
	}
	changes = append(changes, func() {
		n.keys.Replace(keys)
		n.layout.Store(l)
	})
	if n.origins != nil {
		use, err := n.origins.Prepare(l.Fleet)
		if err != nil {
			return nil, err
		}
		changes = append(changes, use)
	}
	if n.Fetches() { // Routes for a new service come before requests for it.
		changes = append(changes, func() { n.faces.SetNeighbours(l.neighbours(n.Name)) }, n.refresh, n.store.Reconsider)
	}
	if players := n.players.Load(); players != nil {
		config, certificates, err := n.playerSide(l, players.Edge().Config)
		if err != nil {
			return nil, err
		}
		changes = append(changes, func() {
			n.useTracker(config.Tracker)
			n.showSigningKeys(config.Gates)
			players.Replace(players.Edge().With(config), certificates)
		})
	}
	return changes, nil
}

// playerSide completes an edge's configuration with what follows from the fleet file.
func (n *Node) playerSide(l *Layout, config edge.Config) (_ edge.Config, certificates *edge.Certificates, err error) {
	config.Fleet, config.Node, config.Views = l.Fleet, l.Node(n.Name), n.agent.NoteView
	if config.Gates, err = gate.Load(l.Fleet, config.Node); err != nil {
		return config, nil, err
	} else if n.players.Load() == nil { // It is starting. A reload may yet be refused.
		n.showSigningKeys(config.Gates)
	}
	if certificates, err = edge.LoadCertificates(l.Fleet, config.Node); err == nil && n.Is(fleet.Tracker) {
		config.Tracker, err = tracker.New(l.Fleet, config.Node, l.Topology)
	}
	return config, certificates, err
}

func (n *Node) showSigningKeys(gates map[string]*gate.Gate) {
	n.agent.ShowSigningKeys(gate.Marks(gates, n.keys.FleetKey()))
}

func (n *Node) useTracker(t *tracker.Tracker) {
	n.routing.Lock()
	defer n.routing.Unlock()
	n.tracker.Store(t)
	n.steer()
}

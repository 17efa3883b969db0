package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

var (
	errStopping = errors.New("the node is shutting down")
	errNoPoP    = errors.New("no link that leads to a PoP is up")
)

// Options are what the fleet file does not say.
type Options struct {
	Log       *slog.Logger
	Profiling bool // Serve /debug/pprof on the admin address.
}

// A Group is the nodes that one process runs.
type Group []*Node

// Start runs the named nodes of a fleet.
func Start(f *fleet.Fleet, names []string, options Options) (_ Group, err error) {
	var g Group
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	topology := Topology(f)
	for _, name := range names {
		n := &Node{Node: f.Node(name), Metrics: prometheus.NewRegistry(), fleet: f, topology: topology, entries: entries(f), log: options.Log.With("node", name)}
		if n.sockets, err = listen(n.Node); err != nil {
			return nil, err
		}
		g = append(g, n)
	}
	for _, n := range g {
		if err = n.start(options); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// AwaitLinks returns once every face of every node is up.
func (g Group) AwaitLinks(ctx context.Context) error {
	for _, n := range g {
		for n.faces != nil && len(n.faces.Cut()) > 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(2 * time.Millisecond):
			}
		}
		if n.faces != nil {
			n.reroute()
		}
	}
	return nil
}

// Shutdown stops the nodes, once their responses and transfers have finished or
// ctx has ended.
func (g Group) Shutdown(ctx context.Context) {
	g.each(func(n *Node) { n.finishResponses(ctx) })
	g.each(func(n *Node) { n.finishTransfers(ctx) })
	g.each((*Node).close)
}

// Close stops the nodes at once.
func (g Group) Close() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	g.Shutdown(ctx)
}

func (g Group) each(do func(*Node)) {
	var all sync.WaitGroup
	for _, n := range g {
		all.Go(func() { do(n) })
	}
	all.Wait()
}

package node

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

var (
	errStopping = errors.New("the node is shutting down")
	errDrained  = errors.New("the node is drained")
	errNoPoP    = errors.New("no way leads to a PoP")
)

// Options are what the fleet file does not say.
type Options struct {
	Log       *slog.Logger
	Load      func() (*fleet.Fleet, error) // Reads the fleet file again.
	Analytics func(*operate.Agent) operate.Analytics
	Demo      *Demo
	Profiling bool // Serve /debug/pprof on the admin address.
}

// A Demo adds to the console a page that plays, and the call that stops and starts nodes.
type Demo struct {
	Player func() string
	Call   http.HandlerFunc
}

// A Group is the nodes that one process runs.
type Group []*Node

// Start runs the named nodes of a fleet.
func Start(f *fleet.Fleet, names []string, options Options) (_ Group, err error) {
	p := &process{Options: options}
	if p.first, err = NewLayout(f); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.nodes.Close()
		}
	}()
	p.reloading.Lock()
	defer p.reloading.Unlock()
	for _, name := range names {
		n := &Node{Node: f.Node(name), Metrics: prometheus.NewRegistry(), process: p, log: options.Log.With("node", name)}
		if n.sockets, err = listen(n.Node); err != nil {
			return nil, err
		}
		p.nodes = append(p.nodes, n)
	}
	// Each step is for all, as nodes wait for each other, and read the addresses that others have bound.
	for _, step := range []func(*Node) error{(*Node).load, (*Node).join, (*Node).serve} {
		for _, n := range p.nodes {
			if err = step(n); err != nil {
				return nil, err
			}
		}
	}
	return slices.Clone(p.nodes), nil
}

// AwaitLinks returns once every node knows every link to work, and has its control plane.
func (g Group) AwaitLinks(ctx context.Context) error {
	for _, n := range g {
		for !n.linked() || !n.purges.CaughtUp() || len(n.Fleet().Control) > 0 && n.agent.ControlErr() != nil {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(2 * time.Millisecond):
			}
		}
	}
	return nil
}

// Shutdown stops the nodes, once their responses and transfers have finished or
// ctx has ended.
func (g Group) Shutdown(ctx context.Context) {
	for _, n := range g {
		n.leave()
	}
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

// Package node puts the parts of a node together, and runs them.
package node

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/admin"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/node/face"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/pop"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// A Node is one running node.
type Node struct {
	*fleet.Node
	Metrics *prometheus.Registry

	fleet    *fleet.Fleet
	topology fib.Topology
	log      *slog.Logger
	sockets  *sockets
	stopping atomic.Bool

	routing sync.Mutex
	dead    map[string]bool
	rules   atomic.Pointer[forward.Rules]

	// A node has only the parts that its roles need.
	pool    *chunk.Pool
	store   *contentstore.Store
	faces   *face.Set
	origins *pop.PoP
	players *edge.Server
	admin   *http.Server
}

func (n *Node) start(options Options) error {
	if n.Fetches() {
		if err := n.startDataPlane(); err != nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	n.registerMetrics()
	if n.sockets.admin != nil {
		n.admin = admin.Serve(n.sockets.admin, admin.Config{Metrics: n.Metrics, Ready: n.Ready, Profiling: options.Profiling, Log: n.log})
	}
	attributes := []any{"roles", n.Roles}
	for i, address := range []fleet.Address{n.HTTP, n.Peer, n.Admin} {
		if address != "" {
			attributes = append(attributes, [...]string{"http", "peer", "admin"}[i], address)
		}
	}
	n.log.Info("started", attributes...)
	return nil
}

func (n *Node) startDataPlane() (err error) {
	budget := budgetOf(n.Node)
	n.pool = chunk.NewPool(budget.buffers)
	if n.faces, err = n.newFaces(); err != nil {
		return err
	}
	n.reroute()
	if n.store, err = n.openStore(budget); err != nil {
		return err
	}
	forwarder := forward.New(forward.Config{Rules: n.rules.Load, Store: n.store, Pool: n.pool, Face: n.faces.Face, Metrics: n.Metrics})
	if n.Is(fleet.PoP) {
		n.origins = pop.New(pop.Config{Services: n.fleet.Services, Pool: n.pool, Offer: forwarder.Offer, Metrics: n.Metrics})
		forwarder.Origins = n.origins
	}
	if err := n.faces.Start(forwarder); err != nil || n.sockets.players == nil {
		return err
	}
	config := edge.Config{Fleet: n.fleet, Node: n.Node, Store: n.store, Forwarder: forwarder, Pool: n.pool, Log: n.log, Metrics: n.Metrics}
	if n.Is(fleet.Tracker) {
		config.Tracker = tracker.New(n.fleet, n.Node, n.topology.Paths(n.Name, func(fib.Link) bool { return true }))
	}
	n.players, err = edge.Serve(edge.New(config), n.sockets.players)
	return err
}

func (n *Node) newFaces() (_ *face.Set, err error) {
	config := face.Config{
		Self: n.Name, Neighbours: neighbours(n.fleet, n.Node), UDP: n.sockets.peerUDP,
		Pool: n.pool, Changed: n.reroute, Log: n.log, Metrics: n.Metrics,
	}
	if n.sockets.peerTCP != nil {
		config.TCP = n.sockets.peerTCP
	}
	if len(config.Neighbours) > 0 {
		if config.Credentials, err = identity.Load(n.fleet.StateDir(), n.Name); err != nil {
			return nil, err
		}
	}
	return face.NewSet(config), nil
}

// Ready returns why the node cannot serve, or nil.
func (n *Node) Ready() error {
	switch {
	case n.stopping.Load():
		return errStopping
	case n.Fetches() && !n.rules.Load().FIB.ReachesPoP():
		return errNoPoP
	}
	return nil
}

// finishResponses takes no new players, and waits for the present ones.
func (n *Node) finishResponses(ctx context.Context) {
	n.stopping.Store(true)
	if n.players != nil {
		n.players.Shutdown(ctx)
	}
}

func (n *Node) finishTransfers(ctx context.Context) {
	if n.faces != nil {
		n.faces.Refuse()
		n.faces.AwaitQuiet(ctx)
	}
}

// close breaks off what is left, so that all who wait for a chunk return.
func (n *Node) close() {
	if n.faces != nil {
		n.faces.Close()
	}
	if n.origins != nil {
		n.origins.Close()
	}
	if n.faces != nil {
		n.faces.Wait()
	}
	if n.players != nil {
		n.players.Wait()
	}
	if n.admin != nil {
		_ = n.admin.Close()
	}
	if n.store != nil {
		if err := n.store.Close(); err != nil {
			n.log.Error("closing the store", "error", err)
		}
	}
	n.sockets.close()
}

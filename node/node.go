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
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/accesslog"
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
	entries  []fib.Entry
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
	access  *accesslog.Log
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
	for i, address := range []fleet.Address{n.HTTP, n.HTTPS, n.Peer, n.Admin} {
		if address != "" {
			attributes = append(attributes, [...]string{"http", "https", "peer", "admin"}[i], address)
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
	access, err := n.openAccessLog()
	if err != nil {
		return err
	}
	forwarder := forward.New(forward.Config{Rules: n.rules.Load, Store: n.store, Pool: n.pool, Face: n.faces.Face, Access: access, Metrics: n.Metrics})
	if n.Is(fleet.PoP) {
		if n.origins, err = pop.New(pop.Config{Fleet: n.fleet, Node: n.Name, Pool: n.pool, Offer: forwarder.Offer, Metrics: n.Metrics, Log: n.log}); err != nil {
			return err
		}
		forwarder.Origins = n.origins
	}
	if err := n.faces.Start(forwarder); err != nil || !n.Is(fleet.Edge, fleet.Tracker) {
		return err
	}
	return n.servePlayers(edge.Config{
		Fleet: n.fleet, Node: n.Node, Store: n.store, Forwarder: forwarder, Pool: n.pool, Log: n.log, Access: access, Metrics: n.Metrics,
	})
}

func (n *Node) openAccessLog() (_ *slog.Logger, err error) {
	path := n.AccessLog
	if path == "" {
		return nil, nil
	} else if path != accesslog.Stdout {
		path = n.fleet.Resolve(path)
	}
	if n.access, err = accesslog.Open(path); err != nil {
		return nil, err
	}
	promauto.With(n.Metrics).NewCounterFunc(
		prometheus.CounterOpts{Name: "vipeer_access_log_dropped_total", Help: "Lines that the access log's file did not take in time."},
		func() float64 { return float64(n.access.Dropped()) })
	return n.access.With("node", n.Name), nil
}

func (n *Node) servePlayers(config edge.Config) error {
	certificates, err := edge.LoadCertificates(n.fleet, n.Node)
	if err != nil {
		return err
	}
	if n.Is(fleet.Tracker) {
		if config.Tracker, err = tracker.New(n.fleet, n.Node, n.topology); err != nil {
			return err
		}
	}
	n.players, err = edge.Serve(edge.New(config), n.sockets.players, certificates)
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
	if len(config.Neighbours) == 0 {
		config.TCP, config.UDP = nil, nil
	} else {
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
	if n.access != nil {
		n.access.Close()
	}
	n.sockets.close()
}

// Package node puts the parts of a node together, and runs them.
package node

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/admin"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/console"
	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/internal/version"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/node/face"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/node/gossip"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/pop"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// A Node is one running node.
type Node struct {
	*fleet.Node
	Metrics *prometheus.Registry

	process  *process
	layout   atomic.Pointer[Layout]
	keys     *identity.Credentials
	log      *slog.Logger
	sockets  *sockets
	stopping atomic.Bool
	reloaded atomic.Pointer[reloaded]
	purges   *purge.Table
	agent    *operate.Agent

	routing     sync.Mutex
	watch       gossip.Watch
	view        fib.View
	entries     *fib.Entries
	routes      forward.Routes
	outdated    chan struct{}
	stopRouting func()

	// A node has only the parts that its roles need.
	pool      *chunk.Pool
	store     *contentstore.Store
	gossip    *gossip.Gossip
	faces     *face.Set
	forwarder *forward.Forwarder
	origins   *pop.PoP
	players   atomic.Pointer[edge.Server]
	tracker   atomic.Pointer[tracker.Tracker]
	access    *accesslog.Log
	admin     *http.Server
	server    *control.Server
}

// Fleet returns the file as it was last read. The node's own fields are as they were at its start.
func (n *Node) Fleet() *fleet.Fleet { return n.layout.Load().Fleet }

// load opens what the node has on disk, and its NATS server.
func (n *Node) load() (err error) {
	n.layout.Store(n.process.first)
	if n.keys, err = loadKeys(n.layout.Load(), n.Name); err != nil {
		return err
	}
	n.purges = purge.NewTable()
	if len(n.Fleet().Control) == 0 {
		n.purges.SetCaughtUp()
	}
	n.agent = operate.New(operate.Config{
		Self: n.Name, Fleet: n.Fleet, Purges: n.purges, Dir: n.folder(), Tracker: n.tracker.Load, Changed: n.refresh, Analytics: n.process.Analytics, Keys: n.keys, Metrics: n.Metrics, Log: n.log,
		Reload: Group{n}.Reload, Measure: func() operate.Reading { return n.measure(len(n.process.nodes) == 1) },
	})
	if n.Fetches() {
		if err := n.loadDataPlane(); err != nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	return n.embedControl()
}

func (n *Node) loadDataPlane() (err error) {
	budget := budgetOf(n.Node)
	n.pool, n.gossip, n.outdated = chunk.NewPool(budget.buffers), gossip.New(n.Name, n.purges, n.keys, n.log), make(chan struct{}, 1)
	faces := face.Config{
		Self: n.Name, Credentials: n.keys, UDP: n.sockets.peerUDP, Pool: n.pool, Changed: n.announce, Talk: n.gossip.Talk, Log: n.log, Metrics: n.Metrics,
	}
	if n.sockets.peerTCP != nil {
		faces.TCP = n.sockets.peerTCP
	}
	n.faces = face.NewSet(faces)
	n.place()
	if n.store, err = n.openStore(budget); err != nil {
		return err
	}
	n.agent.PurgeLog, err = n.openPurgeLog()
	return err
}

// join connects the node to the others.
func (n *Node) join() error {
	if n.Fetches() {
		if err := n.joinDataPlane(); err != nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	return n.agent.Start(n.connect)
}

func (n *Node) joinDataPlane() error {
	access, err := n.openAccessLog()
	if err != nil {
		return err
	}
	n.forwarder = forward.New(forward.Config{
		Routes: &n.routes, Purges: n.purges, Store: n.store, Pool: n.pool, Face: n.faces.Face, Access: access, Metrics: n.Metrics,
	})
	if n.agent.Forwarder = n.forwarder; n.Is(fleet.PoP) {
		n.origins, err = pop.New(pop.Config{
			Fleet: n.Fleet(), Node: n.Name, Pool: n.pool, Purges: n.purges, Offer: n.forwarder.Offer, Metrics: n.Metrics, Log: n.log,
		})
		if err != nil {
			return err
		}
		n.forwarder.Origins = n.origins
	}
	if err := n.faces.Start(n.forwarder); err != nil {
		return err
	}
	n.faces.SetNeighbours(n.layout.Load().neighbours(n.Name))
	ctx, cancel := context.WithCancel(context.Background())
	var routing sync.WaitGroup
	routing.Go(func() { n.keepRouting(ctx) })
	n.stopRouting = func() {
		cancel()
		routing.Wait()
	}
	return nil
}

// serve lets players and operators in.
func (n *Node) serve() error {
	if n.Is(fleet.Edge, fleet.Tracker) {
		if err := n.servePlayers(); err != nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	n.registerMetrics()
	if n.sockets.admin != nil {
		player, calls := "", map[string]http.HandlerFunc{}
		if demo := n.process.Demo; demo != nil {
			player, calls["demo"] = demo.Player(), demo.Call
		}
		n.admin = admin.Serve(n.sockets.admin, admin.Config{
			Console: console.Handler(player), Names: n.HostNames(),
			Metrics: n.Metrics, Ready: n.Ready, API: n.agent.API(n.keys.Admits, calls), TLS: n.keys.Serving(), Profiling: n.process.Profiling, Log: n.log,
		})
		n.leaveAddress()
	}
	for _, remark := range n.expiryRemarks() {
		n.log.Warn(remark)
	}
	attributes := []any{"version", version.Number(), "config", n.Fleet().Sum(), "roles", n.Roles}
	for i, address := range []fleet.Address{n.HTTP, n.HTTPS, n.Peer, n.Admin} {
		if address != "" {
			attributes = append(attributes, [...]string{"http", "https", "peer", "admin"}[i], address)
		}
	}
	n.log.Info("started", attributes...)
	return nil
}

func (n *Node) servePlayers() error {
	config, certificates, err := n.playerSide(n.layout.Load(), edge.Config{
		Store: n.store, Forwarder: n.forwarder, Pool: n.pool, Log: n.log, Access: n.forwarder.Access, Metrics: n.Metrics,
	})
	if err != nil {
		return err
	}
	if n.HasDisk() && !n.forwarder.AwaitCaughtUp() {
		n.log.Warn("neither the control plane nor a neighbour has said what was purged; until one does, what the store holds is a miss")
	}
	n.useTracker(config.Tracker)
	n.sockets.players.ResetKey = n.keys.Secret("players' quic stateless reset")
	players, err := edge.Serve(edge.New(config), n.sockets.players, certificates)
	n.players.Store(players)
	return err
}

// Ready returns why the node should not be sent requests, or nil.
func (n *Node) Ready() error {
	switch {
	case n.stopping.Load():
		return errStopping
	case n.keys.Err() != nil:
		return n.keys.Err()
	case slices.Contains(n.agent.DrainedNodes(), n.Name):
		return errDrained
	case n.Fetches() && !n.routes.Load().FIB.ReachesPoP():
		return errNoPoP
	}
	return nil
}

// leave has the other nodes route around this one.
func (n *Node) leave() {
	n.process.reloading.Lock()
	defer n.process.reloading.Unlock()
	if n.stopping.Store(true); n.faces != nil {
		n.announce()
	}
}

// finishResponses takes no new players, and waits for the present ones.
func (n *Node) finishResponses(ctx context.Context) {
	if players := n.players.Load(); players != nil {
		players.Shutdown(ctx)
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
	if players := n.players.Load(); players != nil {
		players.Wait()
	}
	if n.admin != nil {
		_ = n.admin.Close()
	}
	if n.agent != nil {
		n.agent.Close()
	}
	if n.stopRouting != nil {
		n.stopRouting()
	}
	if n.server != nil {
		n.server.Close()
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

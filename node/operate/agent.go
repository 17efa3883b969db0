// Package operate is a node's part in the control plane, and the operations that
// any node carries out for the whole fleet: status, purge, drain, prefetch,
// explain and reload, with their HTTP API and its client.
package operate

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/node/history"
	"github.com/vipeer-cdn/vipeer/tracker"
)

const (
	// orderTime is how long recording and announcing an order may take. It lets a
	// cluster elect a leader.
	orderTime = 30 * time.Second
	// answerTime is how long a node that seems to be there is waited for.
	answerTime = 3 * time.Second
)

// Config is what an Agent needs of its node.
type Config struct {
	Self   string
	Fleet  func() *fleet.Fleet
	Purges *purge.Table
	// PurgeLog is nil where nothing outlives the process. Dir is the node's own folder.
	PurgeLog *purge.Log
	Dir      string

	Forwarder *forward.Forwarder      // Nil on a node that carries no video.
	Access    *accesslog.Log          // Nil on a node that keeps none.
	Tracker   func() *tracker.Tracker // It returns nil without that role.
	Measure   func() Reading
	Reload    func() (notes []string, err error)
	// Changed is called when the drained nodes have, or the plan, or who holds what of it.
	Changed   func()
	Analytics func(*Agent) Analytics
	Keys      *identity.Credentials
	Metrics   prometheus.Gatherer
	Log       *slog.Logger
}

// An Agent is one node in the control plane.
type Agent struct {
	Config
	bus         control.Bus
	ready       chan struct{} // Closed once there is a bus.
	started     time.Time
	behind      chan struct{} // Says that there may be records to catch up on.
	drains      atomic.Pointer[drains]
	signingKeys atomic.Pointer[map[string]string]

	shared    *control.Client // The bus, unless the node is alone.
	analytics Analytics
	plans     atomic.Pointer[inForce]
	fill      atomic.Pointer[Fill]
	filled    atomic.Int64
	leaseEnds atomic.Int64 // In Unix nanoseconds.
	holders   holders
	views     *views
	history   history.History
	titles    history.Titles
	// These say that there is another plan, and that its holders have changed.
	replanned, rehoused chan struct{}
	adopting, making    sync.Mutex

	catching  sync.Mutex
	saving    sync.Mutex // Of the drains.
	numbering sync.Mutex // Of purges, where there is no control plane.

	mu        sync.Mutex
	gauge     gauge
	reports   map[string]heard
	unread    map[string]string // Why, for each thing of another format.
	connected time.Time

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// New returns an Agent, which does nothing until Start.
func New(config Config) *Agent {
	a := &Agent{Config: config, ready: make(chan struct{}), started: time.Now(), behind: make(chan struct{}, 1), reports: map[string]heard{}, unread: map[string]string{}}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.replanned, a.rehoused, a.views = make(chan struct{}, 1), make(chan struct{}, 1), &views{seed: maphash.MakeSeed()}
	a.fill.Store(&Fill{})
	a.ShowSigningKeys(nil)
	a.loadDrains()
	a.loadPlan()
	a.analytics = config.Analytics(a)
	return a
}

// Start takes part in the control plane that connect leads to.
func (a *Agent) Start(connect func(control.Listener) (control.Bus, error)) (err error) {
	defer close(a.ready)
	if a.bus, err = connect(a); err != nil {
		return err
	}
	a.workers.Go(a.keepReporting)
	a.workers.Go(a.keepUp)
	a.workers.Go(a.keepHistory)
	a.workers.Go(a.keepPurges)
	if a.shared, _ = a.bus.(*control.Client); a.shared != nil && a.Forwarder != nil {
		a.workers.Go(a.keepReportingViews)
		a.workers.Go(a.keepRehousing)
		a.workers.Go(a.keepFilling)
	}
	if a.shared != nil {
		a.workers.Go(a.keepRevocations)
		a.workers.Go(func() { a.analytics.Run(a.ctx, a.shared) })
	}
	if a.shared != nil && a.Fleet().Node(a.Self).Is(fleet.Planner) {
		a.workers.Go(a.keepLeading)
		a.workers.Go(a.keepToSchedule)
	}
	return nil
}

// Alone reports whether the node has started without a control plane.
func (a *Agent) Alone() bool {
	<-a.ready
	return a.shared == nil
}

// pause reports whether the node still runs after a while.
func (a *Agent) pause(d time.Duration) bool {
	select {
	case <-a.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close leaves the control plane.
func (a *Agent) Close() {
	a.cancel()
	a.workers.Wait()
	if a.bus != nil {
		a.bus.Report(encode(signature{Node: a.Self, Versions: OwnVersions()}), true) // Without a start, it says goodbye.
		a.bus.Close()
	}
	_ = a.savePurges()
}

// ControlErr returns why the control plane cannot be used, or nil.
func (a *Agent) ControlErr() error {
	if f := a.Fleet(); len(f.Control) == 0 && len(f.Nodes) > 1 {
		return errNoControl
	}
	return a.bus.Err()
}

var errNoControl = errors.New(`the fleet has no control plane; add "control: HOST:4222" to its file, and give the node on that host the role planner`)

// Connected implements control.Listener.
func (a *Agent) Connected() {
	a.mu.Lock()
	a.connected = time.Now()
	a.mu.Unlock()
	a.mayBeBehind()
}

func (a *Agent) mayBeBehind() { signal(a.behind) }

// keepUp reads the logs whenever the node may have missed something.
func (a *Agent) keepUp() {
	const retry = 250 * time.Millisecond
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-a.behind:
		}
		if a.bus.Err() != nil {
			continue // Connecting says so again.
		}
		if err := a.catchUpOnAll(); err != nil && a.ctx.Err() == nil && !errors.Is(err, control.ErrNoBlob) {
			a.Log.Debug("catching up with the control plane", "error", err)
			a.mayBeBehind()
		}
		a.pause(retry)
	}
}

func (a *Agent) catchUpOnAll() error {
	if err := a.catchUp(a.ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(a.ctx, time.Minute)
	defer cancel()
	return a.catchUpOnPlans(ctx)
}

// catchUp is for what must be known before a request is served.
func (a *Agent) catchUp(ctx context.Context) error {
	a.catching.Lock()
	defer a.catching.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := a.catchUpOnDrains(ctx); err != nil {
		return err
	}
	return a.catchUpOnPurges(ctx)
}

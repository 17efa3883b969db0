// Package operate is a node's part in the control plane, and the operations that
// any node carries out for the whole fleet: status, purge, drain, prefetch,
// explain and reload, with their HTTP API and its client.
package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/internal/version"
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
	bus     control.Bus
	ready   chan struct{} // Closed once there is a bus.
	started time.Time
	behind  chan struct{} // Says that there may be records to catch up on.
	drains  atomic.Pointer[drains]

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
		a.bus.Report(encode(signature{Node: a.Self, Versions: OwnVersions()})) // Without a start, it says goodbye.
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

// A question has its format, and one other field.
type question struct {
	Format  int             `json:"format"`
	Report  bool            `json:"report,omitempty"`
	Reload  bool            `json:"reload,omitempty"`
	Purge   []byte          `json:"purge,omitempty"`
	Drains  *drains         `json:"drains,omitempty"`
	Fetch   *fetchQuestion  `json:"fetch,omitempty"`
	Explain *explainRequest `json:"explain,omitempty"`
	Plans   *plan.State     `json:"plans,omitempty"`
	Make    *MakeRequest    `json:"make,omitempty"`
	Read    *ReadRequest    `json:"read,omitempty"`

	Logs        *accesslog.Query `json:"logs,omitempty"`
	Revoke      []byte           `json:"revoke,omitempty"`
	Revocations bool             `json:"revocations,omitempty"`
	Traffic     *trafficQuestion `json:"traffic,omitempty"`
}

type answer struct {
	Format  int          `json:"format"`
	Node    string       `json:"node"`
	Error   string       `json:"error,omitempty"`
	Refused bool         `json:"refused,omitempty"` // Asking again would not help.
	Notes   []string     `json:"notes,omitempty"`
	Report  *Report      `json:"report,omitempty"`
	Fetched *fetchAnswer `json:"fetched,omitempty"`
	Knows   *knowledge   `json:"knows,omitempty"`
	Preview *Preview     `json:"preview,omitempty"`
	Title   *plan.Title  `json:"title,omitempty"`

	Found       *accesslog.Found `json:"found,omitempty"`
	Revocations []byte           `json:"revocations,omitempty"`
	Traffic     *trafficAnswer   `json:"traffic,omitempty"`
}

// Answer implements control.Listener.
func (a *Agent) Answer(ctx context.Context, text []byte) []byte {
	<-a.ready
	r := answer{Format: messageFormat, Node: a.Self}
	q, err := readQuestion(text)
	switch {
	case err != nil:
	case q.Report:
		r.Report = new(a.Report())
	case q.Reload:
		r.Notes, err = a.Reload()
	case q.Purge != nil:
		err = a.applyPurge(ctx, q.Purge)
	case q.Drains != nil:
		err = a.adopt(q.Drains)
	case q.Fetch != nil:
		r.Fetched, err = a.fetch(ctx, *q.Fetch)
	case q.Explain != nil:
		r.Knows = a.knowledge(*q.Explain)
	case q.Plans != nil:
		err = a.adoptPlans(ctx, q.Plans)
	case q.Make != nil:
		r.Preview, err = a.make(ctx, *q.Make)
	case q.Logs != nil:
		r.Found, r.Notes, err = a.searchLog(ctx, *q.Logs)
	case q.Traffic != nil:
		r.Traffic = a.traffic(*q.Traffic)
	case q.Read != nil:
		r.Title, err = a.readContents(ctx, *q.Read)
	case q.Revoke != nil:
		err = a.Keys.Adopt(q.Revoke)
	case q.Revocations:
		r.Revocations, _ = a.Keys.Revocations()
	default:
		err = fmt.Errorf("vipeer %s does not know that question; upgrade node %s", version.Number(), a.Self)
	}
	if err != nil {
		_, r.Refused = errors.AsType[badRequest](err)
		r.Error = err.Error()
	}
	return encode(r)
}

func encode(message any) []byte {
	text, _ := json.Marshal(message) // Our messages hold nothing that it refuses.
	return text
}

func (a *Agent) ask(ctx context.Context, node string, q question, patience time.Duration) (r answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	text, err := a.bus.Ask(ctx, node, q.encode())
	if err == nil {
		r, err = readAnswer(text)
	}
	if err == nil && r.Error != "" {
		err = errors.New(r.Error)
	}
	return r, err
}

// askAll returns the answers by node. It waits only for those that seem to be there.
func (a *Agent) askAll(ctx context.Context, q question, patience time.Duration) (map[string]answer, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var mu sync.Mutex
	answers, awaited := map[string]answer{}, a.present()
	await := func(change func()) (enough bool) {
		mu.Lock()
		defer mu.Unlock()
		change()
		return len(awaited) == 0
	}
	go func() { // A node that has only just died is waited for until that shows.
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
			present := a.present()
			if await(func() { maps.DeleteFunc(awaited, func(name string, _ bool) bool { return !present[name] }) }) {
				return
			}
		}
	}()
	err := a.bus.AskAll(ctx, q.encode(), func(text []byte) bool {
		r, err := readAnswer(text)
		if err != nil {
			return false
		}
		answers[r.Node] = r
		return await(func() { delete(awaited, r.Node) })
	})
	return answers, err
}

// An Outcome is what one node made of an order.
type Outcome struct {
	Node string `json:"node"`
	// State is "done", "failed", or "pending" for a node that did not answer.
	State string   `json:"state"`
	Error string   `json:"error,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// The states of an Outcome.
const (
	Done    = "done"
	Failed  = "failed"
	Pending = "pending"
)

func (a *Agent) outcomes(answers map[string]answer) (all []Outcome) {
	for _, name := range a.Fleet().Names() {
		r, answered := answers[name]
		o := Outcome{Node: name, State: Done, Error: r.Error, Notes: r.Notes}
		if !answered {
			o.State = Pending
		} else if r.Error != "" {
			o.State = Failed
		}
		all = append(all, o)
	}
	return all
}

// ReloadAll has every node read its fleet file again.
func (a *Agent) ReloadAll(ctx context.Context) ([]Outcome, error) {
	if err := a.ControlErr(); err != nil {
		return nil, errors.Join(err, errors.New("a node also reloads at SIGHUP"))
	}
	before := a.Fleet()
	answers, err := a.askAll(ctx, question{Reload: true}, 15*time.Second)
	for _, name := range a.Fleet().Names() { // Those who join were not waited for.
		if _, answered := answers[name]; !answered && before.Node(name) == nil {
			if r, _ := a.ask(ctx, name, question{Reload: true}, answerTime); r.Node != "" {
				answers[name] = r
			}
		}
	}
	return a.outcomes(answers), err
}

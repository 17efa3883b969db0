// Package forward answers Interests from the store, collapses them, or sends them on.
//
// Rules decides; a Forwarder carries the decisions out.
package forward

import (
	"fmt"
	"hash/maphash"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/replication"
)

// MaxPasses limits the passes that go through a node at once.
const MaxPasses = 4096

// Config is what a Forwarder needs.
type Config struct {
	Routes *Routes
	Purges *purge.Table
	Store  *contentstore.Store
	Pool   *chunk.Pool
	// Face returns the face to a neighbour, or nil. Origins is nil but at a PoP.
	// The chunks that either supplies are Buffers, or Empty.
	Face    func(neighbour string) chunk.Supplier
	Origins chunk.Supplier
	Metrics prometheus.Registerer
	Access  *slog.Logger // For neighbours' Interests, unless nil.
}

// A Forwarder is the forwarding plane of one node.
type Forwarder struct {
	Config
	started    time.Time
	pit        pit
	gate       *gate
	passes     atomic.Int64
	refreshing sync.Map // By name.
	lingering  atomic.Int64
	interests  *prometheus.CounterVec
	returns    *prometheus.CounterVec
}

// New returns a Forwarder.
func New(config Config) *Forwarder {
	f := &Forwarder{Config: config, started: time.Now(), gate: newGate(config.Pool)}
	f.pit.seed = maphash.MakeSeed()
	metrics := promauto.With(config.Metrics)
	f.interests = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "vipeer_interests_total", Help: "Interests from faces and from this node's misses, by how they were answered.",
	}, []string{"outcome"})
	for _, outcome := range []string{"hit", "collapsed", "forwarded", "passed", "returned"} {
		f.interests.WithLabelValues(outcome)
	}
	f.returns = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "vipeer_interest_returns_total", Help: "Interests that got no Data, by reason.",
	}, []string{"reason"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "vipeer_pending_interests", Help: "Entries in the pending-Interest table.",
	}, func() float64 { return float64(f.pit.count.Load()) })
	return f
}

// A Result is an Answer and how it came about. The receiver must Close it.
type Result struct {
	chunk.Answer
	Hit       bool // The store had it, fresh unless it is Stale.
	Confirmed bool // The store had it, and the origin says that it is still current.
	Collapsed bool // Another Interest fetched it.
	Stored    bool // A copy is being kept here.
}

// Express implements chunk.Supplier.
func (f *Forwarder) Express(in *ccn.Interest) (chunk.Answer, error) {
	result, err := f.Resolve(in)
	if f.Access != nil && in.Leg != ccn.LegNone {
		attributes := []any{"id", fmt.Sprintf("%016x", in.RequestID), "name", in.Name.Path(), "chunk", in.Chunk, "leg", in.Leg.String()}
		if err != nil {
			attributes = append(attributes, "error", err.Error())
		}
		f.Access.Info("interest", append(attributes, "hops", result.Trail)...)
	}
	return result.Answer, err
}

// Resolve answers an Interest, which it does not change.
func (f *Forwarder) Resolve(in *ccn.Interest) (result Result, err error) {
	began := time.Now()
	q := &question{Forwarder: f, in: in, out: *in, deadline: began.Add(in.Lifetime)}
	q.follow()
	if in.IsPass() {
		result.Answer, err = q.pass()
	} else if err = q.heedPurges(); err == nil {
		result, err = q.resolve()
	}
	outcome := "forwarded"
	switch {
	case err != nil:
		outcome = "returned"
		err = q.returned(err)
	case in.IsPass():
		outcome = "passed"
	case result.Hit:
		outcome = "hit"
	case result.Collapsed:
		outcome = "collapsed"
	}
	f.interests.WithLabelValues(outcome).Inc()
	result.Trail = append(slices.Clip(result.Trail), ccn.Hop{Node: q.rules.FIB.Self().Name, Outcome: outcome, Took: time.Since(began)})
	return result, err
}

func (q *question) returned(err error) error {
	r := *ccn.AsReturn(err, ccn.Broken)
	if r.At == "" {
		r.At = q.rules.FIB.Self().Name
	}
	q.returns.WithLabelValues(r.Reason.String()).Inc()
	return &r
}

// Offer keeps a chunk that nobody has asked for, if there is free room and the
// strategy is sure to want it here.
func (f *Forwarder) Offer(name ccn.Name, head *ccn.Head, number int64, bytes *chunk.Buffer) bool {
	a := arrival{f, name, head, number, bytes}
	rules := f.Routes.Load()
	s, mark := rules.Subject(name), rules.Strategy.Answer(ccn.Field{}, replication.Source{Origin: true})
	return a.HasRoom() && rules.Strategy.Chance(s.Place, ccn.Field{}, mark, true) >= 1 && a.Cache()
}

// send hands the Interest to the next hop of a route, or to the origins.
func (q *question) send(route fib.Route) (chunk.Answer, error) {
	out := q.out
	// A shorter lifetime lets the hop that is stuck be the one that says so.
	out.Leg, out.Detour, out.Lifetime = route.Leg, route.Detour, time.Until(q.deadline)*31/32
	if out.Lifetime <= 0 {
		return chunk.Answer{}, &ccn.Return{Reason: ccn.Expired}
	}
	next, where := q.Origins, "this node is no PoP"
	if len(route.Hops) > 0 {
		next, where = q.Face(route.Hops[0]), "no link to "+route.Hops[0]
		out.Route, out.HopLimit = route.Hops[1:], out.HopLimit-1
	}
	if next == nil {
		return chunk.Answer{}, &ccn.Return{Reason: ccn.NoRoute, Detail: where}
	}
	return next.Express(&out)
}

func (q *question) pass() (chunk.Answer, error) {
	d := q.rules.Route(q.in, &q.subject)
	if d.Action == Refuse {
		d = q.reroute(fib.Route{}, d.Reason)
	}
	if d.Action == Refuse {
		return chunk.Answer{}, &ccn.Return{Reason: d.Reason}
	}
	done := sync.OnceFunc(func() { q.passes.Add(-1) })
	if q.passes.Add(1) > MaxPasses {
		done()
		return chunk.Answer{}, &ccn.Return{Reason: ccn.Congested, Detail: "too many passes"}
	}
	answer, err := q.send(d.Route)
	// What may have reached an origin is sent again only if that is harmless.
	for err != nil && (httpcache.IsSafe(q.in.Method) || ccn.ReasonOf(err) != ccn.Broken) {
		if d = q.reroute(d.Route, ccn.ReasonOf(err)); d.Action != Forward {
			break
		}
		answer, err = q.send(d.Route)
	}
	if err != nil {
		done()
		return answer, err
	}
	if httpcache.Invalidates(q.in.Method, answer.Head.Status) {
		q.Store.DropAll(q.in.Name)
	}
	answer.Stream = passStream{answer.Stream, done}
	return answer, nil
}

type passStream struct {
	io.ReadCloser
	done func()
}

func (s passStream) Close() error {
	s.done()
	return s.ReadCloser.Close()
}

// An arrival is a chunk that Data brings. It implements Offered.
type arrival struct {
	node   *Forwarder
	name   ccn.Name
	head   *ccn.Head
	number int64
	bytes  *chunk.Buffer
}

func (a arrival) Stored() bool {
	o := a.node.Store.FindVersion(a.name, a.head.Version)
	return o != nil && o.Holds(a.number, a.number+1)
}

func (a arrival) HasRoom() bool { return a.node.Store.HasRoom(a.name, a.head, a.number) }

func (a arrival) Cache() bool {
	if a.node.gate.strained() && a.node.Store.Backlogged(a.name) {
		return false // Viewers would wait for the memory in which it waits for the disk.
	}
	return httpcache.WorthKeeping(a.head, time.Now()) && a.node.Store.Cache(a.name, a.head, a.number, a.bytes)
}

// fetch sends the Interest of a fill that q started, and tells the waiters what
// came of it. An Unshared answer is returned, for it is q's alone.
func (q *question) fetch(f *fill, route fib.Route) (unshared *chunk.Answer) {
	answer, err := q.sendInTurn(route)
	name := q.in.Name
	switch {
	case err != nil:
		f.err = err
		q.forgetGone(ccn.ReasonOf(err))
	case answer.Unshared:
		f.err, unshared = &ccn.Return{Reason: ccn.Unshareable}, &answer
	default:
		f.data = answer.Data
		f.bytes, _ = answer.Chunk.(*chunk.Buffer)
		if q.in.Version.IsZero() && !answer.Stale {
			q.Store.Learn(name, answer.Head)
		} else if f.bytes == nil && !answer.Unchanged {
			q.Store.Measure(name, answer.Head) // The chunk lies past the end.
		}
	}
	if f.bytes == nil {
		q.pit.end(f)
		close(f.answered)
		return unshared
	}
	mark, subject := replication.Mark{RepProb: answer.RepProb, Field: answer.Field}, q.subject
	if len(route.Hops) == 0 {
		mark = q.rules.Strategy.Answer(q.out.Field, replication.Source{Origin: true})
	}
	if q.in.Keep {
		q.Store.Favour(name, q.in.Chunk)
		subject.Pinned = true // Whatever the strategy thinks.
	}
	f.stored, mark = q.rules.OnData(&subject, q.out.Field, mark, arrival{q.Forwarder, name, answer.Head, q.in.Chunk, f.bytes}, rand.Float32)
	f.data.RepProb, f.data.Field = mark.RepProb, mark.Field
	if f.stored && answer.Head.Version.Resumable() {
		f.bytes.Keep(false) // A PoP need not hold what its store has.
	}
	close(f.answered)
	brief := q.in.Brief && !f.stored
	f.bytes.Then(func() { q.endFill(f, brief) })
	return nil
}

// A brief chunk that the store has not taken stays in the table for a while, for
// the viewers who are a moment behind.
const (
	Linger        = 6 * time.Second
	mostLingering = MaxPending / 4
)

func (f *Forwarder) endFill(ended *fill, brief bool) {
	head := ended.data.Head
	if _, complete := ended.bytes.Progress(); !brief || !complete || f.lingering.Load() >= mostLingering {
		f.pit.end(ended)
		return
	}
	f.lingering.Add(1)
	ended.bytes.Rest(true)
	time.AfterFunc(min(Linger, head.Lifetime-head.Age(time.Now())), func() {
		ended.bytes.Rest(false)
		f.lingering.Add(-1)
		f.pit.end(ended)
	})
}

// forgetGone drops the stored version that a Return has shown to be of no use,
// so that the viewer's next try succeeds.
func (q *question) forgetGone(reason ccn.Reason) {
	switch {
	case reason == ccn.VersionGone:
		q.Store.Drop(q.in.Name, q.in.Version)
	case reason == ccn.Unshareable && q.stale != nil:
		q.Store.Drop(q.in.Name, q.stale.Head.Version)
	}
}

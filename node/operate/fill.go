package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/replication"
)

const (
	fillsAtOnce = 4
	// busyLoad is the load above which fills wait for viewers.
	busyLoad = 0.5
	// A title that has failed is tried again after retryFill, and then after twice as long each time.
	retryFill, latestRetry = 2 * time.Second, 30 * time.Minute
	// A node that starts empty takes its titles from peers, at any hour, for warmingTime.
	warmingTime     = 24 * time.Hour
	mostFaultsShown = 3
)

var errIncomplete = errors.New("it is not all here")

// A filler carries out a node's part of the plan. Only its goroutine uses it.
type filler struct {
	*Agent
	held    *inForce
	titles  []*plan.Title
	known   map[string]*progress // By folder.
	warming bool
	limit   *rate.Limiter
	// So many bytes were lacking when this window, or this plan, began.
	lacking int64
	since   time.Time
	// The most bytes that were pinned since the titles were last doubted, and when they may be again.
	pinned  int64
	trusted time.Time
}

type progress struct {
	title   *plan.Title
	ready   bool
	doubted bool      // Its objects may have come or gone unseen.
	checked time.Time // When it was last looked at.
	how     replication.FillMode
	wait    time.Duration
	fault   error
}

// FilledBytes returns how many this node has fetched for plans.
func (a *Agent) FilledBytes() int64 { return a.filled.Load() }

func (a *Agent) keepFilling() {
	f := &filler{Agent: a, known: map[string]*progress{}, limit: rate.NewLimiter(1, 2*ccn.ChunkSize), warming: true}
	for _, s := range a.Forwarder.Store.Stats() {
		f.warming = f.warming && s.Objects == 0
	}
	// Until then, whatever is looked up is dropped.
	if !a.Purges.Await(a.ctx, a.Purges.CaughtUp) {
		return
	}
	for {
		f.noticeLosses()
		if held := a.plans.Load(); f.held == nil || held.State.Version() != f.held.State.Version() {
			f.begin(held)
		}
		for i := 0; i < len(f.titles) && f.current(); i++ {
			f.takeStock()
			f.attend(f.known[f.titles[i].Folder])
		}
		wake := time.After(time.Second)
		if len(f.titles) == 0 {
			wake = nil
		}
		select {
		case <-a.ctx.Done():
			return
		case <-a.replanned:
		case <-wake:
		}
	}
}

// noticeLosses has the titles looked at again when pinned chunks have gone, as by a
// purge or with a disk. That takes a moment for each, so it is done only so often.
func (f *filler) noticeLosses() {
	const restPerTitle = 100 * time.Millisecond
	var pinned int64
	for _, s := range f.Forwarder.Store.Stats() {
		pinned += s.Pinned
	}
	if f.pinned = max(f.pinned, pinned); pinned < f.pinned && time.Now().After(f.trusted) {
		f.pinned, f.trusted = pinned, time.Now().Add(time.Duration(len(f.titles))*restPerTitle)
		for _, p := range f.known {
			p.doubted = p.doubted || p.ready
		}
	}
}

func (f *filler) takeStock() {
	if opens, _ := f.Fleet().Planning.Window.Around(time.Now()); f.since.IsZero() || f.since.Before(opens) && !opens.After(time.Now()) {
		f.lacking, f.since = 0, time.Now()
		for _, p := range f.known {
			if !p.ready {
				f.lacking += p.title.Bytes
			}
		}
	}
}

func (f *filler) pace() float64 {
	if f.plans.Load().State.Now {
		return f.Fleet().Planning.Pace(math.MaxInt64, f.since)
	}
	return f.Fleet().Planning.Pace(f.lacking, f.since)
}

func (f *filler) current() bool {
	return f.ctx.Err() == nil && f.plans.Load().State.Version() == f.held.State.Version()
}

// begin lets go of what is no longer planned, which makes room for the rest.
func (f *filler) begin(held *inForce) {
	first, known := f.held == nil, map[string]*progress{}
	f.held, f.titles = held, held.Plan.Of(f.Self)
	for _, t := range f.titles {
		p := &progress{title: t, doubted: first && !f.warming}
		if old := f.known[t.Folder]; old != nil && old.ready && old.title.Bitrates == t.Bitrates && slices.Equal(old.title.Files, t.Files) {
			p.ready, p.doubted, p.checked, p.how = true, old.doubted, old.checked, old.how
		}
		known[t.Folder] = p
	}
	f.known, f.since = known, time.Time{}
	f.publish()
	if f.Changed(); !first {
		f.Forwarder.Store.Repin(f.ctx)
	}
}

func (f *filler) publish() {
	fill := Fill{Version: f.held.State.Version(), Ready: make([]byte, (len(f.titles)+7)/8)}
	for i, t := range f.titles {
		if p := f.known[t.Folder]; p.ready {
			fill.Ready[i/8] |= 1 << (i % 8)
		} else if p.fault != nil && len(fill.Faults) < mostFaultsShown {
			fill.Faults = append(fill.Faults, fmt.Sprintf("%.300v", p.fault))
		}
	}
	f.fill.Store(&fill)
	f.hearFill(f.Self, fill)
}

// mode returns where a title may come from now.
func (f *filler) mode(p *progress) replication.FillMode {
	now, holds := time.Now(), f.holdings()
	opens, closes := f.Fleet().Planning.Window.Around(now)
	return replication.Filling{
		Self: f.Self, Nodes: p.title.Nodes, Open: !opens.After(now) || f.plans.Load().State.Now && !p.ready,
		Late: now.After(opens.Add(closes.Sub(opens)/2)) && closes.Sub(opens) < 24*time.Hour, Warming: f.warming && now.Sub(f.started) < warmingTime,
		Reaches: f.reaches, Holds: func(node string) bool { return holds(node, p.title) },
	}.Mode()
}

// attend looks at a title once at first, once in each window, and while it can be filled.
func (f *filler) attend(p *progress) {
	now := time.Now()
	opens, _ := f.Fleet().Planning.Window.Around(now)
	if p.ready && !p.doubted && (opens.After(now) || p.checked.After(opens)) {
		return
	}
	how := f.mode(p)
	if !p.checked.IsZero() && !p.ready && (how == replication.FromNowhere || how <= p.how && now.Sub(p.checked) < p.wait) {
		return
	}
	err := f.fillTitle(p, how)
	f.noticeLosses() // From here on, those of this title too.
	p.ready, p.doubted, p.checked, p.how, p.fault = err == nil, false, time.Now(), how, nil
	if p.wait = min(max(2*p.wait, retryFill), latestRetry); p.ready {
		p.wait = 0
	}
	if err != nil && how == replication.FromAnywhere && !errors.Is(err, errIncomplete) && f.current() {
		p.fault = err
		f.Log.Warn("a planned title cannot be filled", "title", p.title.Folder, "error", err)
	}
	f.publish()
}

func (f *filler) fillTitle(p *progress, how replication.FillMode) error {
	if top, err := newNamer(f.Fleet()).names.Of("", p.title.Folder+p.title.Files[0]); err != nil {
		return err
	} else if how == replication.FromNowhere && !p.doubted && len(f.Forwarder.Store.Variants(top)) == 0 {
		return errIncomplete
	}
	all, _, err := f.objectsOf(f.ctx, p.title.Folder, p.title.Files, false)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(f.ctx)
	group.SetLimit(fillsAtOnce)
	var lacking atomic.Bool
	for _, name := range all.within(p.title.Bitrates) {
		group.Go(func() error {
			err := f.fillObject(ctx, p, name, how)
			if ccn.ReasonOf(err) == ccn.Declined { // Peers may have the rest.
				lacking.Store(true)
			} else if err != nil {
				return fmt.Errorf("%s: %w", f.publicPath(name), err)
			}
			return nil
		})
	}
	if err = group.Wait(); lacking.Load() {
		err = cmp.Or(err, errIncomplete)
	}
	return err
}

func (f *filler) fillObject(ctx context.Context, p *progress, name ccn.Name, how replication.FillMode) (fault error) {
	pinned := func(fresh bool) bool {
		o, _ := f.Forwarder.Store.Find(name, "")
		return o != nil && o.Head.Status == http.StatusOK && (!fresh || o.Head.Fresh(time.Now())) && o.Holds(0, ccn.ToEnd) && o.Repin()
	}
	if err := ctx.Err(); err != nil || pinned(how == replication.FromAnywhere) {
		return err
	} else if how == replication.FromNowhere {
		return errIncomplete
	}
	in := interest(name)
	in.PeersOnly = how == replication.FromPeers
	if fault = f.awaitTurn(ctx, p, how, 0); fault != nil {
		return fault
	}
	err := f.Forwarder.Walk(in, func(_ int64, size int, got forward.Result) bool {
		if got.Head.Status != http.StatusOK {
			fault = forward.StatusError(got.Head.Status)
		} else if !got.Hit && !got.Confirmed {
			f.filled.Add(int64(size))
			fault = f.awaitTurn(ctx, p, how, size)
		}
		return fault == nil
	})
	// A manifest may be for no cache to keep, and its title is no less here for that.
	if err = cmp.Or(err, fault); httpcache.FormatOf(name) != httpcache.NoManifest && ctx.Err() == nil && !errors.Is(err, errIncomplete) {
		return nil
	} else if err == nil && !pinned(false) {
		err = errors.New("it cannot be pinned: pin_room is full, or the origin gives it no lifetime")
	}
	return err
}

// awaitTurn pays for some bytes, and returns when the node can spare more.
func (f *filler) awaitTurn(ctx context.Context, p *progress, how replication.FillMode, bytes int) error {
	for {
		f.limit.SetLimit(rate.Limit(f.pace()))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !f.current() || f.mode(p) < how:
			return errIncomplete
		case f.load().Used < busyLoad && !f.Forwarder.Pool.Crowded() && f.limit.AllowN(time.Now(), bytes):
			return nil
		}
		f.pause(10 * time.Millisecond) // A change of plan or pace is not slept through.
	}
}

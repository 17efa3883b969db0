// Package pop is the VPP: it answers Interests from the origins, cutting their
// responses into chunks as they arrive.
package pop

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

const (
	// MaxFetches limits the shared fetches that are open at once.
	MaxFetches = 8192
	// holdTime is how long the chunks of a finished fetch stay at hand, whether or
	// not any store admits them, as far as memory allows.
	holdTime = 10 * time.Second
	maxHeld  = 4096
)

// Config is what a PoP needs.
type Config struct {
	Fleet  *fleet.Fleet
	Node   string
	Pool   *chunk.Pool
	Purges *purge.Table
	// Offer is given each chunk that was fetched before anybody asked for it, and
	// reports whether it keeps it.
	Offer   func(name ccn.Name, head *ccn.Head, number int64, bytes *chunk.Buffer) bool
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// A PoP is a chunk.Supplier that is backed by the origins.
type PoP struct {
	config   Config
	shared   shared
	services atomic.Pointer[map[string]*service]

	mu         sync.Mutex // Guards these, and every fetch.
	fetches    map[ccn.Name][]*fetch
	open, idle int
	finished   []*fetch // Oldest first.

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// New returns a PoP.
func New(config Config) (*PoP, error) {
	p := &PoP{config: config, shared: newShared(config), fetches: map[ccn.Name][]*fetch{}}
	p.services.Store(&map[string]*service{})
	use, err := p.Prepare(config.Fleet)
	if err != nil {
		return nil, err
	}
	use()
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.workers.Go(p.sweep)
	return p, nil
}

// Close breaks off every fetch.
func (p *PoP) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.workers.Wait()
	for _, s := range *p.services.Load() {
		s.closeIdle()
	}
}

// Express implements chunk.Supplier.
func (p *PoP) Express(in *ccn.Interest) (chunk.Answer, error) {
	name, probe := in.Name.Service()
	s := (*p.services.Load())[name]
	switch err := cmp.Or(in.Name.Check(), ccn.Name("/?"+in.Query).Check()); {
	case err != nil:
		return chunk.Answer{}, ccn.AsReturn(err, ccn.Malformed)
	case s == nil:
		return chunk.Answer{}, &ccn.Return{Reason: ccn.NoRoute, Detail: fmt.Sprintf("this PoP has no service %q", name)}
	case strings.Contains(in.Header.Get("CDN-Loop"), s.loopID):
		return chunk.Answer{}, &ccn.Return{Reason: ccn.Looped, Detail: fmt.Sprintf("an origin of service %s leads back to this fleet", name)}
	case probe != ccn.NoProbe:
		return p.probe(s, in, probe)
	case in.IsPass():
		answer, err := s.pass(p.ctx, in)
		if err == nil && httpcache.Invalidates(in.Method, answer.Head.Status) {
			p.outdateWhere(in.Name, func(*fetch) bool { return true })
		}
		return answer, err
	}
	deadline := time.Now().Add(in.Lifetime)
	for {
		f, isNew, err := p.fetchFor(in)
		if err != nil {
			return chunk.Answer{}, err
		}
		if isNew {
			if answer, err := p.begin(f, s, in, deadline); answer.Head != nil || err != nil {
				return answer, err
			}
		}
		// A fetch that another Interest began may end without this chunk.
		if answer, err := p.await(f, in, deadline); err == nil || isNew || ccn.ReasonOf(err) == ccn.Expired {
			return answer, err
		}
	}
}

// fetchFor returns a fetch that has the chunk or will, or else a new one.
func (p *PoP) fetchFor(in *ccn.Interest) (f *fetch, isNew bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	until, now := in.Until, time.Now()
	for _, f := range slices.Backward(p.fetches[in.Name]) {
		if verdict := p.config.Purges.Judge(f.name, f.purge, 0); verdict == purge.Gone || verdict == purge.Stale && in.Version.IsZero() {
			continue
		}
		if f.serves(in, now) {
			f.want(in.Chunk)
			return f, false, nil
		}
		if !in.Version.IsZero() && f.version == in.Version && f.first > in.Chunk && f.err == nil && !f.ended {
			until = min(until, f.first) // Interests overtake each other.
		}
	}
	switch {
	case !in.Version.IsZero() && !in.Version.Resumable():
		return nil, false, &ccn.Return{Reason: ccn.VersionGone, Detail: "the origin gave no strong validator, so it cannot be asked for the rest"}
	case p.ctx.Err() != nil:
		return nil, false, &ccn.Return{Reason: ccn.ShuttingDown}
	case p.open >= MaxFetches:
		return nil, false, &ccn.Return{Reason: ccn.Congested, Detail: "too many origin requests"}
	}
	f = newFetch(in, until, p.config.Purges.Known())
	p.fetches[in.Name] = append(p.fetches[in.Name], f)
	p.open++
	p.workers.Add(1)
	return f, true, nil
}

// finish records that a fetch brings nothing more. It is called once for each.
func (p *PoP) finish(f *fetch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.ended, f.err, f.endedAt = true, err, time.Now()
	f.signal()
	p.open--
	p.workers.Done()
	if len(f.chunks) == 0 {
		p.forget(f)
		return
	}
	if p.finished = append(p.finished, f); len(p.finished) > maxHeld {
		p.forgetOldest()
	}
}

// outdate keeps the other fetches of a variant from answering first Interests,
// now that the origin has shown what is current.
func (p *PoP) outdate(current *fetch) {
	for _, f := range p.fetches[current.name] {
		if f.head != nil && f.version != current.version && f.head.Selects(current.request) {
			f.outdated = true
		}
	}
}

func (p *PoP) outdateWhere(name ccn.Name, old func(*fetch) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.fetches[name] {
		f.outdated = f.outdated || old(f)
	}
}

func (p *PoP) forgetOldest() {
	p.forget(p.finished[0])
	p.finished[0], p.finished = nil, p.finished[1:]
}

func (p *PoP) forget(f *fetch) {
	for number := range f.chunks {
		f.letGo(number)
	}
	if p.fetches[f.name] = slices.DeleteFunc(p.fetches[f.name], func(other *fetch) bool { return other == f }); len(p.fetches[f.name]) == 0 {
		delete(p.fetches, f.name)
	}
}

func (p *PoP) sweep() {
	ticker := time.NewTicker(holdTime / 10)
	defer ticker.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case now := <-ticker.C:
			p.mu.Lock()
			for len(p.finished) > 0 && now.Sub(p.finished[0].endedAt) > holdTime {
				p.forgetOldest()
			}
			p.mu.Unlock()
		}
	}
}

package lab

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/origin"
	"github.com/vipeer-cdn/vipeer/netem/player"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// A load is a script's origin and viewers.
type load struct {
	*script
	fleet   *fleet.Fleet
	viewers int
	origin  *origin.Origin
	began   time.Time
	tally   tally
}

// newLoad starts the run's clock, and serves the origin until the process ends.
func newLoad(f *fleet.Fleet, s *script, viewers int, listener net.Listener) *load {
	l := &load{script: s, fleet: f, viewers: viewers, began: time.Now()}
	l.origin, l.tally.since = origin.New(&s.Trace, l.began.Add(-seconds(s.Start))), l.began.Add(s.Warmup)
	go func() { _ = http.Serve(listener, l.origin) }()
	return l
}

// clientAt returns a client whose connections come from an address, and use no proxy.
func clientAt(address netip.Addr, connections int) *http.Client {
	dialer := &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0))}
	return &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: connections}}
}

func (l *load) clientBehind(edge string, connections int) *http.Client {
	return clientAt(viewerAddress(slices.Index(l.fleet.Names(), edge)), connections)
}

// await reports whether a time of the run came before the context ended.
func (l *load) await(ctx context.Context, at time.Duration) bool {
	return player.Sleep(ctx, time.Until(l.began.Add(at)))
}

// run returns when all viewers are done, or the context ends.
func (l *load) run(ctx context.Context) {
	clients := make([]*http.Client, len(l.Edges))
	for i, edge := range l.Edges {
		clients[i] = l.clientBehind(edge, l.viewers)
	}
	var both sync.WaitGroup
	both.Go(func() {
		l.each(ctx, len(l.Sessions), func(i int) float64 { return l.Sessions[i].Time }, func(i int) { l.watch(ctx, l.Sessions[i]) })
	})
	l.each(ctx, len(l.Requests), func(i int) float64 { return l.Requests[i].Time }, func(i int) {
		l.request(ctx, clients[l.Requests[i].Edge], l.Requests[i])
	})
	both.Wait()
}

// each starts so many things at their times, but skips those that find no room.
func (l *load) each(ctx context.Context, count int, at func(int) float64, do func(int)) {
	var group errgroup.Group
	group.SetLimit(l.viewers)
	for i := 0; i < count && l.await(ctx, seconds(at(i))); i++ {
		if !group.TryGo(func() error { do(i); return nil }) {
			l.tally.skip()
		}
	}
	_ = group.Wait()
}

func (l *load) request(ctx context.Context, client *http.Client, r workload.Request) {
	object, first := l.Objects[r.Object], r.Bytes
	if first == object.Bytes {
		first = 0
	}
	address := l.fleet.Node(l.Edges[r.Edge]).PlayerURL(false) + "/" + object.Path
	d := player.Get(ctx, client, address, first, func(body io.Reader) error { return origin.Check(object.Path, r.Bytes, body) })
	if d.Err != nil && ctx.Err() != nil {
		return // The run's end broke it off.
	}
	l.tally.download(d, false)
}

func (l *load) watch(ctx context.Context, s workload.Session) {
	edge, title := l.fleet.Node(l.Edges[s.Edge]), l.Titles[s.Title]
	p := player.Player{Client: l.clientBehind(edge.Name, 1), First: s.First, Segments: s.Segments, Check: l.check, Observe: l.tally.download}
	defer p.Client.CloseIdleConnections()
	trackers := l.fleet.With(fleet.Tracker)
	if edge.Is(fleet.Tracker) || len(trackers) == 0 {
		trackers = slices.Insert(trackers, 0, edge)
	}
	for _, t := range trackers {
		p.Manifests = append(p.Manifests, t.PlayerURL(false)+"/"+title.Path+origin.ManifestName)
	}
	report, err := p.Play(ctx)
	l.tally.viewing(edge.Name, title.Path, report, err)
}

func (l *load) check(address string, body io.Reader) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	return l.origin.CheckWhole(strings.TrimPrefix(u.EscapedPath(), "/"), body)
}

package lab

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/netem/player"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// A tally is what the viewers saw.
type tally struct {
	since time.Time // The end of the warm-up.

	mu                       sync.Mutex
	failed, retried, skipped int64
	firstFailure, firstRetry error
	requests, bytes          int64
	latencies                []float64
	players                  []PlayerResult
}

func (t *tally) skip() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.skipped++
}

func (t *tally) download(d player.Download, again bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case again:
		t.retried, t.firstRetry = t.retried+1, cmp.Or(t.firstRetry, d.Err)
	case d.Err != nil:
		t.requests, t.failed, t.firstFailure = t.requests+1, t.failed+1, cmp.Or(t.firstFailure, d.Err)
	case !d.Began.Before(t.since):
		t.requests, t.bytes, t.latencies = t.requests+1, t.bytes+d.Bytes, append(t.latencies, d.Took.Seconds())
	}
}

func (t *tally) viewing(edge, title string, r player.Report, err error) {
	p := PlayerResult{
		Edge: edge, Title: title, Segments: r.Segments, Startup: r.Startup.Seconds(), Stalls: r.Stalls, StallSeconds: r.Stalled.Seconds(),
		Bitrate: r.Bitrate, Switches: r.Switches, EdgeChanges: r.EdgeChanges,
	}
	if err != nil {
		p.Error = err.Error()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.players = append(t.players, p)
}

// fill is for when the viewers are done.
func (t *tally) fill(r *Result) {
	r.Requests, r.Failed, r.Retried, r.Skipped, r.RequestedBytes = t.requests, t.failed, t.retried, t.skipped, t.bytes
	r.Latency = latencyOf(t.latencies)
	r.DownloadRate = ratio(8*float64(t.bytes), r.Latency.Mean*float64(len(t.latencies)))
	r.Players = append([]PlayerResult{}, t.players...)
	slices.SortStableFunc(r.Players, func(a, b PlayerResult) int { return cmp.Or(cmp.Compare(a.Edge, b.Edge), cmp.Compare(a.Title, b.Title)) })
	var startups []float64
	var segments, bits float64
	v := Viewing{Players: len(r.Players)}
	for _, p := range r.Players {
		if p.Segments > 0 {
			startups = append(startups, p.Startup)
		}
		v.Stalls, v.StallSeconds, v.Switches = v.Stalls+p.Stalls, v.StallSeconds+p.StallSeconds, v.Switches+p.Switches
		segments, bits = segments+float64(p.Segments), bits+float64(p.Segments)*p.Bitrate
	}
	v.Startup, v.Bitrate = latencyOf(startups), ratio(bits, segments)
	r.Viewing = v
}

// ratio is 0 where there is nothing to divide by.
func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

func latencyOf(times []float64) (l sim.Latency) {
	if len(times) == 0 {
		return l
	}
	slices.Sort(times)
	for _, t := range times {
		l.Mean += t / float64(len(times))
	}
	quantile := func(share float64) float64 { return times[int(math.Ceil(share*float64(len(times))))-1] }
	l.P50, l.P95, l.P99 = quantile(0.5), quantile(0.95), quantile(0.99)
	return l
}

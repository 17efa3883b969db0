//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const goodputTarget = 90 // Percent of the peak.

var (
	peakRate     = metric{"peak_gbit_per_second", "Peak Gbit/s", 2}
	goodputShare = metric{"goodput_percent", "Goodput at twice that, %", 0}
	refusalTime  = metric{"refusal_p99_ms", "Refusals' p99, ms", 1}
	peakMemory   = metric{"peak_memory_mib", "Most memory, MiB", 0}
	overloadRoom = capacity{ram: 256 * mib, disk: 2 * gib}
)

// An overload offers a node twice the requests that it can answer.
type overload struct {
	name     string
	server   cacheServer
	misses   bool
	http2    bool
	duration time.Duration
}

func overloadContests(o options) (contests []contest, _ error) {
	for _, load := range []overload{
		{name: "hits over HTTP/1.1", server: vipeerDisk()},
		{name: "misses", server: vipeerDisk(), misses: true},
		{name: "hits over HTTPS", server: httpsVipeer()},
		{name: "hits over HTTP/2", server: httpsVipeer(), http2: true},
	} {
		var needs []program
		if load.duration = o.duration; load.http2 {
			needs = h2loadGenerator.needs
		}
		contests = append(contests, contest{
			name:     load.name,
			about:    fmt.Sprintf("Objects of %s, with a ram of %s. Goodput and times are those of the second half of %s.", largestHit, overloadRoom.ram, 4*o.duration),
			metrics:  []metric{peakRate, goodputShare, tailLatency, refusalTime, peakMemory},
			entrants: []entrant{load.server.entrant(needs, load.measure)},
			judge:    judgeOverload,
		})
	}
	return contests, nil
}

func (o overload) measure(ctx context.Context, r *rig) (figures, error) {
	server, c, err := o.server.start(ctx, r, overloadRoom, largestHit)
	if err != nil {
		return nil, err
	}
	var paths []string
	next := func() string { return fmt.Sprintf("/%d/%x.m4s", c.size, rand.Uint64()) }
	if !o.misses {
		if paths, err = warm(ctx, r, c, hitObjects); err != nil {
			return nil, err
		}
		next = func() string { return paths[rand.IntN(len(paths))] }
	}
	findPeak := func() (tally, error) {
		if o.http2 {
			return runH2load(ctx, r, c, paths, o.duration)
		}
		end := time.Now().Add(o.duration)
		return c.fetch(ctx, func() (string, bool) { return next(), time.Now().Before(end) })
	}
	var peak tally
	for range 2 { // The first fills the cache.
		if peak, err = findPeak(); err != nil {
			return nil, err
		}
	}
	rate, began := float64(peak.requests)/peak.elapsed.Seconds(), time.Now()
	var outcomes []outcome
	if o.http2 {
		outcomes, err = c.offerStreams(ctx, r, paths, 2*rate, 4*o.duration)
	} else {
		outcomes, err = c.offer(ctx, next, 2*rate, 4*o.duration)
	}
	times := map[int][]time.Duration{}
	for _, each := range outcomes {
		if at := each.began.Add(each.took).Sub(began); at >= 2*o.duration && at <= 4*o.duration {
			times[each.status] = append(times[each.status], each.took)
		}
	}
	served, refused := times[http.StatusOK], times[http.StatusServiceUnavailable]
	if err != nil || len(served) == 0 || len(refused) == 0 {
		return nil, errors.Join(err, fmt.Errorf("%d requests were served, and %d refused", len(served), len(refused)))
	}
	// The machine's speed drifts, so the peak is the mean of before and after.
	const recovery = 3 * time.Second
	if err := sleep(ctx, recovery); err != nil {
		return nil, err
	}
	after, err := findPeak()
	if err != nil {
		return nil, fmt.Errorf("%s after the overload: %w", recovery, err)
	}
	peak.requests, peak.elapsed = peak.requests+after.requests, peak.elapsed+after.elapsed
	rate = float64(peak.requests) / peak.elapsed.Seconds()
	return figures{
		peakRate.key: gbitPerSecond(peak.bytes(c.size), peak.elapsed), goodputShare.key: 100 * float64(len(served)) / (2 * o.duration).Seconds() / rate,
		tailLatency.key: percentile(served, 99).Seconds() * 1e3, refusalTime.key: percentile(refused, 99).Seconds() * 1e3, peakMemory.key: server.peakMiB(),
	}, nil
}

// offer makes requests at a rate, whatever becomes of them: each takes an idle connection, or else a new one.
func (c client) offer(ctx context.Context, next func() string, rate float64, duration time.Duration) (outcomes []outcome, failure error) {
	var mu sync.Mutex
	var requests sync.WaitGroup
	idle, began := make(chan *connection, 1<<16), time.Now()
	request := func(due time.Time) {
		var conn *connection
		var err error
		select {
		case conn = <-idle:
		default:
			if conn, err = dial(ctx, c.addr, c.tls); err == nil {
				err = conn.greet(ctx)
			}
		}
		if err == nil {
			if err = conn.get(next(), c.size); err == nil {
				idle <- conn
			} else {
				conn.close()
			}
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			outcomes = append(outcomes, outcome{due, http.StatusOK, time.Since(due)})
		case errors.Is(err, errRefused):
			outcomes = append(outcomes, outcome{due, http.StatusServiceUnavailable, time.Since(due)})
		default:
			failure = err
		}
	}
	for n := 0.0; n < rate*duration.Seconds() && ctx.Err() == nil; n++ {
		due := began.Add(time.Duration(n / rate * float64(time.Second)))
		time.Sleep(time.Until(due))
		requests.Go(func() { request(due) })
	}
	for requests.Wait(); len(idle) > 0; {
		(<-idle).close()
	}
	return outcomes, failure
}

// offerStreams is offer for connections of HTTP/2 that are there from the start.
func (c client) offerStreams(ctx context.Context, r *rig, paths []string, rate float64, duration time.Duration) ([]outcome, error) {
	_, log, err := callH2load(ctx, r, c, paths, duration, "--max-concurrent-streams", "100", "--rps", fmt.Sprintf("%.3f", rate/float64(c.connections)))
	if err != nil {
		return nil, err
	}
	return readH2loadLog(log, http.StatusOK, http.StatusServiceUnavailable)
}

func judgeOverload(all standings) (verdicts []verdict) {
	most := float64(overloadRoom.ram*5/4/mib + 64) // As the manual promises.
	for _, s := range all {
		verdicts = append(verdicts,
			verdict{"Goodput", s.format(goodputShare) + "%", fmt.Sprint(goodputTarget, "%"), s.get(goodputShare) >= goodputTarget},
			verdict{"Memory", s.format(peakMemory) + " MiB", fmt.Sprint(most, " MiB"), s.get(peakMemory) <= most})
	}
	return verdicts
}

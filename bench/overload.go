//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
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
	hits     bool
	duration time.Duration
}

func overloadContests(o options) (contests []contest, _ error) {
	for _, hits := range []bool{true, false} {
		load, s := overload{hits, o.duration}, vipeerDisk()
		contests = append(contests, contest{
			name:     map[bool]string{true: "hits", false: "misses"}[hits],
			about:    fmt.Sprintf("Objects of %s, with a ram of %s. Goodput and times are those of the second half of %s.", largestHit, overloadRoom.ram, 4*o.duration),
			metrics:  []metric{peakRate, goodputShare, tailLatency, refusalTime, peakMemory},
			entrants: []entrant{s.entrant(nil, func(ctx context.Context, r *rig) (figures, error) { return load.measure(ctx, r, s) })},
			judge:    judgeOverload,
		})
	}
	return contests, nil
}

func (o overload) measure(ctx context.Context, r *rig, s cacheServer) (figures, error) {
	server, c, err := s.start(ctx, r, overloadRoom, largestHit)
	if err != nil {
		return nil, err
	}
	next := func() string { return fmt.Sprintf("/%d/%x.m4s", c.size, rand.Uint64()) }
	if o.hits {
		paths, err := warm(ctx, r, c, hitObjects)
		if err != nil {
			return nil, err
		}
		next = func() string { return paths[rand.IntN(len(paths))] }
	}
	var peak tally
	for range 2 { // The first fills the cache.
		end := time.Now().Add(o.duration)
		if peak, err = c.fetch(ctx, func() (string, bool) { return next(), time.Now().Before(end) }); err != nil {
			return nil, err
		}
	}
	rate := float64(peak.requests) / peak.elapsed.Seconds()
	served, refused, err := c.offer(ctx, next, 2*rate, 4*o.duration)
	if err != nil || len(served) == 0 || len(refused) == 0 {
		return nil, errors.Join(err, fmt.Errorf("%d requests were served, and %d refused", len(served), len(refused)))
	}
	return figures{
		peakRate.key: gbitPerSecond(peak.bytes(c.size), peak.elapsed), goodputShare.key: 100 * float64(len(served)) / (2 * o.duration).Seconds() / rate,
		tailLatency.key: percentile(served, 99).Seconds() * 1e3, refusalTime.key: percentile(refused, 99).Seconds() * 1e3, peakMemory.key: server.peakMiB(),
	}, nil
}

// offer makes requests at a rate, whatever becomes of them: each takes an idle connection, or
// else a new one. It returns the times of those that ended in the second half.
func (c client) offer(ctx context.Context, next func() string, rate float64, duration time.Duration) (served, refused []time.Duration, failure error) {
	var mu sync.Mutex
	var requests sync.WaitGroup
	idle, began := make(chan *connection, 1<<16), time.Now()
	request := func(due time.Time) {
		var conn *connection
		var err error
		select {
		case conn = <-idle:
		default:
			conn, err = dial(ctx, c.addr, nil)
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
		switch at := time.Since(began); {
		case err != nil && !strings.Contains(err.Error(), "status 503"):
			failure = err
		case at < duration/2 || at > duration:
		case err != nil:
			refused = append(refused, time.Since(due))
		default:
			served = append(served, time.Since(due))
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
	return served, refused, failure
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

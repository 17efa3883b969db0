//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/netem/player"
)

const (
	mixTitles, mixSegments = 100, 60
	mixSegment             = 2 * time.Second
	mixAudio               = 128_000
	mixRetry               = time.Second // After a refusal.
	// A viewer leaves after each segment with one chance in mixStay.
	mixStay        = 30
	mixLeadTarget  = 2
	mixKernelShare = 80 // Percent. Past it, the lead is the kernel's to give.
)

var (
	mixLadder   = []int64{800_000, 2_000_000, 5_000_000}
	mixLines    = []float64{3e6, 10e6, 30e6, 100e6, 100e6} // In bits a second.
	mixCapacity = capacity{ram: 256 * mib, disk: 2 * gib}

	viewersPerCore = metric{"viewers_per_core", "Viewers per core", 0}
	stallCount     = metric{"stalls", "Stalls", 0}
	refusalCount   = metric{"refusals", "Refusals", 0}
	kernelShare    = metric{"kernel_percent", "In the kernel, %", 0}
)

// A mix is players on a catalogue that is about six times the cache.
type mix struct {
	viewers  int
	duration time.Duration
	seed     uint64
}

func mixContests(o options) ([]contest, error) {
	m := mix{o.viewers, 4 * o.duration, o.seed}
	c := contest{
		name: fmt.Sprintf("%d viewers", m.viewers),
		about: fmt.Sprintf("Adaptive players for %s, on %d titles of Zipf 1, with a cache of %s. Seed %d.",
			m.duration, mixTitles, mixCapacity.disk, m.seed),
		metrics: []metric{viewersPerCore, stallCount, refusalCount, cpuPerGB, machinePerGB, bitRate, originShare, kernelShare, tailLatency},
		judge:   judgeMix,
	}
	for _, s := range diskServers() {
		c.entrants = append(c.entrants, s.entrant(nil, func(ctx context.Context, r *rig) (figures, error) { return m.measure(ctx, r, s) }))
	}
	return []contest{c}, nil
}

// segmentSize varies by a quarter either way, as an encoder's does.
func segmentSize(bitrate int64, title, segment int) byteSize {
	return byteSize(float64(bitrate) / 8 * mixSegment.Seconds() * (0.75 + float64((title*7+segment*13)%9)/16))
}

// An audience is what players have got so far.
type audience struct {
	mu               sync.Mutex
	segments, stalls int
	refusals         atomic.Int64 // Never reset.
	bytes            byteSize
	latencies        []time.Duration
}

// reset returns what was counted until now.
func (a *audience) reset() *audience {
	a.mu.Lock()
	defer a.mu.Unlock()
	was := &audience{segments: a.segments, stalls: a.stalls, bytes: a.bytes, latencies: a.latencies}
	a.segments, a.stalls, a.bytes, a.latencies = 0, 0, 0, nil
	return was
}

func pickTitle(random *rand.Rand) (title int) {
	var sum float64
	for i := range mixTitles {
		weight := 1 / float64(i+1)
		if sum += weight; random.Float64()*sum < weight {
			title = i
		}
	}
	return title
}

// watch is one viewing, on its own connection. The viewer's line is emulated by waiting
// until it would have carried each segment. With a nil wait, no time passes. One that is
// under way has begun before the run, so that the audience is at once as it would be after an hour.
func (a *audience) watch(ctx context.Context, addr string, random *rand.Rand, underWay bool, wait func(time.Duration) bool) error {
	conn, err := dial(ctx, addr, nil)
	if err != nil {
		return err
	}
	defer conn.close()
	title, line := pickTitle(random), mixLines[random.IntN(len(mixLines))]
	first := 0
	for underWay {
		first = int(random.ExpFloat64() * mixStay)
		underWay = first >= mixSegments
	}
	length := min(mixSegments, first+1+int(random.ExpFloat64()*mixStay))
	playback, began, skipped := player.NewPlayback(mixLadder, mixSegment), time.Now(), time.Duration(0)
	now := func() time.Duration { return time.Since(began) + skipped }
	if wait == nil {
		wait = func(d time.Duration) bool { skipped += max(d, 0); return ctx.Err() == nil }
	}
	get := func(path string, size byteSize) (err error) {
		for err = conn.get(path, size); errors.Is(err, errRefused); err = conn.get(path, size) {
			a.refusals.Add(1)
			if conn.close(); !player.Sleep(ctx, mixRetry) {
				return ctx.Err()
			}
			again, err := dial(ctx, addr, nil)
			if err != nil {
				return err
			}
			*conn = *again
		}
		return err
	}
	if err := get(fmt.Sprintf("/titles/%d/manifest.mpd", title), anySize); err != nil {
		return err
	}
	for segment := first; segment < length && wait(playback.Wait(now())); segment++ {
		rendition, asked, stalls := playback.Choose(now()), now(), playback.Stalls
		var bytes byteSize
		for _, bitrate := range []int64{mixLadder[rendition], mixAudio} {
			size := segmentSize(bitrate, title, segment)
			if err := get(fmt.Sprintf("/%d/%d-%d-%d.m4s", size, title, bitrate, segment), size); err != nil {
				return err
			}
			bytes += size
		}
		took := now() - asked
		a.mu.Lock()
		a.segments, a.bytes, a.latencies = a.segments+1, a.bytes+bytes, append(a.latencies, took)
		a.mu.Unlock()
		wait(time.Duration(8*float64(bytes)/line*float64(time.Second)) - took)
		playback.Add(now(), rendition, int64(bytes), now()-asked)
		a.mu.Lock()
		a.stalls += playback.Stalls - stalls
		a.mu.Unlock()
	}
	wait(playback.Buffer(now()))
	return nil
}

// fill has viewings pass in no time, until the cache has turned over.
func (m mix) fill(ctx context.Context, addr string) error {
	const atOnce, viewings = 8, 30
	var warming errgroup.Group
	for i := range atOnce {
		warming.Go(func() (err error) {
			random := rand.New(rand.NewPCG(m.seed, uint64(m.viewers+i)))
			for n := 0; n < viewings && err == nil; n++ {
				err = new(audience).watch(ctx, addr, random, false, nil)
			}
			return err
		})
	}
	return warming.Wait()
}

func (m mix) measure(ctx context.Context, r *rig, s cacheServer) (figures, error) {
	for _, bitrate := range append(slices.Clone(mixLadder), mixAudio) {
		for segment := range mixSegments {
			if _, err := r.origin.stock(segmentSize(bitrate, 0, segment), 0); err != nil {
				return nil, err
			}
		}
	}
	server, c, err := s.start(ctx, r, mixCapacity, kib)
	if err == nil {
		err = m.fill(ctx, c.addr)
	}
	if err == nil {
		err = s.settle(ctx, r, mixCapacity, server)
	}
	if err != nil {
		return nil, fmt.Errorf("warming: %w", err)
	}

	const arriving, settling = 8 * time.Second, 20 * time.Second
	playing, stop := context.WithTimeout(ctx, arriving+settling+m.duration)
	defer stop()
	seen, viewers := &audience{}, errgroup.Group{}
	wait := func(d time.Duration) bool { return player.Sleep(playing, d) }
	for i := range m.viewers {
		viewers.Go(func() (err error) {
			random := rand.New(rand.NewPCG(m.seed, uint64(i)))
			wait(arriving * time.Duration(i) / time.Duration(m.viewers))
			for underWay := true; err == nil && playing.Err() == nil; underWay = false {
				err = seen.watch(ctx, c.addr, random, underWay, wait)
			}
			return err
		})
	}
	wait(arriving + settling)
	early, fetched := seen.reset(), r.origin.sent.Load()
	costs, err := startCosts(server)
	if failure := viewers.Wait(); err != nil || failure != nil {
		return nil, fmt.Errorf("playing: %w", errors.Join(err, failure))
	} else if err := s.settle(ctx, r, mixCapacity, server); err != nil {
		return nil, err
	}
	cpu, f, err := costs.read(float64(seen.bytes))
	if err != nil {
		return nil, err
	}
	f[viewersPerCore.key] = float64(seen.segments) * mixSegment.Seconds() / cpu.Seconds()
	f[stallCount.key] = float64(early.stalls + seen.stalls)
	f[refusalCount.key] = float64(seen.refusals.Load())
	f[bitRate.key] = gbitPerSecond(float64(seen.bytes), m.duration)
	f[originShare.key] = 100 * float64(r.origin.sent.Load()-fetched) / float64(seen.bytes)
	f[tailLatency.key] = percentile(seen.latencies, 99).Seconds() * 1e3
	return f, nil
}

func judgeMix(all standings) (verdicts []verdict) {
	for _, ours := range all.of("vipeer") {
		for _, family := range peers {
			if peer, ok := all.of(family).cheapest(); ok {
				v := judgeLead(ours, peer, mixLeadTarget)
				v.target += fmt.Sprintf(", or over %d%% in the kernel; no stalls", mixKernelShare)
				v.met = (v.met || ours.get(kernelShare) > mixKernelShare) && ours.get(stallCount) == 0
				verdicts = append(verdicts, v)
			}
		}
	}
	return verdicts
}

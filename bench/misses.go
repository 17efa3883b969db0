//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

const (
	// mostMisses ends a run of small objects.
	mostMisses = 20_000
	// missRAM is small, so that a RAM tier cannot pass for the disk in the sample.
	missRAM = 128 * mib
	// smallestMissCache leaves Traffic Server one 128 MiB block beside its directory.
	smallestMissCache = 256 * mib
	// leastStored is the share, in percent, below which a lead in CPU means nothing.
	leastStored = 95
)

var missTargets = []struct {
	peer string
	lead float64
}{{"nginx", 3}, {"trafficserver", 1.8}}

// A missCase fetches a fixed number of new objects through a cache.
type missCase struct {
	size    byteSize
	objects int
	room    capacity
	rate    byteSize // Each second; 0 for no limit.
}

func missContests(o options) (contests []contest, _ error) {
	if least := connections * mib; o.missBytes < least {
		return nil, fmt.Errorf("-miss-bytes %s would leave connections idle; use at least %s", o.missBytes, least)
	}
	if o.missCache < smallestMissCache {
		return nil, fmt.Errorf("-miss-cache %s is too small for Traffic Server; use at least %s", o.missCache, smallestMissCache)
	}
	for _, size := range []byteSize{kib, mib, 1000 * mib} {
		if m := (missCase{size, int(min(o.missBytes/size, mostMisses)), capacity{ram: missRAM, disk: o.missCache}, o.missRate}); m.objects > 0 && m.cacheObjects() > 1 {
			contests = append(contests, m.contest())
		}
	}
	return contests, nil
}

func (m missCase) contest() contest {
	state := "nearly empty"
	if m.evicts() {
		state = "full"
	}
	if m.rate > 0 {
		state += fmt.Sprintf(", at up to %s a second", m.rate)
	}
	c := contest{
		name: m.size.String(),
		about: fmt.Sprintf("%d new objects of %s, over %d connections, into a cache of %s that starts %s.",
			m.objects, m.size, min(connections, m.objects), m.room.disk, state),
		metrics: []metric{cpuPerGB, machinePerGB, requestRate, bitRate, tailLatency, storedShare, kernelShare},
		judge:   m.judge,
	}
	for _, s := range diskServers() {
		e := s.entrant(nil, func(ctx context.Context, r *rig) (figures, error) { return m.measure(ctx, r, s) })
		if s.ramOnly {
			e.remark = "(RAM only)"
		}
		c.entrants = append(c.entrants, e)
	}
	return c
}

func (m missCase) cacheObjects() int { return int(m.room.disk / m.size) }

func (m missCase) evicts() bool { return m.cacheObjects() < m.objects }

func (m missCase) measure(ctx context.Context, r *rig, s cacheServer) (figures, error) {
	server, c, err := s.start(ctx, r, m.room, m.size)
	if err != nil {
		return nil, err
	}
	fill := func(paths []string) (tally, error) {
		paced := c
		paced.rate = m.rate
		load, err := paced.fetchEach(ctx, paths)
		if err != nil {
			return load, err
		}
		return load, s.settle(ctx, r, m.room, server)
	}
	warmUp := min(2*connections, (m.objects+1)/2)
	if m.evicts() {
		warmUp = m.cacheObjects()
	}
	paths, err := r.origin.stock(m.size, warmUp+m.objects)
	if err != nil {
		return nil, err
	}
	if _, err := fill(paths[:warmUp]); err != nil {
		return nil, fmt.Errorf("warming: %w", err)
	}
	paths = paths[warmUp:]

	costs, err := startCosts(server)
	if err != nil {
		return nil, err
	}
	load, err := fill(paths)
	if err != nil {
		return nil, err
	}
	cpu, f, err := costs.read(load.bytes(m.size))
	if err != nil {
		return nil, err
	}
	maps.Copy(f, load.figures(m.size, cpu))
	f[storedShare.key], err = m.percentStored(ctx, r, c, paths)
	return f, err
}

// settle waits for the writes and evictions that outlast the responses.
func (s cacheServer) settle(ctx context.Context, r *rig, room capacity, server *process) error {
	if err := r.syncDisk(); err != nil {
		return err
	}
	err := server.await(ctx, "quiet", func(ctx context.Context) error {
		if s.withinCapacity != nil {
			if err := s.withinCapacity(r, room); err != nil {
				return err
			}
		}
		return checkQuiet(ctx, server)
	})
	return errors.Join(err, r.syncDisk())
}

// checkQuiet looks at the disk as well, since direct writes take little CPU.
func checkQuiet(ctx context.Context, server *process) error {
	const window, idleCPU = 200 * time.Millisecond, 10 * time.Millisecond
	members := server.members()
	written := bytesWritten(members)
	m, err := startMeter(server)
	if err != nil {
		return err
	}
	if err := sleep(ctx, window); err != nil {
		return err
	}
	cpu, err := m.read()
	written = bytesWritten(members) - written
	if err == nil && (cpu > idleCPU || written >= mib) {
		return fmt.Errorf("it used %s of CPU and wrote %s in %s", cpu, written, window)
	}
	return err
}

// percentStored asks again for a sample of the latest objects, from no further
// back than half the cache, where any eviction policy should still have them.
func (m missCase) percentStored(ctx context.Context, r *rig, c client, paths []string) (float64, error) {
	const sampleSize = 100
	recent := paths[max(0, len(paths)-m.cacheObjects()/2):]
	count := min(sampleSize, len(recent))
	c.connections = 1
	var stored int
	for i := range count {
		path := recent[i*len(recent)/count]
		refetches, err := r.origin.requestsDuring(func() error {
			_, err := c.fetchEach(ctx, []string{path})
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("sampling: %w", err)
		}
		if refetches == 0 {
			stored++
		}
	}
	return 100 * float64(stored) / float64(count), nil
}

func (m missCase) judge(all standings) []verdict {
	var verdicts []verdict
	for _, ours := range all.of("vipeer") {
		storedEnough := ours.get(storedShare) >= leastStored
		for _, target := range missTargets {
			if peer, ok := all.of(target.peer).cheapest(); ok {
				if m.size != mib {
					verdicts = append(verdicts, judgeLead(ours, peer, 0))
					continue
				}
				v := judgeLead(ours, peer, target.lead)
				v.target += fmt.Sprintf(" with %d%% stored", leastStored)
				v.met = v.met && storedEnough
				verdicts = append(verdicts, v)
			}
		}
	}
	return verdicts
}

//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	missSize = mib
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
}{{"nginx", 3}, {"trafficserver", 1.5}}

// A missCase fetches a fixed number of new objects through a cache.
type missCase struct {
	objects int
	room    capacity
}

func missContests(o options) ([]contest, error) {
	if least := connections * missSize; o.missBytes < least {
		return nil, fmt.Errorf("-miss-bytes %s would leave connections idle; use at least %s", o.missBytes, least)
	}
	if o.missCache < smallestMissCache {
		return nil, fmt.Errorf("-miss-cache %s is too small for Traffic Server; use at least %s", o.missCache, smallestMissCache)
	}
	m := missCase{objects: int(o.missBytes / missSize), room: capacity{ram: missRAM, disk: o.missCache}}
	state := "nearly empty"
	if m.evicts() {
		state = "full"
	}
	c := contest{
		name: missSize.String(),
		about: fmt.Sprintf("%d new objects of %s, over %d connections, into a cache of %s that starts %s.",
			m.objects, missSize, connections, m.room.disk, state),
		metrics: []metric{cpuPerGB, machinePerGB, bitRate, tailLatency, storedShare},
		judge:   judgeMisses,
	}
	for _, s := range cacheServers() {
		if s.ramOnly && s.program == vipeerProgram {
			continue
		}
		e := entrant{
			name:    s.name,
			needs:   []program{s.program},
			measure: func(ctx context.Context, r *rig) (figures, error) { return m.measure(ctx, r, s) },
		}
		if s.ramOnly {
			e.remark = "(RAM only)"
		}
		c.entrants = append(c.entrants, e)
	}
	return []contest{c}, nil
}

func (m missCase) cacheObjects() int { return int(m.room.disk / missSize) }

func (m missCase) evicts() bool { return m.cacheObjects() < m.objects }

func (m missCase) measure(ctx context.Context, r *rig, s cacheServer) (figures, error) {
	server, c, err := s.start(ctx, r, m.room, missSize)
	if err != nil {
		return nil, err
	}
	fill := func(paths []string) (tally, error) {
		load, err := c.fetchEach(ctx, paths)
		if err != nil {
			return load, err
		}
		return load, m.settle(ctx, r, s, server)
	}
	warmUp := 2 * connections
	if m.evicts() {
		warmUp = m.cacheObjects()
	}
	paths, err := r.origin.stock(missSize, warmUp+m.objects)
	if err != nil {
		return nil, err
	}
	if _, err := fill(paths[:warmUp]); err != nil {
		return nil, fmt.Errorf("warming: %w", err)
	}
	paths = paths[warmUp:]

	serverMeter, meterErr := startMeter(server)
	machineBefore, machineErr := machineCPU()
	if err := errors.Join(meterErr, machineErr); err != nil {
		return nil, err
	}
	load, err := fill(paths)
	if err != nil {
		return nil, err
	}
	machineAfter, machineErr := machineCPU()
	cpu, meterErr := serverMeter.read()
	if err := errors.Join(meterErr, machineErr); err != nil {
		return nil, err
	}

	f := load.figures(missSize, cpu)
	f[machinePerGB.key] = msPerGB(machineAfter-machineBefore, load.bytes(missSize))
	f[storedShare.key], err = m.percentStored(ctx, r, c, paths)
	return f, err
}

// settle waits for the writes and evictions that outlast the responses.
func (m missCase) settle(ctx context.Context, r *rig, s cacheServer, server *process) error {
	if err := r.syncDisk(); err != nil {
		return err
	}
	err := server.await(ctx, "quiet", func(ctx context.Context) error {
		if s.withinCapacity != nil {
			if err := s.withinCapacity(r, m.room); err != nil {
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
	if err == nil && (cpu > idleCPU || written >= missSize) {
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

func judgeMisses(all standings) []verdict {
	var verdicts []verdict
	for _, ours := range all.of("vipeer") {
		storedEnough := ours.get(storedShare) >= leastStored
		for _, target := range missTargets {
			if peer, ok := all.of(target.peer).cheapest(); ok {
				v := judgeLead(ours, peer, target.lead)
				v.target += fmt.Sprintf(" with %d%% stored", leastStored)
				v.met = v.met && storedEnough
				verdicts = append(verdicts, v)
			}
		}
	}
	return verdicts
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

const (
	hitObjects = 200
	saturated  = "saturated"
	// largestHit lets all the objects fit in hitCapacity's RAM.
	largestHit = 4 * mib
)

var hitCapacity = capacity{ram: 1 * gib, disk: 4 * gib}

// hitTargets is the lead wanted over the best peer, by case.
var hitTargets = map[string]float64{"4KiB": 1.4, "64KiB": 1.15, "1MiB": 1.1, saturated: 1}

// A hitCase is one size under one load generator.
type hitCase struct {
	name     string
	size     byteSize
	duration time.Duration
}

func hitContests(o options) ([]contest, error) {
	var contests []contest
	for _, name := range o.sizes {
		h := hitCase{name: name, size: mib, duration: o.duration}
		if name != saturated {
			if err := h.size.Set(name); err != nil {
				return nil, fmt.Errorf("-sizes: %w", err)
			}
			h.name = h.size.String()
		}
		if h.size > largestHit {
			return nil, fmt.Errorf("-sizes: %d objects of %s would not stay in RAM; use at most %s", hitObjects, name, largestHit)
		}
		contests = append(contests, h.contest())
	}
	return contests, nil
}

func (h hitCase) contest() contest {
	generator, tools, cost := "wrk", []program{wrkProgram}, cpuPerHit
	if h.name == saturated {
		generator, tools = "a client that discards bodies unread", nil
	}
	if h.size >= mib {
		cost = cpuPerGB
	}
	c := contest{
		name: h.name,
		about: fmt.Sprintf("%d objects of %s, over %d connections for %s, from %s.",
			hitObjects, h.size, connections, h.duration, generator),
		metrics: []metric{hitsPerCPU, cost, requestRate, bitRate, tailLatency, coreUse},
		judge:   h.judge,
	}
	for _, s := range cacheServers() {
		c.entrants = append(c.entrants, entrant{
			name:    s.name,
			needs:   append([]program{s.program}, tools...),
			measure: func(ctx context.Context, r *rig) (figures, error) { return h.measure(ctx, r, s) },
		})
	}
	return c
}

func (h hitCase) measure(ctx context.Context, r *rig, s cacheServer) (figures, error) {
	server, c, err := s.start(ctx, r, hitCapacity, h.size)
	if err != nil {
		return nil, err
	}
	paths, err := warm(ctx, r, c, hitObjects)
	if err != nil {
		return nil, err
	}

	m, err := startMeter(server)
	if err != nil {
		return nil, err
	}
	var load tally
	err = r.origin.untouchedBy(func() (err error) {
		if h.name == saturated {
			load, err = c.fetchRandom(ctx, paths, h.duration)
		} else {
			load, err = runWrk(ctx, r, c, paths, h.duration)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	cpu, err := m.read()
	if err != nil {
		return nil, err
	}

	f := load.figures(h.size, cpu)
	f[hitsPerCPU.key] = float64(load.requests) / cpu.Seconds()
	f[cpuPerHit.key] = 1e6 / f[hitsPerCPU.key]
	f[coreUse.key] = 100 * cpu.Seconds() / load.elapsed.Seconds()
	return f, nil
}

func (h hitCase) judge(all standings) []verdict {
	var verdicts []verdict
	for _, ours := range all.of("vipeer") {
		if peer, ok := all.of("nginx", "varnish", "trafficserver").cheapest(); ok {
			verdicts = append(verdicts, judgeLead(ours, peer, hitTargets[h.name]))
		}
		if peer, ok := all.of("nginx").cheapest(); ok {
			verdicts = append(verdicts, verdict{
				subject:  fmt.Sprintf("%s against %s, p99", ours.server, peer.server),
				measured: fmt.Sprintf("%.2f ms", ours.get(tailLatency)),
				target:   fmt.Sprintf("at most %.2f ms", peer.get(tailLatency)),
				met:      ours.get(tailLatency) <= peer.get(tailLatency),
			})
		}
	}
	return verdicts
}

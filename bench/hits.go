//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
var hitTargets = map[string]float64{"4KiB": 1.6, "64KiB": 1.3, "1MiB": 1.2, saturated: 1.2}

// bareShare is the share of the bare server's hits that also meets a target.
const bareShare = 0.95

// A generator asks for objects until the time is up.
type generator struct {
	name  string
	needs []program
	run   func(ctx context.Context, r *rig, c client, paths []string, duration time.Duration) (tally, error)
}

var discardingGenerator = generator{
	name: "a client that discards bodies unread",
	run: func(ctx context.Context, _ *rig, c client, paths []string, duration time.Duration) (tally, error) {
		return c.fetchRandom(ctx, paths, duration)
	},
}

// A hitCase is one size under one load generator.
type hitCase struct {
	name                 string
	size                 byteSize
	part                 byteSize // What a request gets, if not all.
	objects, connections int      // If not the usual.
	bothCores            bool     // The server may use the load's core too.
	duration             time.Duration
	generator            generator
	target               float64 // The lead wanted over the best peer, or 0 for none.
}

func hitContests(o options) ([]contest, error) {
	var contests []contest
	for _, name := range o.sizes {
		h := hitCase{name: name, size: mib, duration: o.duration, generator: discardingGenerator}
		if name != saturated {
			if err := h.size.Set(name); err != nil {
				return nil, fmt.Errorf("-sizes: %w", err)
			}
			h.name, h.generator = h.size.String(), wrkGenerator
		}
		if h.size > largestHit {
			return nil, fmt.Errorf("-sizes: %d objects of %s would not stay in RAM; use at most %s", hitObjects, name, largestHit)
		}
		h.target = hitTargets[h.name]
		contests = append(contests, h.contest(append(cacheServers(), bareServer(h.size)), h.judgeCPUAndTail))
	}
	return contests, nil
}

func (h hitCase) contest(servers []cacheServer, judge func(standings) []verdict) contest {
	cost := cpuPerHit
	if cmp.Or(h.part, h.size) >= mib {
		cost = cpuPerGB
	}
	c := contest{
		name: h.name,
		about: fmt.Sprintf("%d objects of %s, over %d connections for %s, from %s.",
			cmp.Or(h.objects, hitObjects), h.size, cmp.Or(h.connections, connections), h.duration, h.generator.name),
		metrics: []metric{hitsPerCPU, cost, requestRate, bitRate, tailLatency, coreUse, kernelShare},
		judge:   judge,
	}
	for _, s := range servers {
		c.entrants = append(c.entrants, s.entrant(h.generator.needs, func(ctx context.Context, r *rig) (figures, error) { return h.measure(ctx, r, s) }))
	}
	return c
}

func (h hitCase) measure(ctx context.Context, r *rig, s cacheServer) (figures, error) {
	if h.bothCores {
		r.serverCore = bothCores
	}
	server, c, err := s.start(ctx, r, hitCapacity, h.size)
	if err != nil {
		return nil, err
	}
	c.connections = min(connections, cmp.Or(h.connections, connections))
	paths, err := warm(ctx, r, c, cmp.Or(h.objects, hitObjects))
	if err != nil {
		return nil, err
	}
	c.connections = cmp.Or(h.connections, connections)
	return h.meter(ctx, r, server, c, paths)
}

// meter puts the load on a warm server.
func (h hitCase) meter(ctx context.Context, r *rig, server *process, c client, paths []string) (figures, error) {
	costs, err := startCosts(server)
	if err != nil {
		return nil, err
	}
	var load tally
	err = r.origin.untouchedBy(func() (err error) {
		load, err = h.generator.run(ctx, r, c, paths, h.duration)
		return err
	})
	if err != nil {
		return nil, err
	}
	size := cmp.Or(h.part, c.size)
	cpu, f, err := costs.read(load.bytes(size))
	if err != nil {
		return nil, err
	}
	maps.Copy(f, load.figures(size, cpu))
	f[hitsPerCPU.key] = float64(load.requests) / cpu.Seconds()
	f[cpuPerHit.key] = 1e6 / f[hitsPerCPU.key]
	f[coreUse.key] = 100 * cpu.Seconds() / load.elapsed.Seconds()
	return f, nil
}

func (h hitCase) judgeCPU(all standings) []verdict {
	var verdicts []verdict
	for _, ours := range all.of("vipeer") {
		if peer, ok := all.of(peers...).cheapest(); ok {
			v := judgeLead(ours, peer, h.target)
			if bare, ok := all.of(bareName).cheapest(); ok && h.target > 0 {
				near := judgeLead(ours, bare, bareShare)
				v.measured, v.target, v.met = v.measured+", "+near.measured+" bare", v.target+", or "+near.target+" bare", v.met || near.met
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

func (h hitCase) judgeCPUAndTail(all standings) []verdict {
	verdicts := h.judgeCPU(all)
	for _, ours := range all.of("vipeer") {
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

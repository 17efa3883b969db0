//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

const (
	simName = "sim"

	transitSize = 64 * kib
	// transitRecord is what either cache takes for an object: a label or a header opens one more block.
	transitRecord = transitSize + 4*kib
	// The reference network's proportions, for each object of room at a node.
	objectsPerRoom, requestsPerRoom = 100, 2000
	transitSeed                     = 1
	mostTransitRoom                 = 4096
	// holdingSamples is how often the stores are measured after the warm-up.
	holdingSamples = 20

	simTolerance  = 0.05
	transitTarget = 0.62
)

var (
	originBytes   = metric{"origin_mb", "Origin, MB", 0}
	originShare   = metric{"origin_percent", "Of requested, %", 1}
	unstoredBytes = metric{"unstored_mb", "With the PoP's hold, MB", 0}
	meanHeld      = metric{"held_objects_mean", "Objects at a node", 1}
	leastHeld     = metric{"held_objects_least", "Least", 0}
	mostHeld      = metric{"held_objects_most", "Most", 0}
	mostHeldBytes = metric{"held_mib_most", "Most, MiB", 2}
)

// A transitCase is the reference network and its workload, scaled to a room in objects at each node.
type transitCase struct{ room int }

func transitContests(o options) ([]contest, error) {
	if o.transitRoom < keysPerPage || o.transitRoom > mostTransitRoom || o.transitRoom%keysPerPage != 0 {
		return nil, fmt.Errorf("-transit-room %d: nginx cannot be held to that; use a multiple of %d up to %d", o.transitRoom, keysPerPage, mostTransitRoom)
	}
	t := transitCase{o.transitRoom}
	return []contest{{
		name: "Zipf 0.8",
		about: fmt.Sprintf("%d requests for %d objects of %s, the first half as warm-up, through 11 caches of %s: room for %d objects each. One round.",
			t.room*requestsPerRoom, t.room*objectsPerRoom, transitSize, t.storage(), t.room),
		once:    true,
		metrics: []metric{originBytes, originShare, unstoredBytes, meanHeld, leastHeld, mostHeld, mostHeldBytes},
		entrants: []entrant{
			t.replayed("vipeer-ram", vipeerProgram, startVipeerTree), t.simulated("repprob"),
			t.replayed("nginx", nginxProgram, startNginxTree), t.simulated("lce"),
		},
		judge: judgeTransit,
	}}, nil
}

func (t transitCase) storage() byteSize { return byteSize(t.room) * transitRecord }

// prepare returns the same trace whatever the storage, with the paths that the origin serves.
func (t transitCase) prepare(storage byteSize) (*fleet.Fleet, *workload.Trace, error) {
	f, err := referenceFleet(storage)
	if err != nil {
		return nil, nil, err
	}
	spec := workload.Spec{Kind: "zipf", Alpha: new(0.8), Size: fleet.Size(transitSize), Objects: t.room * objectsPerRoom, Requests: t.room * requestsPerRoom}
	trace, err := workload.Generate(spec, sim.NetworkOf(f), transitSeed)
	if err != nil {
		return nil, nil, err
	}
	for i, o := range trace.Objects {
		trace.Objects[i].Path = fmt.Sprintf("%d/%s", o.Bytes, o.Path)
	}
	return f, trace, nil
}

// simulated has room for as many objects as the real caches, and so fewer bytes:
// the simulator's stores have no overhead.
func (t transitCase) simulated(strategy string) entrant {
	return entrant{name: simName + "-" + strategy, measure: func(ctx context.Context, _ *rig) (figures, error) {
		f, trace, err := t.prepare(byteSize(t.room) * transitSize)
		if err != nil {
			return nil, err
		}
		result, err := sim.Run(ctx, sim.Config{Fleet: f, Trace: trace, Strategy: fleet.Caching{Strategy: strategy}, Warmup: 0.5, Seed: transitSeed})
		if err != nil {
			return nil, err
		}
		return originFigures(result.OriginBytes, result.RequestedBytes), nil
	}}
}

func (t transitCase) replayed(name string, p program, start func(context.Context, *rig, *fleet.Fleet) (tree, error)) entrant {
	return entrant{name: name, needs: []program{p}, measure: func(ctx context.Context, r *rig) (figures, error) {
		f, trace, err := t.prepare(t.storage())
		if err != nil {
			return nil, err
		}
		if _, err := r.origin.stock(transitSize, 0); err != nil {
			return nil, err
		}
		caches, err := start(ctx, r, f)
		if err != nil {
			return nil, err
		}
		return measureTransit(ctx, r.origin, caches, trace)
	}}
}

func measureTransit(ctx context.Context, o *origin, caches tree, trace *workload.Trace) (figures, error) {
	viewers := replay{objects: trace.Objects}
	for _, name := range trace.Edges {
		viewers.edges = append(viewers.edges, string(caches.Node(name).HTTP))
	}
	warmUp, counted := trace.Requests[:len(trace.Requests)/2], trace.Requests[len(trace.Requests)/2:]
	if err := viewers.play(ctx, warmUp); err != nil {
		return nil, fmt.Errorf("warming: %w", err)
	}

	var held []holding
	var fetches int64
	unstored, err := caches.unstoredDuring(ctx, func() (err error) {
		fetches, err = o.requestsDuring(func() error {
			for part := range slices.Chunk(counted, len(counted)/holdingSamples) {
				if err := viewers.play(ctx, part); err != nil {
					return err
				}
				now, err := caches.holdings(ctx)
				if held = append(held, now...); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	// An object is smaller than a chunk, so each fetch is of a whole one.
	f := originFigures(fetches*int64(transitSize), int64(len(counted))*int64(transitSize))
	if caches.unstored != nil {
		f[unstoredBytes.key] = unstored / 1e6
	}
	f.addHoldings(held)
	return f, nil
}

func originFigures(fetched, requested int64) figures {
	return figures{originBytes.key: float64(fetched) / 1e6, originShare.key: 100 * float64(fetched) / float64(requested)}
}

func (f figures) addHoldings(held []holding) {
	f[leastHeld.key] = math.Inf(1)
	for _, h := range held {
		f[meanHeld.key] += h.objects / float64(len(held))
		f[leastHeld.key], f[mostHeld.key] = min(f[leastHeld.key], h.objects), max(f[mostHeld.key], h.objects)
		f[mostHeldBytes.key] = max(f[mostHeldBytes.key], h.bytes/float64(mib))
	}
}

// judgeTransit judges ViPeeR twice: by what the origin sent, and as if it had also
// sent what the PoP answered from its buffers, which the others do not have.
func judgeTransit(all standings) (verdicts []verdict) {
	for _, ours := range all.of("vipeer") {
		for _, m := range []metric{originBytes, unstoredBytes} {
			subject := ours.server
			if m == unstoredBytes {
				subject += ", charged for the hold,"
			}
			for _, model := range all.of("sim-repprob") {
				v, gap := compareWithModel(subject, ours.get(m), model)
				v.target, v.met = fmt.Sprintf("within %g%%", 100*simTolerance), math.Abs(gap) <= simTolerance
				verdicts = append(verdicts, v)
			}
			for _, peer := range all.of("nginx") {
				share := ours.get(m) / peer.get(originBytes)
				verdicts = append(verdicts, verdict{subject + " against " + peer.server, fmt.Sprintf("%.3f", share), fmt.Sprint("at most ", transitTarget), share <= transitTarget})
			}
		}
	}
	for _, peer := range all.of("nginx") {
		for _, model := range all.of("sim-lce") {
			v, _ := compareWithModel(peer.server, peer.get(originBytes), model)
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

func compareWithModel(subject string, megabytes float64, model standing) (v verdict, gap float64) {
	gap = megabytes/model.get(originBytes) - 1
	return verdict{subject: subject + " against " + model.server, measured: fmt.Sprintf("%+.1f%%", 100*gap)}, gap
}

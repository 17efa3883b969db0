package experiment

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/lab"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// Runs go side by side while they fit in memoryBudget, by these rough sizes. A larger one goes alone.
const memoryBudget, requestBytes, objectBytes = 4 << 30, 24, 500

// Progress is how far the simulator is.
type Progress struct {
	Runs     int
	Done     float64 // Runs, and parts of them.
	Requests int64   // Of all runs, with their warm-up.
}

// Simulate runs the experiment on all cores. The results do not depend on how many
// there are. progress is called by one run at a time.
func (e *Experiment) Simulate(ctx context.Context, progress func(Progress)) (*Results, error) {
	e, err := e.complete()
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	memory := semaphore.NewWeighted(memoryBudget)
	var mu sync.Mutex
	soFar := Progress{Runs: e.runs()}
	runs, err := e.each(Workload.requests, func(run *Run, config sim.Config) error {
		requests := len(config.Trace.Requests)
		needs := int64(min(memoryBudget, requests*requestBytes+len(config.Trace.Objects)*objectBytes))
		if err := memory.Acquire(ctx, needs); err != nil {
			return err
		}
		config.Progress = func(more int) {
			mu.Lock()
			defer mu.Unlock()
			soFar.Requests += int64(more)
			soFar.Done += float64(more) / float64(max(1, requests))
			progress(soFar)
		}
		group.Go(func() (err error) {
			defer memory.Release(needs)
			run.Sim, err = sim.Run(ctx, config)
			return e.name(run, err)
		})
		return nil
	})
	if err := cmp.Or(group.Wait(), err); err != nil {
		return nil, err
	}
	return e.results(runs, nil), nil
}

// Emulate runs the experiment on real nodes, one run at a time. Of options it keeps
// Mininet, Prompt and Progress. begin is told of each run, counted from 1.
func (e *Experiment) Emulate(ctx context.Context, options lab.Config, begin func(p Point, run, runs int)) (*Results, error) {
	requests, plain := Workload.requests, len(e.Workloads) == 0
	e, err := e.complete()
	if err != nil {
		return nil, err
	}
	if plain { // The lab has viewers of its own.
		requests = func(Workload, *fleet.Fleet, uint64) (*workload.Trace, error) { return nil, nil }
		e.Workloads[0] = Workload{Name: "viewers", Warmup: cmp.Or(e.Warmup, new(traceWarmup))}
	}
	settings := Lab{cmp.Or(e.Lab.Duration, fleet.Duration(lab.DefaultDuration)), cmp.Or(e.Lab.Viewers, lab.DefaultViewers)}
	options.Duration, options.Viewers = time.Duration(settings.Duration), settings.Viewers
	begun := 0
	runs, err := e.each(requests, func(run *Run, c sim.Config) (err error) {
		begun++
		begin(run.Point, begun, e.runs())
		options.Fleet, options.Trace, options.Strategy, options.Scale = c.Fleet, c.Trace, c.Strategy, c.Scale
		options.Warmup, options.Seed, options.Failures = c.Warmup, c.Seed, c.Failures
		run.Lab, err = lab.Run(ctx, options)
		return e.name(run, err)
	})
	if err != nil {
		return nil, err
	}
	return e.results(runs, &settings), nil
}

// each starts every run. The runs of a workload and a seed share one trace, so
// that they can be compared in pairs, and it is made only when they are due.
func (e *Experiment) each(requests func(Workload, *fleet.Fleet, uint64) (*workload.Trace, error), start func(*Run, sim.Config) error) (runs []*Run, err error) {
	for _, w := range e.Workloads {
		for _, seed := range e.Seeds {
			trace, err := requests(w, e.Fleet, seed)
			if err != nil {
				return nil, err
			}
			for _, size := range e.Sizes {
				for _, strategy := range e.Strategies {
					run := &Run{Point: Point{w.Name, strategy.String(), size}, Seed: seed, Warmup: float64(*w.Warmup)}
					if runs = append(runs, run); trace != nil {
						run.Notes = trace.Notes
					}
					if err := start(run, sim.Config{
						Fleet: size.apply(e.Fleet), Trace: trace, Strategy: strategy, Scale: size.Times,
						Warmup: run.Warmup, Seed: seed, Failures: e.Failures,
					}); err != nil {
						return nil, err
					}
				}
			}
		}
	}
	return runs, nil
}

// name says which of several runs an error is of.
func (e *Experiment) name(run *Run, err error) error {
	if err == nil || e.runs() == 1 {
		return err
	}
	return fmt.Errorf("%s, seed %d: %w", run.Point, run.Seed, err)
}

// Trace returns the requests of an experiment that has one workload and one seed.
func (e *Experiment) Trace() (*workload.Trace, error) {
	e, err := e.complete()
	if err != nil {
		return nil, err
	} else if traces := len(e.Workloads) * len(e.Seeds); traces > 1 {
		return nil, fmt.Errorf("the experiment has %d traces; choose one with --workload and --seed", traces)
	}
	return e.Workloads[0].requests(e.Fleet, e.Seeds[0])
}

package jobsim

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// Simulate runs each scheduler with each seed, and calls progress after each run.
func Simulate(o Options, progress func(done, runs int)) (*Results, error) {
	if err := o.complete(); err != nil {
		return nil, err
	}
	runs := len(o.Schedulers) * len(o.Seeds)
	if o.Trace != nil && len(o.Trace.rows)*runs > mostKept {
		return nil, fmt.Errorf("%d runs of %d jobs are over the limit of %d jobs in all; use fewer seeds or schedulers", runs, len(o.Trace.rows), mostKept)
	}
	r := &Results{Options: o, Summaries: make([]Summary, len(o.Schedulers))}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(runtime.GOMAXPROCS(0))
	var counting sync.Mutex
	done := 0
	for i, name := range o.Schedulers {
		r.Summaries[i] = Summary{Scheduler: name, Runs: make([]Run, len(o.Seeds))}
		for k, seed := range o.Seeds {
			group.Go(func() (err error) {
				if failed.Err() != nil {
					return nil
				}
				if r.Summaries[i].Runs[k], err = o.run(name, seed); err != nil {
					return err
				}
				counting.Lock()
				defer counting.Unlock()
				done++
				progress(done, runs)
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range r.Summaries {
		r.Summaries[i].summarize()
	}
	return r, nil
}

func (o *Options) run(scheduler string, seed uint64) (Run, error) {
	if o.Fluid {
		return o.runFluid(scheduler, seed)
	}
	jobs, err := o.jobs(seed)
	if err != nil {
		return Run{}, err
	}
	apps := usualApps
	for _, j := range jobs {
		apps = max(apps, j.app+1)
	}
	w := &world{hardware: newHardware(o.Cluster, apps, stream(seed, forMachines)), jobs: jobs, users: o.Cluster.Users, seed: seed, budgets: map[int]float64{}}
	for _, j := range jobs {
		w.budgets[j.workflow] += o.Budget * j.seconds() // On the slowest type, a second costs 1.
	}
	if scheduler == Oracle {
		w.cluster = schedule.NewOracle(w.speedByName())
	} else if w.cluster, err = schedule.New(scheduler, stream(seed, forScheduler)); err != nil {
		return Run{}, err
	}
	if err := w.run(); err != nil {
		return Run{}, fmt.Errorf("%s: %w", scheduler, err)
	}
	return w.result(o), nil
}

func (o *Options) jobs(seed uint64) ([]job, error) {
	if g, generated := o.generator(); generated {
		return g.jobs(stream(seed, forWorkload)), nil
	}
	const fix = "use fewer --machines or --slots, a lower --load, or a part of the trace"
	jobs, tasks := o.Trace.jobs(o.Load*float64(o.Cluster.Machines*o.Cluster.Slots)), 0
	for _, j := range jobs {
		if tasks += j.maps + j.reduces; j.maps+j.reduces > schedule.MostTasks {
			return nil, fmt.Errorf("%s: scaled to the cluster, job %q has more than %d tasks, which is the limit; %s", o.Workload, j.name, schedule.MostTasks, fix)
		} else if tasks > MostTasks {
			return nil, fmt.Errorf("%s: scaled to the cluster, the jobs have more than %d tasks, which is the limit; %s", o.Workload, MostTasks, fix)
		}
	}
	return jobs, nil
}

func (o *Options) runFluid(discipline string, seed uint64) (Run, error) {
	scale, random := o.Trace.secondsPerByte(o.Load), stream(seed, forErrors)
	jobs := make([]fluidJob, len(o.Trace.rows))
	for i, r := range o.Trace.rows {
		size := r.size() * scale
		jobs[i] = fluidJob{arrival: r.arrival, size: size, demand: 1, estimate: size * logNormal(random, o.SizeError)}
	}
	ends, err := runFluid(discipline, jobs)
	if err != nil {
		return Run{}, fmt.Errorf("%s: %w", discipline, err)
	}
	results := make([]JobResult, len(jobs))
	for i, j := range jobs {
		results[i] = JobResult{o.Trace.rows[i].name, j.arrival, j.size, ends[i] - j.arrival, o.classOf(j.size)}
	}
	return newRun(seed, discipline, results), nil
}

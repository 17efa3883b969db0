package jobsim

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// A Metric is a figure of a run, by its name in JSON. Times are in seconds.
type Metric string

// The metrics. A job's sojourn is the time from its arrival to its end.
const (
	MeanSojourn   Metric = "mean_sojourn"
	MedianSojourn Metric = "median_sojourn"
	P95Sojourn    Metric = "p95_sojourn"
	MaxSojourn    Metric = "max_sojourn"
	SmallSojourn  Metric = "mean_sojourn_small"
	MediumSojourn Metric = "mean_sojourn_medium"
	LargeSojourn  Metric = "mean_sojourn_large"

	// These need machines.
	MeanTask    Metric = "mean_task" // How long a task runs.
	Locality    Metric = "locality"  // The share of map tasks that ran beside their input.
	Suspensions Metric = "suspensions"

	// These are means over workflows.
	Makespan Metric = "mean_makespan"
	Cost     Metric = "mean_cost"   // As a multiple of the cost on the slowest machines.
	Overrun  Metric = "over_budget" // The share of workflows that cost more than their budget.
)

// A Class is jobs of like size.
type Class uint8

// Classes are the names of the classes, and classMetrics their mean sojourns.
var (
	Classes      = []string{"small", "medium", "large"}
	classMetrics = []Metric{SmallSojourn, MediumSojourn, LargeSojourn}
)

// ClassBounds returns the sizes from which a job is medium and large.
func (o *Options) ClassBounds() (medium, large float64, unit string) {
	if o.Fluid {
		return 0.1, 10, "seconds of work"
	}
	return 10, 100, "tasks"
}

func (o *Options) classOf(size float64) Class {
	switch medium, large, _ := o.ClassBounds(); {
	case size >= large:
		return 2
	case size >= medium:
		return 1
	}
	return 0
}

// Results are those of all schedulers, in the order in which they were named.
type Results struct {
	Options   Options
	Summaries []Summary
}

// A Summary is one scheduler's runs, one for each seed.
type Summary struct {
	Scheduler string
	Metrics   map[Metric]experiment.Estimate
	Runs      []Run
}

// A Run is one scheduler with one seed.
type Run struct {
	Seed     uint64
	Settings string
	Values   map[Metric]float64
	Jobs     []JobResult // The same ones, in the same order, for every scheduler.
}

// A JobResult is what became of a job.
type JobResult struct {
	Name                   string
	Arrival, Size, Sojourn float64 // Its size is in slot-seconds.
	Class                  Class
}

// sojournsOf returns those of the jobs that match, from the shortest up.
func sojournsOf(jobs []JobResult, match func(JobResult) bool) (sojourns []float64) {
	for _, j := range jobs {
		if match(j) {
			sojourns = append(sojourns, j.Sojourn)
		}
	}
	slices.Sort(sojourns)
	return sojourns
}

func newRun(seed uint64, settings string, jobs []JobResult) Run {
	all := sojournsOf(jobs, func(JobResult) bool { return true })
	values := map[Metric]float64{
		MeanSojourn: stat.Mean(all, nil), MedianSojourn: stat.Quantile(0.5, stat.Empirical, all, nil),
		P95Sojourn: stat.Quantile(0.95, stat.Empirical, all, nil), MaxSojourn: all[len(all)-1],
	}
	for class, m := range classMetrics {
		if some := sojournsOf(jobs, func(j JobResult) bool { return j.Class == Class(class) }); len(some) > 0 {
			values[m] = stat.Mean(some, nil)
		}
	}
	return Run{seed, settings, values, jobs}
}

// An outcome is what a world counts as it runs.
type outcome struct {
	ends, costs                               []float64 // By job.
	tasks, localMaps, remoteMaps, suspensions int
	taskSeconds                               float64
}

func (w *world) result(o *Options) Run {
	jobs := make([]JobResult, len(w.jobs))
	for i, j := range w.jobs {
		jobs[i] = JobResult{j.name, j.arrival, j.seconds(), w.ends[i] - j.arrival, o.classOf(float64(j.maps + j.reduces))}
	}
	r := newRun(w.seed, w.cluster.Scheduler(), jobs)
	r.Values[MeanTask], r.Values[Suspensions] = w.taskSeconds/float64(w.tasks), float64(w.suspensions)
	if maps := w.localMaps + w.remoteMaps; maps > 0 {
		r.Values[Locality] = float64(w.localMaps) / float64(maps)
	}
	w.addWorkflows(r.Values)
	return r
}

// addWorkflows relies on the jobs of a workflow arriving together, and in their order.
func (w *world) addWorkflows(values map[Metric]float64) {
	count := w.jobs[len(w.jobs)-1].workflow
	totals := make([]struct{ makespan, cost, cheapest float64 }, count+1)
	for i, j := range w.jobs {
		t := &totals[j.workflow]
		t.makespan, t.cost, t.cheapest = max(t.makespan, w.ends[i]-j.arrival), t.cost+w.costs[i], t.cheapest+j.seconds()
	}
	over := 0.0
	for i, t := range totals[1:] {
		values[Makespan] += t.makespan / float64(count)
		values[Cost] += t.cost / t.cheapest / float64(count)
		if t.cost > w.budgets[i+1] {
			over++
		}
	}
	if w.budgets[1] > 0 {
		values[Overrun] = over / float64(count)
	}
}

func (s *Summary) summarize() {
	samples := map[Metric][]float64{}
	for _, run := range s.Runs {
		for m, value := range run.Values {
			samples[m] = append(samples[m], value)
		}
	}
	s.Metrics = map[Metric]experiment.Estimate{}
	for m, values := range samples {
		s.Metrics[m] = experiment.EstimateOf(values)
	}
}

// JSON returns the results as a value to encode. Each scheduler has the means of its metrics
// over the seeds. The first scheduler's are at the top as well, for scripts that name one.
func (r *Results) JSON() map[string]any {
	var each []map[string]any
	for _, s := range r.Summaries {
		each = append(each, s.json())
	}
	top := r.Summaries[0].json()
	top["options"], top["jobs"], top["results"] = r.Options, len(r.Summaries[0].Runs[0].Jobs), each
	return top
}

func (s Summary) json() map[string]any {
	fields, margins := map[string]any{"scheduler": s.Scheduler, "settings": s.Runs[0].Settings}, map[Metric]float64{}
	for m, e := range s.Metrics {
		if fields[string(m)] = e.Mean; e.Margin != nil {
			margins[m], fields["ci95"] = *e.Margin, margins
		}
	}
	return fields
}

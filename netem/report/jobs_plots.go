package report

import (
	"math"
	"slices"
	"sort"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/jobsim"
)

// samples returns values of each scheduler's jobs, over all seeds. Value is also given the
// same job under the first scheduler, and returns false to leave a job out.
func (s jobStudy) samples(value func(j, underFirst jobsim.JobResult) (float64, bool)) [][]float64 {
	return collect(s.Summaries, func(one jobsim.Summary) (values []float64) {
		for seed, run := range one.Runs {
			for i, j := range run.Jobs {
				if v, counts := value(j, s.Summaries[0].Runs[seed].Jobs[i]); counts {
					values = append(values, v)
				}
			}
		}
		slices.Sort(values)
		return values
	})
}

func (s jobStudy) sojournFigures() []*figure {
	all := s.samples(func(j, _ jobsim.JobResult) (float64, bool) { return j.Sojourn, true })
	figures := []*figure{s.ecdf("Sojourn time (s, log scale)", sojournRange, all).called("sojourn", "All jobs.")}
	for class, name := range jobsim.Classes {
		some := s.samples(func(j, _ jobsim.JobResult) (float64, bool) { return j.Sojourn, j.Class == jobsim.Class(class) })
		if n := len(some[0]); n > 0 && n < len(all[0]) {
			figures = append(figures, s.ecdf("Sojourn time of "+name+" jobs (s, log scale)", sojournRange, some).called("sojourn-"+name, "The "+name+" jobs, "+fixed(100*float64(n)/float64(len(all[0])), 1)+"% of all."))
		}
	}
	return figures
}

func (s jobStudy) comparisons() []*figure {
	bars := func(m jobsim.Metric, q quantity) *figure {
		return barChart(q, collect(s.Summaries, func(one jobsim.Summary) series {
			return series{label: one.Scheduler, estimates: []experiment.Estimate{one.Metrics[m]}}
		})).called(string(m), q.axis+".")
	}
	figures := []*figure{bars(jobsim.MeanSojourn, quantity{axis: "Mean sojourn time", dimension: inSeconds})}
	if s.has(jobsim.Locality) {
		figures = append(figures, bars(jobsim.Locality, quantity{axis: "Map tasks beside their input", dimension: inPercent}))
	}
	if s.has(jobsim.Makespan) {
		figures = append(figures, bars(jobsim.Makespan, quantity{axis: "Mean makespan of a workflow", dimension: inSeconds}))
	}
	ratios := s.samples(func(j, first jobsim.JobResult) (float64, bool) { return j.Sojourn / first.Sojourn, first.Sojourn > 0 })
	if len(ratios) > 1 && len(ratios[0]) > 0 {
		ratios[0] = nil
		figures = append(figures, s.ecdf("Sojourn time against "+s.Summaries[0].Scheduler+" (log scale)", ratioRange, ratios).called("sojourn-ratio",
			"Each job's sojourn as a multiple of its own under "+s.Summaries[0].Scheduler+". Jobs left of 1 end sooner than there."))
	}
	return figures
}

// The powers of ten between which an ECDF is drawn at most. Beyond them, a few jobs of next
// to no size would squeeze all the rest.
var sojournRange, ratioRange = [2]float64{-6, 12}, [2]float64{-2, 3}

// ecdf draws the sorted samples of each scheduler that has any.
func (s jobStudy) ecdf(xLabel string, within [2]float64, samples [][]float64) *figure {
	const points = 400
	low, high := math.Inf(1), math.Inf(-1)
	for _, values := range samples {
		if positive := values[sort.SearchFloat64s(values, math.SmallestNonzeroFloat64):]; len(positive) > 0 {
			low, high = min(low, math.Log10(positive[0])), max(high, math.Log10(positive[len(positive)-1]))
		}
	}
	low = max(within[0], min(low, high, within[1]))
	ticks := logTicks(low, max(low, min(high, within[1])))
	xs := floats.Span(make([]float64, points), ticks[0].Value, ticks[len(ticks)-1].Value)
	var all []series
	for i, values := range samples {
		if len(values) > 0 {
			all = append(all, series{s.Summaries[i].Scheduler, styleOf(i), collect(xs, func(x float64) experiment.Estimate {
				return experiment.Estimate{Mean: float64(sort.SearchFloat64s(values, math.Pow(10, x+1e-9))) / float64(len(values)), N: 1}
			})})
		}
	}
	f := lineChart(xLabel, xs, quantity{axis: "Jobs", dimension: inPercent}, all)
	f.X.Tick.Marker, f.X.Min, f.X.Max = ticks, xs[0], xs[points-1]
	return f
}

// logTicks covers a range of powers of ten: by 1, 2 and 5 if it is short, and else by decades.
func logTicks(low, high float64) (ticks plot.ConstantTicks) {
	const mostLabels = 7
	factors := []float64{1}
	if high-low < 2 {
		factors = []float64{1, 2, 5}
	}
	every := 1 + int(high-low)/mostLabels
	for decade := int(math.Floor(low)); ; decade++ {
		for _, factor := range factors {
			tick := plot.Tick{Value: float64(decade) + math.Log10(factor)}
			if decade%every == 0 && decade >= -3 && decade <= 4 {
				tick.Label = fixed(factor*math.Pow10(decade), max(0, -decade))
			} else if decade%every == 0 {
				tick.Label = fixed(factor, 0) + "e" + strconv.Itoa(decade)
			}
			if tick.Value <= low {
				ticks = nil
			}
			if ticks = append(ticks, tick); tick.Value >= high && len(ticks) > 1 {
				return ticks
			}
		}
	}
}

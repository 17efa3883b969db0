package experiment

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vipeer-cdn/vipeer/netem/lab"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// A Point is a combination that is run once for each seed.
type Point struct {
	Workload string `json:"workload"`
	Strategy string `json:"strategy"`
	Size     Size   `json:"size"`
}

func (p Point) String() string {
	return fmt.Sprintf("%s, %s, size %s", p.Workload, p.Strategy, p.Size)
}

// A Run has the result of either the simulator or the lab.
type Run struct {
	Point
	Seed   uint64
	Warmup float64
	Sim    *sim.Result
	Lab    *lab.Result
	Notes  []string // About its requests.
	// baseline had the same workload, size and seed, if there are strategies to compare.
	baseline *Run
}

// MarshalJSON puts the result's figures at the top level.
func (r *Run) MarshalJSON() ([]byte, error) { return json.Marshal(r.flat(nil)) }

func (r *Run) flat(parameters *Parameters) any {
	type head struct {
		Point
		Seed   uint64  `json:"seed"`
		Warmup float64 `json:"warmup"`
	}
	type tail struct {
		Parameters *Parameters `json:"parameters,omitempty"`
	}
	if r.Lab != nil {
		return struct {
			head
			*lab.Result
			tail
		}{head{r.Point, r.Seed, r.Warmup}, r.Lab, tail{parameters}}
	}
	return struct {
		head
		*sim.Result
		tail
	}{head{r.Point, r.Seed, r.Warmup}, r.Sim, tail{parameters}}
}

// A Summary is what the runs of a point have in common.
type Summary struct {
	Point
	Metrics map[Metric]Estimate `json:"metrics"`
	Runs    []*Run              `json:"-"` // By seed.
}

// Results are those of a whole experiment.
type Results struct {
	Parameters Parameters `json:"parameters"`
	// Summaries are by workload, then size, then strategy.
	Summaries []*Summary `json:"summaries"`
	Runs      []*Run     `json:"runs"`
}

// JSON returns what to encode. Of a single run, that is the run with the parameters.
func (r *Results) JSON() any {
	if len(r.Runs) == 1 {
		return r.Runs[0].flat(&r.Parameters)
	}
	return r
}

// At returns the summary of a point, or nil.
func (r *Results) At(p Point) *Summary {
	if i := slices.IndexFunc(r.Summaries, func(s *Summary) bool { return s.Point == p }); i >= 0 {
		return r.Summaries[i]
	}
	return nil
}

func (e *Experiment) results(runs []*Run, settings *Lab) *Results {
	return Summarize(e.parameters(settings), runs)
}

// Summarize groups runs by their points. Every point must have the same seeds, in the same order.
func Summarize(parameters Parameters, runs []*Run) *Results {
	r, at := &Results{Parameters: parameters, Runs: runs}, map[Point]*Summary{}
	for _, run := range runs {
		if at[run.Point] == nil {
			at[run.Point] = &Summary{Point: run.Point, Metrics: map[Metric]Estimate{}}
			r.Summaries = append(r.Summaries, at[run.Point])
		}
		at[run.Point].Runs = append(at[run.Point].Runs, run)
	}
	for _, s := range r.Summaries {
		samples := map[Metric][]float64{}
		for i, run := range s.Runs {
			if baseline := at[Point{s.Workload, parameters.Baseline, s.Size}]; baseline != nil {
				run.baseline = baseline.Runs[i]
			}
			for metric, value := range run.Values() {
				samples[metric] = append(samples[metric], value)
			}
		}
		for metric, values := range samples {
			s.Metrics[metric] = EstimateOf(values)
		}
	}
	return r
}

// Over estimates the ratio of a metric to that of another point, seed by seed. It
// leaves out the seeds at which the other has none of it.
func (s *Summary) Over(other *Summary, metric Metric) Estimate {
	var ratios []float64
	for i, run := range s.Runs {
		if below := other.Runs[i].Values()[metric]; below > 0 {
			ratios = append(ratios, run.Values()[metric]/below)
		}
	}
	return EstimateOf(ratios)
}

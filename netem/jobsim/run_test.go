package jobsim

import (
	"math"
	"reflect"
	"strings"
	"testing"
)

var fiveSeeds = []uint64{1, 2, 3, 4, 5}

func simulate(t *testing.T, o Options) *Results {
	t.Helper()
	r, err := Simulate(o, func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// means returns a metric by scheduler.
func means(t *testing.T, m Metric, o Options) map[string]float64 {
	t.Helper()
	by := map[string]float64{}
	for _, s := range simulate(t, o).Summaries {
		by[s.Scheduler] = s.Metrics[m].Mean
	}
	return by
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func TestThePapersRankingsHold(t *testing.T) {
	for _, c := range []struct {
		metric Metric
		Options
	}{ // Each list rises.
		{MeanSojourn, Options{Workload: "facebook", Schedulers: []string{"hfsp", "hybrid", "fair", "fifo"}}},
		{MeanSojourn, Options{Workload: "yahoo", Schedulers: []string{"hfsp", "fair"}}},
		{MeanSojourn, Options{Workload: "facebook", Cluster: Cluster{Types: 4}, Schedulers: []string{"acoshh", "coshh", "fifo"}}},
		{Locality, Options{Workload: "wordcount", Schedulers: []string{"fifo", "logistic"}}},
		{MeanTask, Options{Workload: "applications", Schedulers: []string{"oracle", "adsm", "random"}}},
	} {
		by := means(t, c.metric, c.Options)
		for i, name := range c.Schedulers[1:] {
			if by[c.Schedulers[i]] > 0.99*by[name] {
				t.Errorf("%s: %s should rise along %v, and is %v", c.Workload, c.metric, c.Schedulers, by)
			}
		}
	}
}

func TestMoreBudgetShortensWorkflowsAndIsKept(t *testing.T) {
	longest := math.Inf(1)
	for _, budget := range []float64{1.05, 1.2, 1.5} {
		got := simulate(t, Options{Workload: "workflows", Schedulers: []string{"budget"}, Budget: budget}).Summaries[0].Metrics
		if got[Makespan].Mean >= longest || got[Cost].Mean > budget {
			t.Errorf("a budget of %v gives the makespan %.0f after %.0f, at the cost %.3f", budget, got[Makespan].Mean, longest, got[Cost].Mean)
		}
		longest = got[Makespan].Mean
	}
}

func TestASeedFixesTheResultAndAnotherChangesIt(t *testing.T) {
	o := Options{Workload: "yahoo", Schedulers: []string{"all"}, Cluster: Cluster{Types: 3, Users: 3}, Seeds: []uint64{1, 2}}
	first := simulate(t, o)
	if !reflect.DeepEqual(first, simulate(t, o)) {
		t.Error("two simulations differ")
	}
	if runs := first.Summaries[0].Runs; reflect.DeepEqual(runs[0].Values, runs[1].Values) {
		t.Error("two seeds give the same")
	}
}

func TestSuspendingNeitherLosesNorMakesWork(t *testing.T) {
	// One slot holds all input and is never idle, so all schedulers end at the same time.
	var ends []float64
	trace := &Trace{rows: []traceRow{{input: 100, shuffle: 5}, {arrival: 100, input: 20}, {arrival: 200, input: 1, shuffle: 1}}}
	r := simulate(t, Options{Trace: trace, Load: 10, Schedulers: []string{"all"}, Cluster: Cluster{Machines: 1, Slots: 1}})
	for _, s := range r.Summaries {
		end := 0.0
		for _, j := range s.Runs[0].Jobs {
			end = max(end, j.Arrival+j.Sojourn)
		}
		if ends = append(ends, end); math.Abs(end-ends[0]) > 1e-6 {
			t.Errorf("%s ends at %v, and %s at %v", s.Scheduler, end, r.Summaries[0].Scheduler, ends[0])
		}
	}
	if r.Summaries[0].Metrics[Suspensions].Mean == 0 {
		t.Error("nothing was suspended")
	}
}

func TestWrongOptionsSayWhatWouldWork(t *testing.T) {
	trace := &Trace{File: "t.tsv", rows: []traceRow{{name: "big", arrival: 1e7, input: 1}}}
	for words, o := range map[string]Options{
		"use one of facebook, yahoo":  {Workload: "google"},
		"are for a trace":             {Workload: "yahoo", Fluid: true},
		"needs --fluid":               {Trace: trace, SizeError: 1},
		"add --fluid":                 {Trace: trace, Schedulers: []string{"srpt"}},
		"use one of hfsp, fair, fifo": {Trace: trace, Fluid: true, Schedulers: []string{"coshh"}},
		"leave out --machines":        {Trace: trace, Fluid: true, Cluster: Cluster{Slots: 2}},
		"--load cannot be NaN":        {Trace: trace, Load: math.NaN()},
		"--workload workflows":        {Workload: "yahoo", Budget: 2},
		"--types cannot be 3":         {Workload: "yahoo", Cluster: Cluster{Machines: 2, Types: 3}},
		"use one of suspend, wait":    {Workload: "yahoo", Schedulers: []string{"hfsp:preempt=no"}},
		`job "big" has more than`:     {Trace: trace},
	} {
		_, err := Simulate(o, nil)
		wantError(t, err, words)
	}
}

package experiment

import (
	"math"
	"testing"

	"github.com/vipeer-cdn/vipeer/netem/sim"
)

func TestIntervalsAreStudents(t *testing.T) {
	for _, c := range []struct {
		samples      []float64
		mean, margin float64
	}{
		{[]float64{1, 3}, 2, 12.7062},                           // t is 12.7062 for one degree of freedom,
		{[]float64{1, 2, 3, 4, 5}, 3, 2.77645 * math.Sqrt(0.5)}, // and 2.77645 for four.
		{[]float64{7, 7, 7}, 7, 0},
	} {
		if e := EstimateOf(c.samples); e.Mean != c.mean || !(math.Abs(*e.Margin-c.margin) < 1e-4) || e.N != len(c.samples) {
			t.Errorf("%v: %v ± %v", c.samples, e.Mean, *e.Margin)
		}
	}
	if e := EstimateOf([]float64{4}); e != (Estimate{Mean: 4, N: 1}) {
		t.Errorf("one sample: %+v", e)
	}
}

func TestRatiosArePairedBySeed(t *testing.T) {
	var runs []*Run
	for _, bytes := range []int64{10, 1000, 0} {
		runs = append(runs,
			&Run{Strategy: "half", Sim: &sim.Result{OriginBytes: bytes / 2}},
			&Run{Strategy: "lce", Sim: &sim.Result{OriginBytes: bytes}})
	}
	r := Summarize(Parameters{Baseline: "lce"}, runs)
	half, lce := r.Summaries[0], r.Summaries[1]
	for _, e := range []Estimate{half.Metrics[OriginRelative], half.Over(lce, OriginBytes)} {
		if e.Mean != 0.5 || *e.Margin != 0 || e.N != 2 {
			t.Errorf("%v ± %v of %d seeds", e.Mean, *e.Margin, e.N)
		}
	}
}

package experiment

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// An Estimate is the mean of N samples.
type Estimate struct {
	Mean float64 `json:"mean"`
	// Margin is half the width of the 95% confidence interval. One sample has none.
	Margin *float64 `json:"ci95,omitempty"`
	N      int      `json:"n"`
}

// EstimateOf uses Student's t.
func EstimateOf(samples []float64) Estimate {
	switch len(samples) {
	case 0:
		return Estimate{}
	case 1:
		return Estimate{Mean: samples[0], N: 1}
	}
	n := float64(len(samples))
	mean, variance := stat.MeanVariance(samples, nil)
	t := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975)
	return Estimate{mean, new(t * math.Sqrt(max(0, variance)/n)), len(samples)}
}

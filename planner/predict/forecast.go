// Package predict says which titles will be watched next, how often, where and by whom.
//
// It does no I/O, and the same views always give the same answer.
package predict

import (
	"math"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// A Result is what a forecast expects.
type Result struct {
	// Views has the expected views of each of the log's titles. It is 0 for one that
	// nobody has watched yet.
	Views []float64
	// Memory is the typical half-life of the counts on which the forecast rests.
	Memory time.Duration
}

// Top returns the k titles with the most expected views, best first.
func (r *Result) Top(k int) []Scored { return Top(r.Views, k) }

// Forecast returns the views to expect in the horizon that starts at a Unix time,
// from the views before that time alone.
func Forecast(log *demand.Log, at int64, horizon time.Duration) *Result {
	r := &Result{Views: make([]float64, len(log.Titles)), Memory: 4 * horizon}
	views := log.Before(at).Views
	if len(views) == 0 || horizon <= 0 {
		return r
	}
	span := max(60, float64(at-views[0].Time))
	for _, halfLife := range []float64{horizon.Seconds() / 2, r.Memory.Seconds() * 4} {
		rate := math.Ln2 / halfLife
		for _, v := range views {
			r.Views[v.Title] += math.Exp(rate*float64(v.Time-at)) * rate / -math.Expm1(-rate*span) * horizon.Seconds() / 2
		}
	}
	return r
}

package predict

import (
	"time"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// A Step is one horizon of a backtest.
type Step struct {
	At    int64 `json:"at"`
	Views int   `json:"views"`
	// Covered has the views that were on each method's lists, and then on the best possible national list.
	Covered []int `json:"covered"`
}

// Backtest lists titles at the time of the settings and then after each horizon, and
// counts the views of the next horizon that the lists cover. It takes up to most steps,
// and none that has no views or ends after the log.
func Backtest(log *demand.Log, methods []Method, size, most int, s Settings) (steps []Step) {
	length, cutoffs := int64(s.Horizon/time.Second), []Cutoff{{Most: size}}
	if len(log.Views) == 0 || length <= 0 {
		return nil
	}
	for end := log.Views[len(log.Views)-1].Time + 1; len(steps) < most && s.At+length <= end; s.At += length {
		next := log.Between(s.At, s.At+length).Views
		if len(next) == 0 {
			s.At += ((log.Between(s.At, end).Views[0].Time-s.At)/length - 1) * length
			continue
		}
		step := Step{At: s.At, Views: len(next)}
		for _, m := range methods {
			lists, _ := m.Lists(log, m.Scope, s) // A method serves its own scope.
			step.Covered = append(step.Covered, m.Scope.try(lists, next, cutoffs)[0].hits)
		}
		step.Covered = append(step.Covered, National.try(newTraining(log).mostOften(next, National), next, cutoffs)[0].hits)
		steps = append(steps, step)
	}
	return steps
}

// Share returns the part of the views that a method covered, by its place in Covered.
func (s Step) Share(method int) float64 { return float64(s.Covered[method]) / float64(s.Views) }

// Total adds up one step or more.
func Total(steps []Step) Step {
	total := Step{At: steps[0].At, Covered: make([]int, len(steps[0].Covered))}
	for _, s := range steps {
		total.Views += s.Views
		for method, views := range s.Covered {
			total.Covered[method] += views
		}
	}
	return total
}

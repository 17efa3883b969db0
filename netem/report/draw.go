package report

import (
	"fmt"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// A drawTrial is a strategy that draws lots for its copies, and the same one when
// it always copies and when it never does.
type drawTrial struct{ draw, always, never string }

func (s study) drawTrials() (trials []drawTrial) {
	for _, name := range s.Parameters.Strategies {
		var c fleet.Caching
		if c.UnmarshalText([]byte(name)) != nil || c.Parameters["draw"] != "" {
			continue
		}
		t := drawTrial{name, experiment.WithDraw(c, "always").String(), experiment.WithDraw(c, "never").String()}
		if slices.Contains(s.Parameters.Strategies, t.always) && slices.Contains(s.Parameters.Strategies, t.never) {
			trials = append(trials, t)
		}
	}
	return trials
}

var drawAxes = map[experiment.Metric]string{experiment.OriginBytes: "Origin bytes", experiment.Hops: "Hops", experiment.WrittenBytes: "Writes"}

func (s study) drawMetrics() []experiment.Metric {
	return slices.DeleteFunc([]experiment.Metric{experiment.OriginBytes, experiment.Hops, experiment.WrittenBytes},
		func(m experiment.Metric) bool { return !s.has(m) })
}

// drawTables set always and never copying against the draw, seed by seed.
func (s study) drawTables() []table {
	return collect(s.drawTrials(), func(trial drawTrial) table {
		var points []*experiment.Summary
		for _, size := range s.Parameters.Sizes {
			points = append(points, s.at(trial.always, size), s.at(trial.never, size))
		}
		t := table{"Always and never copying, as a multiple of " + trial.draw + " with its draw", pointColumns(points)}
		for _, m := range s.drawMetrics() {
			t.Columns = append(t.Columns, numbers(s.quantity(m).heading, plain, collect(points, func(p *experiment.Summary) experiment.Estimate {
				return p.Over(s.at(trial.draw, p.Size), m)
			})))
		}
		return t
	})
}

func (s study) drawFigures() (figures []*figure) {
	for i, trial := range s.drawTrials() {
		for _, m := range s.drawMetrics() {
			q := s.quantity(m)
			ratios := collect([]string{trial.draw, trial.always, trial.never}, func(strategy string) series {
				return s.series(strategy, func(p *experiment.Summary) experiment.Estimate { return p.Over(s.at(trial.draw, p.Size), m) })
			})
			f := s.bySize(quantity{axis: drawAxes[m] + " relative to the draw", dimension: plain}, ratios)
			s.closeIn(f, ratios)
			name := "draw-" + string(m)
			if i > 0 {
				name += fmt.Sprint("-", i+1)
			}
			figures = append(figures, f.called(name, q.axis+" when always and never copying, relative to "+trial.draw+" with its draw. Lower is better."))
		}
	}
	return figures
}

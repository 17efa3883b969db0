package report

import (
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// A table is shown as text or as HTML.
type table struct {
	Title   string
	Columns []column
}

// A column has either Words or Numbers.
type column struct {
	Heading string
	Words   []string
	Numbers []number
}

type number struct{ Mean, Margin string }

func (t table) rows() int { return len(t.Columns[0].Words) }

func words[T any](heading string, rows []T, word func(T) string) column {
	return column{Heading: heading, Words: collect(rows, word)}
}

func collect[T, U any](from []T, convert func(T) U) []U {
	to := make([]U, len(from))
	for i, item := range from {
		to[i] = convert(item)
	}
	return to
}

// numbers gives a column one unit and one precision. A margin is rounded up, so that it never looks smaller than it is.
func numbers(heading string, d dimension, estimates []experiment.Estimate) column {
	largest := 0.0
	for _, e := range estimates {
		largest = max(largest, e.Mean)
	}
	u := d.unitFor(largest)
	decimals := decimalsFor(largest / u.size)
	switch u {
	case counts[0]: // Only a mean of counts has a fraction.
		decimals = min(decimals, max(0, estimates[0].N-1), 1)
	case inPercent[0]:
		decimals = 1
	}
	return column{Heading: u.after(heading), Numbers: collect(estimates, func(e experiment.Estimate) number {
		if e.N == 0 {
			return number{Mean: "-"}
		}
		n, step := number{Mean: fixed(e.Mean/u.size, decimals)}, math.Pow10(-decimals)
		if e.Margin != nil {
			n.Margin = "±" + fixed(math.Abs(math.Ceil(*e.Margin/u.size/step-1e-6))*step, decimals)
		}
		return n
	})}
}

// A study is the part of the results that is about one workload.
type study struct {
	*experiment.Results
	workload experiment.Workload
	points   []*experiment.Summary
}

func studiesOf(r *experiment.Results) []study {
	return collect(r.Parameters.Workloads, func(w experiment.Workload) study {
		return study{r, w, slices.DeleteFunc(slices.Clone(r.Summaries), func(s *experiment.Summary) bool { return s.Workload != w.Name })}
	})
}

func (s study) at(strategy string, size experiment.Size) *experiment.Summary {
	return s.At(experiment.Point{Workload: s.workload.Name, Strategy: strategy, Size: size})
}

func (s study) quantity(m experiment.Metric) quantity { return quantityOf(m, s.Parameters.Baseline) }

// has reports whether a metric is worth showing. Mishaps are not if there were none,
// nor is a tier that served nothing.
func (s study) has(m experiment.Metric) bool {
	optional := slices.Contains([]experiment.Metric{
		experiment.Failed, experiment.Retried, experiment.Skipped, experiment.FromOtherEdge, experiment.FromCore, experiment.FromPoP,
		experiment.FillBytes, experiment.FillFromOrigin,
	}, m)
	return slices.ContainsFunc(s.points, func(p *experiment.Summary) bool { return p.Metrics[m].N > 0 && (!optional || p.Metrics[m].Mean > 0) })
}

func pointColumns(points []*experiment.Summary) []column {
	return []column{
		words("size", points, func(p *experiment.Summary) string { return p.Size.String() }),
		words("strategy", points, func(p *experiment.Summary) string { return p.Strategy }),
	}
}

func (s study) tables() (tables []table) {
	add := func(title string, metrics ...experiment.Metric) {
		t := table{Title: title}
		for _, m := range metrics {
			if q := s.quantity(m); s.has(m) {
				t.Columns = append(t.Columns, numbers(q.heading, q.dimension, collect(s.points, func(p *experiment.Summary) experiment.Estimate { return p.Metrics[m] })))
			}
		}
		if len(t.Columns) > 0 {
			t.Columns = append(pointColumns(s.points), t.Columns...)
			tables = append(tables, t)
		}
	}
	add("Traffic", experiment.OriginBytes, experiment.OriginRelative, experiment.Hops, experiment.BusiestBytes, experiment.WrittenBytes, experiment.ReleaseFetches)
	add("The daily peak, and fills", experiment.PeakBytes, experiment.PeakRelative, experiment.FillBytes, experiment.FillFromOrigin)
	add("Where the bytes were found", tiers...)
	add("Service", experiment.Requests, experiment.Failed, experiment.Retried, experiment.Skipped,
		experiment.LatencyMean, experiment.LatencyP95, experiment.DownloadRate, experiment.BusiestLoad)
	add("Viewing", experiment.Players, experiment.StartupMean, experiment.StartupP95, experiment.Stalls, experiment.StallSeconds, experiment.Bitrate, experiment.Switches)
	return tables
}

package report

import (
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/lab"
)

func linkName(between [2]string) string { return between[0] + " - " + between[1] }

// A linkQuality is one thing that the lab configures and then measures.
type linkQuality struct {
	quantity
	of func(lab.Quality) float64
}

var (
	linkRate  = linkQuality{quantity{"rate", "Rate", inBits}, func(q lab.Quality) float64 { return q.Rate }}
	linkDelay = linkQuality{quantity{"delay", "One-way delay", inSeconds}, func(q lab.Quality) float64 { return q.Delay }}
	linkLoss  = linkQuality{quantity{"loss", "Loss", inPercent}, func(q lab.Quality) float64 { return q.Loss }}
)

// labLinks returns the links of the lab, which are the same in all its runs.
func labLinks(r *experiment.Results) []lab.LinkResult {
	if r.Runs[0].Lab == nil {
		return nil
	}
	return r.Runs[0].Lab.Links
}

// compare returns what each link was set to, and what all runs measured.
func (q linkQuality) compare(r *experiment.Results) (configured, measured []experiment.Estimate) {
	for i, link := range labLinks(r) {
		var set []float64
		if value := q.of(link.Configured); value > 0 || q.heading != linkRate.heading { // No rate is no limit.
			set = []float64{value}
		}
		configured = append(configured, experiment.EstimateOf(set))
		measured = append(measured, experiment.EstimateOf(collect(r.Runs, func(run *experiment.Run) float64 { return q.of(run.Lab.Links[i].Measured) })))
	}
	return configured, measured
}

func linkTables(r *experiment.Results) []table {
	links := labLinks(r)
	if len(links) == 0 {
		return nil
	}
	t := table{"Links, as configured and as measured before each run", []column{words("link", links, func(l lab.LinkResult) string { return linkName(l.Between) })}}
	for _, q := range []linkQuality{linkRate, linkDelay, linkLoss} {
		both := numbers(q.heading, q.dimension, slices.Concat(q.compare(r))) // So that they have one unit.
		t.Columns = append(t.Columns, column{Heading: both.Heading, Numbers: both.Numbers[:len(links)]}, column{Heading: "measured", Numbers: both.Numbers[len(links):]})
	}
	return []table{t}
}

// linkFigures set what was measured against what was configured, where anything was.
func linkFigures(r *experiment.Results) (figures []*figure) {
	for _, q := range []linkQuality{linkRate, linkDelay, linkLoss} {
		configured, measured := q.compare(r)
		links := series{style: styleOf(0)}
		var xs []float64
		for i, e := range configured {
			if e.Mean > 0 {
				xs, links.estimates = append(xs, e.Mean), append(links.estimates, measured[i])
			}
		}
		if len(xs) == 0 {
			continue
		}
		_, high := extent(links, series{estimates: configured})
		u, what := q.unitFor(high), strings.ToLower(q.axis)
		f := newFigure(u.after("Configured "+what), u.after("Measured "+what))
		f.grid(&f.Y)
		points, margins := links.in(u, collect(xs, func(x float64) float64 { return x / u.size }))
		same := &plotter.Line{XYs: plotter.XYs{{}, {X: high / u.size, Y: high / u.size}}, LineStyle: guide}
		dots := &plotter.Scatter{XYs: points, GlyphStyle: links.style.marker}
		f.Add(same, dots)
		f.addMargins(links, points, margins)
		f.legend = []entry{{"a link", []plot.Thumbnailer{dots}}, {"as configured", []plot.Thumbnailer{same}}}
		span(&f.X, 0, high/u.size)
		span(&f.Y, 0, high/u.size)
		figures = append(figures, f.called("links-"+q.heading, q.axis+" of each link, measured before the nodes start."))
	}
	return figures
}

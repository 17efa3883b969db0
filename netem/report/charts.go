package report

import (
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// A series is one estimate for each place along an axis.
type series struct {
	label     string
	style     style
	estimates []experiment.Estimate
}

func margin(e experiment.Estimate) float64 {
	if e.Margin == nil {
		return 0
	}
	return *e.Margin
}

// extent returns the range of the estimates with their margins, none of which is below zero.
func extent(all ...series) (low, high float64) {
	low = math.Inf(1)
	for _, s := range all {
		for _, e := range s.estimates {
			low, high = min(low, max(0, e.Mean-margin(e))), max(high, e.Mean+margin(e))
		}
	}
	return min(low, high), high
}

// in returns the points of a series in a unit, and their margins.
func (s series) in(u unit, xs []float64) (points plotter.XYs, margins plotter.Errors) {
	for i, e := range s.estimates {
		if e.N > 0 {
			points = append(points, plotter.XY{X: xs[i], Y: e.Mean / u.size})
			margins = append(margins, struct{ Low, High float64 }{min(e.Mean, margin(e)) / u.size, margin(e) / u.size})
		}
	}
	return points, margins
}

// lineChart draws series over xs, with their values from zero up. The caller sets the X axis.
func lineChart(xLabel string, xs []float64, q quantity, all []series) *figure {
	_, high := extent(all...)
	u := q.unitFor(high)
	f := newFigure(xLabel, u.after(q.axis))
	f.grid(&f.Y)
	for i, s := range all {
		points, margins := s.in(u, xs)
		line, markers := &plotter.Line{XYs: points, LineStyle: s.style.line}, &plotter.Scatter{XYs: someOf(points, i, len(all)), GlyphStyle: s.style.marker}
		f.Add(line)
		thumbs := []plot.Thumbnailer{line}
		if s.style.marker.Shape != nil {
			f.Add(markers)
			thumbs = append(thumbs, markers)
		}
		f.addMargins(s, points, margins)
		f.legend = append(f.legend, entry{s.label, thumbs})
	}
	span(&f.Y, 0, high/u.size)
	return f
}

func (f *figure) addMargins(s series, points plotter.XYs, margins plotter.Errors) {
	for i := range points {
		if len(points) <= mostMarkers && margins[i].High > 0 {
			look := draw.LineStyle{Color: s.style.marker.Color, Width: 0.5}
			f.Add(errorBar{plotter.YErrorBars{XYs: points[i : i+1], YErrors: plotter.YErrors(margins[i : i+1]), LineStyle: look, CapWidth: 4}})
		}
	}
}

// An errorBar is left out where it lies within its marker, whose shape it would blur.
type errorBar struct{ bar plotter.YErrorBars }

func (e errorBar) Plot(c draw.Canvas, p *plot.Plot) {
	if _, y := p.Transforms(&c); y(e.bar.YErrors[0].High)-y(0) > markerRadius {
		e.bar.Plot(c, p)
	}
}

const mostMarkers = 24

// someOf thins out the markers of the ith of n long series, and staggers them against the others'.
func someOf(points plotter.XYs, i, n int) (some plotter.XYs) {
	if len(points) <= mostMarkers {
		return points
	}
	step := len(points) / 4
	for at := step * i / n; at < len(points); at += step {
		some = append(some, points[at])
	}
	return some
}

const barWidth = 9

// rowsFigure has a named row for each bar, from the top down. It returns where they are.
func rowsFigure(xLabel string, names []string) (f *figure, ys []float64) {
	const longest = 22
	f = newFigure(xLabel, "")
	f.grid(&f.X)
	var ticks plot.ConstantTicks
	row := vg.Length(barWidth + 5)
	for i, name := range names {
		if len(name) > longest {
			name = strings.ReplaceAll(name, ":", "\n:")
		}
		row = max(row, f.Y.Tick.Label.Height(name)+3)
		ys, ticks = append(ys, float64(-i)), append(ticks, plot.Tick{Value: float64(-i), Label: name})
	}
	f.Y.Tick.Marker, f.Y.Tick.Length, f.Y.Min, f.Y.Max = ticks, 0, 0.4-float64(len(names)), 0.6
	f.height = 36 + row*vg.Length(len(names))
	return f, ys
}

// A bar is drawn by the plot's own coordinates, so that bars can be stacked in any row.
type bar struct {
	y, from, to float64
	fill        *plotter.Polygon
}

func (b bar) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	left, right, low, high := x(b.from), x(b.to), y(b.y)-barWidth/2.0, y(b.y)+barWidth/2.0
	b.fill.Thumbnail(&draw.Canvas{Canvas: c.Canvas, Min: vg.Point{X: left, Y: low}, Max: vg.Point{X: right, Y: high}})
}

func fill(i, n int) *plotter.Polygon { return &plotter.Polygon{Color: shade(i, n), LineStyle: outline} }

// barChart draws a bar for each series, which has one estimate.
func barChart(q quantity, all []series) *figure {
	_, high := extent(all...)
	u := q.unitFor(high)
	f, ys := rowsFigure(u.after(q.axis), collect(all, func(s series) string { return s.label }))
	for i, s := range all {
		points, margins := s.in(u, ys[i:])
		for _, p := range points {
			f.Add(bar{p.X, 0, p.Y, fill(1, 3)})
			if s.estimates[0].Margin != nil {
				f.Add(&plotter.XErrorBars{XYs: plotter.XYs{{X: p.Y, Y: p.X}}, XErrors: plotter.XErrors(margins), LineStyle: outline, CapWidth: 4})
			}
		}
	}
	span(&f.X, 0, high/u.size)
	return f
}

// stackChart draws shares side by side: a row for each name, and a part for each series.
func stackChart(xLabel string, names []string, parts []series) *figure {
	f, ys := rowsFigure(inPercent[0].after(xLabel), names)
	reached := make([]float64, len(names))
	for i, s := range parts {
		for row, e := range s.estimates {
			if e.Mean > 0 {
				f.Add(bar{ys[row], reached[row], reached[row] + 100*e.Mean, fill(i, len(parts))})
			}
			reached[row] += 100 * e.Mean
		}
		f.legend = append(f.legend, entry{s.label, []plot.Thumbnailer{fill(i, len(parts))}})
	}
	span(&f.X, 0, 100)
	return f
}

package report

import (
	"fmt"
	"image/color"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

func seconds(d fleet.Duration) float64 { return time.Duration(d).Seconds() }

// warmupEnd finds the time by which the bytes that were not counted had been asked for.
func warmupEnd(r *sim.Result) float64 {
	left := r.RequestedBytes
	for i, p := range slices.Backward(r.Timeline) {
		if left -= p.RequestedBytes; left <= 0 && i+1 < len(r.Timeline) {
			return p.Start + (r.Timeline[i+1].Start-p.Start)*float64(-left)/float64(max(1, p.RequestedBytes))
		} else if left <= 0 {
			return p.Start
		}
	}
	return 0
}

// joined makes periods few enough for a line through them to be followed. It leaves
// out the last, which the trace does not fill.
func joined(periods []sim.Period) (longer []sim.Period) {
	const most = 60
	periods = periods[:len(periods)-1]
	each := (len(periods) + most - 1) / most
	for group := range slices.Chunk(periods[:len(periods)/each*each], each) {
		sum := sim.Period{Start: group[0].Start}
		for _, p := range group {
			sum.RequestedBytes, sum.OriginBytes = sum.RequestedBytes+p.RequestedBytes, sum.OriginBytes+p.OriginBytes
		}
		longer = append(longer, sum)
	}
	return longer
}

// timelineFigure shows one seed, as the periods of others may differ.
func (s study) timelineFigure() *figure {
	first := s.points[0].Runs[0]
	if first.Sim == nil || len(first.Sim.Timeline) < 3 {
		return nil
	}
	periods := joined(first.Sim.Timeline)
	length := periods[1].Start
	end := length * float64(len(periods))
	clock := inHours.unitFor(end)
	rates := func(of []sim.Period, bytes func(sim.Period) int64) []experiment.Estimate {
		return collect(of, func(p sim.Period) experiment.Estimate {
			return experiment.Estimate{Mean: 8 * float64(bytes(p)) / length, N: 1}
		})
	}
	all := collect(s.Parameters.Strategies, func(strategy string) series {
		return s.styled(strategy, rates(joined(s.at(strategy, s.mainSize()).Runs[0].Sim.Timeline), func(p sim.Period) int64 { return p.OriginBytes }))
	})
	all = slices.Insert(all, 0, series{"all that is requested", style{line: guide}, rates(periods, func(p sim.Period) int64 { return p.RequestedBytes })})
	middles := collect(periods, func(p sim.Period) float64 { return (p.Start + length/2) / clock.size })
	f := lineChart(clock.after("Time"), middles, quantity{axis: "Traffic from the origin", dimension: inBits}, all)
	span(&f.X, 0, end/clock.size)
	if first.Warmup > 0 {
		f.mark("end of warm-up", draw.LineStyle{Color: color.Black, Width: 0.5, Dashes: []vg.Length{2, 2}}, warmupEnd(first.Sim)/clock.size)
	}
	var changes []float64
	for _, failure := range s.Parameters.Failures {
		changes = append(changes, seconds(failure.At)/clock.size, seconds(failure.At+failure.For)/clock.size)
	}
	f.mark("failure, and repair", outline, changes...)
	return f.called("timeline", fmt.Sprintf("Traffic over time, at size %s with seed %d.", s.mainSize(), first.Seed))
}

func (s study) dayFigure() *figure {
	if !s.has(experiment.PeakBytes) {
		return nil
	}
	hours := make([]float64, 24)
	all := collect(s.Parameters.Strategies, func(strategy string) series {
		estimates := make([]experiment.Estimate, len(hours))
		for hour := range hours {
			hours[hour] = float64(hour) + 0.5
			estimates[hour] = experiment.EstimateOf(collect(s.at(strategy, s.mainSize()).Runs, func(r *experiment.Run) float64 { return 8 * float64(r.Sim.ByHour[hour]) / 3600 }))
		}
		return s.styled(strategy, estimates)
	})
	f := lineChart("Hour of the day", hours, quantity{axis: "Traffic from the origin", dimension: inBits}, all)
	f.X.Min, f.X.Max, f.X.Tick.Marker = 0, 24, plot.ConstantTicks(collect([]float64{0, 6, 12, 18, 24}, func(h float64) plot.Tick { return plot.Tick{Value: h, Label: fixed(h, 0)} }))
	return f.called("day", "The mean day, with its fills, at size "+s.mainSize().String()+".")
}

// mark draws upright lines.
func (f *figure) mark(label string, look draw.LineStyle, xs ...float64) {
	xs = slices.DeleteFunc(xs, func(x float64) bool { return x > f.X.Max })
	for _, x := range xs {
		f.Add(&plotter.Line{XYs: plotter.XYs{{X: x}, {X: x, Y: f.Y.Max}}, LineStyle: look})
	}
	if len(xs) > 0 {
		f.legend = append(f.legend, entry{label, []plot.Thumbnailer{upright(look)}})
	}
}

type upright draw.LineStyle

func (u upright) Thumbnail(c *draw.Canvas) {
	c.StrokeLine2(draw.LineStyle(u), c.Center().X, c.Min.Y, c.Center().X, c.Max.Y)
}

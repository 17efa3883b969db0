package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

func (s study) figures() (figures []*figure) {
	for _, m := range []experiment.Metric{
		experiment.OriginBytes, experiment.OriginRelative, experiment.PeakBytes, experiment.FillFromOrigin,
		experiment.Hops, experiment.LatencyMean, experiment.LatencyP95,
		experiment.BusiestBytes, experiment.WrittenBytes, experiment.ReleaseFetches, experiment.Failed,
		experiment.StartupMean, experiment.StallSeconds, experiment.Bitrate,
	} {
		if q := s.quantity(m); s.has(m) {
			all := collect(s.Parameters.Strategies, func(strategy string) series {
				return s.series(strategy, func(p *experiment.Summary) experiment.Estimate { return p.Metrics[m] })
			})
			f := s.bySize(q, all).called(string(m), q.axis+".")
			if m == experiment.Hops {
				s.closeIn(f, all)
			}
			figures = append(figures, f)
		}
	}
	return slices.DeleteFunc(append(figures, s.tiersFigure(), s.loadFigure(), s.timelineFigure(), s.dayFigure()), func(f *figure) bool { return f == nil })
}

func magnitude(size experiment.Size) float64 { return cmp.Or(size.Times, float64(size.Each)) }

func (s study) risingSizes() []experiment.Size {
	return slices.SortedFunc(slices.Values(s.Parameters.Sizes), func(a, b experiment.Size) int { return cmp.Compare(magnitude(a), magnitude(b)) })
}

// mainSize is for figures that have room for one: the fleet's own, or else the middle one.
func (s study) mainSize() experiment.Size {
	sizes := s.risingSizes()
	if own := (experiment.Size{Times: 1}); slices.Contains(sizes, own) {
		return own
	}
	return sizes[len(sizes)/2]
}

// styled gives a strategy the same look in every figure.
func (s study) styled(strategy string, estimates []experiment.Estimate) series {
	return series{strategy, styleOf(slices.Index(s.Parameters.Strategies, strategy)), estimates}
}

// series returns what a strategy has at each size.
func (s study) series(strategy string, of func(*experiment.Summary) experiment.Estimate) series {
	return s.styled(strategy, collect(s.risingSizes(), func(size experiment.Size) experiment.Estimate { return of(s.at(strategy, size)) }))
}

// bySize draws lines over the sizes, or bars if there is only one.
func (s study) bySize(q quantity, all []series) *figure {
	sizes := s.risingSizes()
	if len(sizes) == 1 {
		return barChart(q, all)
	}
	label, xs := "Node capacity (multiple, log scale)", collect(sizes, func(size experiment.Size) float64 { return math.Log(magnitude(size)) })
	if sizes[0].Each > 0 {
		label = "Node capacity (log scale)"
	}
	f := lineChart(label, xs, q, all)
	var ticks plot.ConstantTicks
	width, free := xs[len(xs)-1]-xs[0], math.Inf(-1)
	for i, size := range sizes {
		tick, half := plot.Tick{Value: xs[i]}, width*float64(f.X.Tick.Label.Width(size.String()+"  ")/(0.7*columnWidth))/2
		if xs[i]-half >= free { // Else it would run into the label before it.
			tick.Label, free = size.String(), xs[i]+half
		}
		ticks = append(ticks, tick)
	}
	f.X.Tick.Marker, f.X.Min, f.X.Max = ticks, xs[0]-width/25, xs[len(xs)-1]+width/25
	return f
}

// closeIn spreads out lines of plain numbers that are all far from zero. Bars stay on zero.
func (s study) closeIn(f *figure, all []series) {
	if low, high := extent(all...); len(s.Parameters.Sizes) > 1 {
		span(&f.Y, 0.97*low, 1.03*high)
	}
}

func (s study) tiersFigure() *figure {
	var parts []series
	for _, m := range tiers {
		if s.has(m) {
			parts = append(parts, series{label: s.quantity(m).axis, estimates: collect(s.Parameters.Strategies, func(strategy string) experiment.Estimate {
				return s.at(strategy, s.mainSize()).Metrics[m]
			})})
		}
	}
	return stackChart("Share of the requested bytes", s.Parameters.Strategies, parts).
		called("tiers", "Where the bytes were found, at size "+s.mainSize().String()+".")
}

// loadFigure shows how evenly the links share the traffic, however many they are.
func (s study) loadFigure() *figure {
	ranks := make([]float64, len(s.points[0].Runs[0].Links()))
	if len(ranks) < 2 {
		return nil
	}
	all := collect(s.Parameters.Strategies, func(strategy string) series {
		samples := make([][]float64, len(ranks))
		for _, run := range s.at(strategy, s.mainSize()).Runs {
			for rank, link := range slices.SortedFunc(slices.Values(run.Links()), func(a, b sim.LinkResult) int { return cmp.Compare(b.Bytes, a.Bytes) }) {
				ranks[rank], samples[rank] = float64(rank+1), append(samples[rank], float64(link.Bytes))
			}
		}
		return s.styled(strategy, collect(samples, experiment.EstimateOf))
	})
	f := lineChart("Links, from the busiest down", ranks, quantity{axis: "Bytes carried, both ways", dimension: inBytes}, all)
	var ticks plot.ConstantTicks
	for rank := 1; rank <= len(ranks); rank += 1 + len(ranks)/12 {
		ticks = append(ticks, plot.Tick{Value: float64(rank), Label: strconv.Itoa(rank)})
	}
	f.X.Tick.Marker, f.X.Min, f.X.Max = ticks, 0.6, float64(len(ranks))+0.4
	return f.called("link_load", "Bytes on each link, at size "+s.mainSize().String()+".")
}

package report

import (
	"bytes"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A figure fits one column of a paper at its own size.
const (
	columnWidth, usualHeight = 84 * vg.Millimeter, 56 * vg.Millimeter
	border, legendRow        = 4, 10
	swatch, legendGap        = 22, 8
)

// A figure is a plot with its legend above it, where that covers no data. Its text
// is ASCII, which is all that the PDF writer spells right.
type figure struct {
	*plot.Plot
	name, caption string
	height        vg.Length // Without the legend.
	legend        []entry
}

type entry struct {
	label  string
	thumbs []plot.Thumbnailer
}

func sans(points vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: points}
}

func newFigure(xLabel, yLabel string) *figure {
	f := &figure{Plot: plot.New(), height: usualHeight}
	f.X.Label.Text, f.Y.Label.Text, f.Legend.TextStyle.Font = xLabel, yLabel, sans(7.5)
	for _, axis := range []*plot.Axis{&f.X, &f.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(8), sans(7.5)
		axis.Label.Padding, axis.Tick.Length, axis.Padding = 3, 3, 0
	}
	return f
}

func (f *figure) called(name, caption string) *figure {
	f.name, f.caption = name, caption
	return f
}

// grid adds faint lines across the axis of the values. It comes before the data.
func (f *figure) grid(across *plot.Axis) {
	grid, faint := plotter.NewGrid(), draw.LineStyle{Color: color.Gray{Y: 222}, Width: 0.3}
	if grid.Horizontal, grid.Vertical = faint, (draw.LineStyle{}); across == &f.X {
		grid.Horizontal, grid.Vertical = grid.Vertical, grid.Horizontal
	}
	f.Add(grid)
}

// span has an axis cover a range, from one round tick to another.
func span(axis *plot.Axis, low, high float64) {
	const mostSteps = 6
	if high <= low {
		high = low + 1
	}
	step := math.Pow10(int(math.Floor(math.Log10((high - low) / mostSteps))))
	decimals := int(math.Round(-math.Log10(step)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= mostSteps {
			step, decimals = step*factor, decimals-int(factor/10)
			break
		}
	}
	var ticks plot.ConstantTicks
	for i := math.Floor(low / step); i <= math.Ceil(high/step-1e-9); i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: fixed(i*step, max(0, decimals))})
	}
	axis.Min, axis.Max, axis.Tick.Marker = ticks[0].Value, ticks[len(ticks)-1].Value, ticks
}

// legendGrid lays the entries out in as few rows as fit, column by column.
func (f *figure) legendGrid() (rows int, starts []vg.Length) {
	for rows = min(1, len(f.legend)); ; rows++ {
		starts = []vg.Length{0}
		for i, e := range f.legend {
			if i%rows == 0 {
				starts = append(starts, 0)
			}
			column := i / rows
			starts[column+1] = max(starts[column+1], starts[column]+swatch+f.Legend.TextStyle.Width(" "+e.label)+legendGap)
		}
		if rows == len(f.legend) || starts[len(starts)-1]-legendGap <= columnWidth-2*border {
			return rows, starts
		}
	}
}

func (f *figure) render(newCanvas func(width, height vg.Length) vg.CanvasWriterTo) ([]byte, error) {
	rows, starts := f.legendGrid()
	above := vg.Length(rows)*legendRow + border
	canvas := newCanvas(columnWidth, f.height+above)
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	for i, e := range f.legend {
		one := f.Legend
		one.Left, one.Top, one.ThumbnailWidth = true, true, swatch
		one.Add(e.label, e.thumbs...)
		indent := max(border, (columnWidth-starts[len(starts)-1]+legendGap)/2)
		one.Draw(draw.Crop(whole, indent+starts[i/rows], 0, 0, -border-vg.Length(i%rows)*legendRow))
	}
	f.Draw(draw.Crop(whole, border, -border, border, -above-border))
	var file bytes.Buffer
	_, err := canvas.WriteTo(&file)
	return file.Bytes(), err
}

func (f *figure) pdf() ([]byte, error) {
	return f.render(func(width, height vg.Length) vg.CanvasWriterTo { return vgpdf.New(width, height) })
}

func (f *figure) svg(withFont bool) ([]byte, error) {
	return f.render(func(width, height vg.Length) vg.CanvasWriterTo {
		return vgsvg.NewWith(vgsvg.UseWH(width, height), vgsvg.EmbedFonts(withFont))
	})
}

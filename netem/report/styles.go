package report

import (
	"image/color"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

func rgb(hex uint32) color.Color {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

const markerRadius = 2.3

// A style tells a series apart by colour, by its dashes and by its marker, each of which is enough.
type style struct {
	line   draw.LineStyle
	marker draw.GlyphStyle
}

// styleOf takes its colours from Okabe and Ito's set for the colour-blind, with a grey for their yellow.
func styleOf(i int) style {
	colours := []uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x000000, 0x56b4e9, 0x777777}
	dashes := [][]vg.Length{nil, {4, 2}, {1, 1.5}, {6, 1.5, 1, 1.5}, {2.5, 1}, {9, 2}, {4, 1.5, 1, 1.5, 1, 1.5}, {1, 3}}
	shapes := []draw.GlyphDrawer{
		draw.CircleGlyph{}, draw.SquareGlyph{}, draw.TriangleGlyph{}, draw.CrossGlyph{},
		draw.PyramidGlyph{}, draw.BoxGlyph{}, draw.RingGlyph{}, draw.PlusGlyph{},
	}
	n := len(colours)
	colour := rgb(colours[i%n])
	return style{draw.LineStyle{Color: colour, Width: 0.9, Dashes: dashes[i%n]}, draw.GlyphStyle{Color: colour, Radius: markerRadius, Shape: shapes[(i+i/n)%n]}}
}

// shade returns one of n fills from dark to light, so that they keep their order in grey.
func shade(i, n int) color.Color {
	ramp := []uint32{0x08306b, 0x2f7ab9, 0x7db8da, 0xc9dff0, 0xffffff}
	return rgb(ramp[i*(len(ramp)-1)/max(1, n-1)])
}

var (
	outline = draw.LineStyle{Color: color.Black, Width: 0.5}
	guide   = draw.LineStyle{Color: color.Gray{Y: 170}, Width: 1.6}
)

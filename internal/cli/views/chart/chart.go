// Package chart draws line charts as SVG.
package chart

import (
	"bytes"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Chart has its legend to the right.
type Chart struct {
	X, Y  string
	Lines []Line
	// FromZero has the Y axis take in zero.
	FromZero bool
}

// Line is one entry of the legend.
type Line struct {
	Name   string
	Points []Point
	// Colour picks one of a palette, which repeats. A Reference is grey and dashed.
	Colour    int
	Reference bool
	// Marked lines have a dot at each point.
	Marked bool
}

// Point may have a Label.
type Point struct {
	X, Y  float64
	Label string
}

// palette is Okabe and Ito's, which people with any colour vision can tell apart, less its yellow.
var palette = []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255}}

const (
	width, height = 720, 280
	textSize      = 10
)

var face = font.Font{Typeface: "Liberation", Variant: "Sans", Size: textSize}

// plainTicks writes no exponents.
type plainTicks struct{}

func (plainTicks) Ticks(least, most float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(least, most)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(math.Round(tick.Value*1e6)/1e6, 'f', -1, 64)
		}
	}
	return ticks
}

// SVG needs no font of its own.
func (c Chart) SVG() ([]byte, error) {
	p, legend, grid := plot.New(), plot.NewLegend(), plotter.NewGrid()
	p.X.Label.Text, p.Y.Label.Text, legend.TextStyle.Font, legend.Top, legend.Left, legend.Padding = c.X, c.Y, face, true, true, 3
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font, axis.Tick.Marker, axis.Label.Padding = face, face, plainTicks{}, 4
	}
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 228}, color.Gray{Y: 228}
	p.Add(grid)
	var legendWidth vg.Length
	for _, line := range c.Lines {
		thumbs, err := line.addTo(p)
		if err != nil {
			return nil, err
		}
		legend.Add(line.Name, thumbs...)
		legendWidth = min(max(legendWidth, legend.TextStyle.Width(line.Name)+40), width/2)
	}
	p.Y.Max += 0.05 * (p.Y.Max - p.Y.Min)
	if c.FromZero {
		p.Y.Min = min(p.Y.Min, 0)
	}
	svg := vgsvg.New(width, max(height, vg.Length(len(c.Lines)+1)*(textSize+5)))
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	p.Draw(draw.Crop(canvas, 4, -legendWidth-12, 4, -6))
	legend.Draw(draw.Crop(canvas, width-legendWidth, 0, 0, -6))
	var out bytes.Buffer
	_, err := svg.WriteTo(&out)
	// These have the same widths, and every system has one of them.
	return bytes.ReplaceAll(out.Bytes(), []byte("font-family:Liberation Sans"), []byte("font-family:Liberation Sans,Arial,Helvetica,sans-serif")), err
}

func (l Line) addTo(p *plot.Plot) ([]plot.Thumbnailer, error) {
	var named plotter.XYLabels
	for _, point := range l.Points {
		named.XYs, named.Labels = append(named.XYs, plotter.XY{X: point.X, Y: point.Y}), append(named.Labels, point.Label)
	}
	line, dots, err := plotter.NewLinePoints(named.XYs)
	if err != nil {
		return nil, err
	}
	line.Color, line.Width = palette[l.Colour%len(palette)], 1.1
	if l.Reference {
		line.Color, line.Dashes = color.Gray{Y: 110}, []vg.Length{vg.Length(6 - 4*(l.Colour%2)), 3}
	}
	p.Add(line)
	if !l.Marked {
		return []plot.Thumbnailer{line}, nil
	}
	labels, err := plotter.NewLabels(named)
	if err != nil {
		return nil, err
	}
	dots.Color, dots.Shape, dots.Radius, labels.Offset = line.Color, draw.CircleGlyph{}, 3, vg.Point{X: 4, Y: 4}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font, labels.TextStyle[i].Color = face, line.Color
	}
	p.Add(dots, labels)
	return []plot.Thumbnailer{line, dots}, nil
}

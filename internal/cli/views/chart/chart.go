// Package chart draws line charts as SVG.
package chart

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Chart is a line chart with its legend on the right. X and Y are the titles of the axes.
type Chart struct {
	X, Y  string
	Lines []Line
	// FromZero extends the Y axis to include zero.
	FromZero bool
}

// Line is one series, and one entry of the legend.
type Line struct {
	Name   string
	Points []Point
	// Colour is an index into a palette, which repeats.
	Colour int
	// A Reference line is grey and dashed. A Marked line has a dot at each point.
	Reference, Marked bool
}

// Point is a point of a line. Its Label is shown only on a Marked line.
type Point struct {
	X, Y  float64
	Label string
}

// palette is Okabe and Ito's, without its yellow. People with any colour vision can tell its colours apart.
var palette = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"}

// These sizes are in the units of the drawing. charWidth is an estimate, since the viewer chooses the font.
const width, leastHeight, left, top, rowHeight, charWidth = 720, 280, 64, 10, 15, 5.6

// axis maps the values from least to most onto the coordinates from start to end.
type axis struct{ least, most, start, end float64 }

func (a axis) at(value float64) float64 {
	return a.start + (a.end-a.start)*(value-a.least)/(a.most-a.least)
}

// padded leaves room for labels above the highest value. Values that differ only by rounding get a range around them.
func (a axis) padded() axis {
	if size := max(math.Abs(a.most), 1); a.most-a.least < size/1e5 {
		a.least, a.most = a.least-size/10, a.most+size/10
	}
	a.most += (a.most - a.least) / 20
	return a
}

// ticks returns three to eight values that are 1, 2 or 5 times a power of ten apart.
func (a axis) ticks() (values []float64) {
	step := math.Pow(10, math.Floor(math.Log10((a.most-a.least)/8)))
	for i := 0; (a.most-a.least)/step >= 8; i++ {
		step *= []float64{2, 2.5, 2}[i%3]
	}
	for n := math.Ceil(a.least / step); n*step <= a.most; n++ {
		values = append(values, math.Round(n*step*1e6)/1e6+0) // Adding zero turns -0 into 0.
	}
	return values
}

// SVG returns the chart as a document that needs no other file. All text is escaped, but must have no control characters.
func (c Chart) SVG() []byte {
	height, legendWidth := float64(max(leastHeight, (len(c.Lines)+1)*rowHeight)), 0.0
	x, y := axis{math.Inf(1), math.Inf(-1), left, 0}, axis{math.Inf(1), math.Inf(-1), height - 40, top}
	for _, line := range c.Lines {
		legendWidth = min(max(legendWidth, 40+charWidth*float64(utf8.RuneCountInString(line.Name))), width/2)
		for _, p := range line.Points {
			x.least, x.most, y.least, y.most = min(x.least, p.X), max(x.most, p.X), min(y.least, p.Y), max(y.most, p.Y)
		}
	}
	if c.FromZero {
		y.least = min(y.least, 0)
	}
	x.end = width - legendWidth - 16
	x, y = x.padded(), y.padded()

	var b bytes.Buffer
	text := func(x, y float64, attributes, content string) {
		fmt.Fprintf(&b, `<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, html.EscapeString(content))
	}
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%dpt" height="%gpt" viewBox="0 0 %[1]d %[2]g" font-size="10" `+
		`font-family="Liberation Sans,Arial,Helvetica,sans-serif"><rect width="100%%" height="100%%" fill="white"/>`, width, height)
	for _, tick := range x.ticks() {
		fmt.Fprintf(&b, `<path d="M%.1f %gV%g" stroke="#e4e4e4"/>`, x.at(tick), y.end, y.start+9)
		text(x.at(tick), y.start+19, `text-anchor="middle"`, strconv.FormatFloat(tick, 'f', -1, 64))
	}
	for _, tick := range y.ticks() {
		fmt.Fprintf(&b, `<path d="M%g %.1fH%.1f" stroke="#e4e4e4"/>`, x.start-9, y.at(tick), x.end)
		text(x.start-12, y.at(tick)+3.5, `text-anchor="end"`, strconv.FormatFloat(tick, 'f', -1, 64))
	}
	// The axes stand a little apart from the data, so that they hide no line.
	fmt.Fprintf(&b, `<path d="M%g %gV%gH%.1f" fill="none" stroke="black" stroke-width=".5"/>`, x.start-5, y.end, y.start+5, x.end)
	text((x.start+x.end)/2, height-6, `text-anchor="middle"`, c.X)
	text(-(y.start+y.end)/2, 12, `text-anchor="middle" transform="rotate(-90)"`, c.Y)
	for i, line := range c.Lines {
		colour, dashes, legendX, legendY := palette[line.Colour%len(palette)], "none", width-legendWidth, float64(top+5+i*rowHeight)
		if line.Reference {
			colour, dashes = "#6e6e6e", []string{"6 3", "2 3"}[line.Colour%2]
		}
		text(legendX+26, legendY+3.5, "", line.Name)
		var points []string
		for _, p := range line.Points {
			points = append(points, fmt.Sprintf("%.1f,%.1f", x.at(p.X), y.at(p.Y)))
			if line.Marked {
				fmt.Fprintf(&b, `<circle cx="%.1f" cy="%.1f" r="3" fill=%q/>`, x.at(p.X), y.at(p.Y), colour)
				text(x.at(p.X)+4, y.at(p.Y)-5, `fill="`+colour+`"`, p.Label)
			}
		}
		fmt.Fprintf(&b, `<path d="M%.1f %gh20M%s" fill="none" stroke=%q stroke-width="1.1" stroke-dasharray=%q stroke-linejoin="round"/>`,
			legendX, legendY, strings.Join(points, " "), colour, dashes)
	}
	return append(b.Bytes(), "</svg>"...)
}

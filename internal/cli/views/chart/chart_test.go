package chart

import (
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

type drawing struct {
	Height  string   `xml:"height,attr"`
	Texts   []string `xml:"text"`
	Circles []struct {
		X float64 `xml:"cx,attr"`
		Y float64 `xml:"cy,attr"`
	} `xml:"circle"`
}

func draw(t *testing.T, c Chart) (d drawing) {
	t.Helper()
	svg := c.SVG()
	if err := xml.Unmarshal(svg, &d); err != nil {
		t.Fatalf("%v in %s", err, svg)
	}
	if strings.Contains(string(svg), "NaN") || strings.Contains(string(svg), "Inf") {
		t.Fatalf("a coordinate is not a number: %s", svg)
	}
	return d
}

func TestTextIsEscaped(t *testing.T) {
	const markup = `</text><script>a&b"'%s</script>`
	d := draw(t, Chart{X: "x" + markup, Y: "y" + markup, Lines: []Line{{Name: "name" + markup, Marked: true, Points: []Point{{Label: "label" + markup}}}}})
	for _, prefix := range []string{"x", "y", "name", "label"} {
		if !slices.Contains(d.Texts, prefix+markup) {
			t.Errorf("the %s is not among the texts %q", prefix, d.Texts)
		}
	}
}

func TestPointsAreDrawnToScale(t *testing.T) {
	dots := draw(t, Chart{Lines: []Line{{Marked: true, Points: []Point{{X: 10, Y: 100}, {X: 20, Y: 400}, {X: 50, Y: 200}}}}}).Circles
	across, up := dots[1].X-dots[0].X, dots[0].Y-dots[2].Y
	if across <= 0 || up <= 0 || math.Abs(dots[2].X-dots[0].X-4*across) > 0.5 || math.Abs(dots[0].Y-dots[1].Y-3*up) > 0.5 {
		t.Errorf("the dots are at %v", dots)
	}
}

func TestFromZero(t *testing.T) {
	for _, fromZero := range []bool{false, true} {
		d := draw(t, Chart{FromZero: fromZero, Lines: []Line{{Points: []Point{{X: 1, Y: 90}, {X: 2, Y: 100}}}}})
		if slices.Contains(d.Texts, "0") != fromZero {
			t.Errorf("with FromZero %v the texts are %q", fromZero, d.Texts)
		}
	}
}

func TestTicksAreRoundNumbers(t *testing.T) {
	for a, want := range map[axis]string{
		{least: 0, most: 1}:                   "[0 0.2 0.4 0.6 0.8 1]",
		{least: 13, most: 47}:                 "[15 20 25 30 35 40 45]",
		{least: -0.3, most: 2}:                "[0 0.5 1 1.5 2]",
		{least: 0, most: 0}:                   "[-0.1 -0.05 0 0.05 0.1]",
		{least: 20, most: 20.000000000000004}: "[18 19 20 21 22]",
	} {
		if got := fmt.Sprint(a.padded().ticks()); got != want {
			t.Errorf("the ticks from %v to %v are %s, want %s", a.least, a.most, got, want)
		}
	}
}

func TestALongLegendMakesTheChartTaller(t *testing.T) {
	if d := draw(t, Chart{Lines: slices.Repeat([]Line{{Points: []Point{{}}}}, 99)}); d.Height != "1500pt" {
		t.Errorf("the height is %s", d.Height)
	}
}

package views

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/cli/views/chart"
	"github.com/napctl/napctl/internal/simulate"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	// pointsPerLine is about how many points a line has. A denser line would hide the lines behind it.
	pointsPerLine = 240
	// linesPerPlot keeps a plot over time readable.
	linesPerPlot = 4
	// temperatureAxis titles the only Y axis over time that need not start at zero.
	temperatureAxis = "°C"
)

// SimulationHTML returns a page that needs no other file, and has no script.
func SimulationHTML(results []*simulate.Result) ([]byte, error) {
	titles, rows := comparisonTable(results, figuresOf(results))
	return document{
		Title: "napctl simulation", Lead: "These figures are simulated, from each node's configured watts.",
		Tables: []documentTable{{Header: titles, Rows: rows}}, Notes: simulationNotes(results), Plots: plotsOf(results),
	}.html()
}

func plotsOf(results []*simulate.Result) []plot {
	plots := []plot{energyAgainstWait(results)}
	if results[0].Length == 0 {
		return plots
	}
	plots = append(plots,
		overTime(results, "Power over time", "IT and cooling, kW", func(p simulate.Point) float64 { return (p.ITWatts + p.CoolingWatts) / 1000 }),
		overTime(results, "Nodes that are on", "Nodes", func(p simulate.Point) float64 { return p.NodesOn }))
	if slices.ContainsFunc(results, hasVMs) {
		plots = append(plots,
			overTime(results, "Migrations under way", "VMs", func(p simulate.Point) float64 { return p.VMsMigrating }),
			overTime(results, "Hosts that are overloaded", "Hosts", func(p simulate.Point) float64 { return p.HostsOverloaded }))
	}
	if results[0].HasTemperatures {
		plots = append(plots, overTime(results, "Supply air over time", temperatureAxis, func(p simulate.Point) float64 { return p.SupplyCelsius }))
		if slices.ContainsFunc(results, func(r *simulate.Result) bool { return r.OverRedLine > 0 }) {
			plots = append(plots, overTime(results, "Hottest inlet over time", temperatureAxis, func(p simulate.Point) float64 { return p.HottestInlet }))
		}
	}
	return plots
}

// energyAgainstWait has a point for each run. A line joins the runs that differ only in their last setting.
func energyAgainstWait(results []*simulate.Result) plot {
	c := plot{chart.Chart{X: "Mean wait of a job, seconds", Y: "Energy, kWh"}, "Energy against wait", "Lower and further left is better."}
	wait := func(r *simulate.Result) float64 { return r.MeanWait.Seconds() }
	if !slices.ContainsFunc(results, hasSLA) {
		c.X, c.Title, wait = "Overload, host minutes", "Energy against overload", func(r *simulate.Result) float64 { return r.VMs.OverloadSeconds / 60 }
	} else if !slices.ContainsFunc(results, hasJobs) {
		c.X, c.Title, wait = "SLA violations", "Energy against SLA violations", func(r *simulate.Result) float64 { return float64(r.Violations) }
	}
	longest := wait(slices.MaxFunc(results, func(a, b *simulate.Result) int { return cmp.Compare(wait(a), wait(b)) }))
	for i, r := range results {
		point, name := chart.Point{X: wait(r), Y: r.KWh()}, runName(r)
		if r.Baseline != "" {
			c.Lines = append(c.Lines, chart.Line{Name: name, Reference: true, Colour: i, Points: []chart.Point{{Y: point.Y}, {X: max(1.05*longest, 1), Y: point.Y}}})
			continue
		}
		if last := len(r.Settings) - 1; last > 0 {
			name, point.Label = settingValues(r.Settings[:last]), settingValues(r.Settings[last:])
		}
		if len(c.Lines) == 0 || c.Lines[len(c.Lines)-1].Name != name {
			c.Lines = append(c.Lines, chart.Line{Name: name, Colour: len(c.Lines), Marked: true})
		}
		line := &c.Lines[len(c.Lines)-1]
		if !slices.ContainsFunc(line.Points, func(p chart.Point) bool { return p.X == point.X && p.Y == point.Y }) {
			line.Points = append(line.Points, point)
		}
	}
	return c
}

func overTime(results []*simulate.Result, title, y string, value func(simulate.Point) float64) plot {
	shown := collect.Filter(results, func(r *simulate.Result) bool { return r.Baseline == "" })
	note := ""
	if len(shown) > linesPerPlot {
		// Runs that are evenly spaced are the most likely to differ in their first setting.
		some := make([]*simulate.Result, linesPerPlot)
		for i := range some {
			some[i] = shown[i*(len(shown)-1)/(linesPerPlot-1)]
		}
		shown, note = some, " Only some of the runs are shown."
	}
	shown = append(shown, collect.Filter(results, func(r *simulate.Result) bool { return r.Baseline != "" })...)
	longest := slices.MaxFunc(shown, func(a, b *simulate.Result) int { return cmp.Compare(a.Length, b.Length) })
	x, unit, together := "Hours", time.Hour, (len(longest.Series)+pointsPerLine-1)/pointsPerLine
	if longest.Length > 72*time.Hour {
		x, unit = "Days", 24*time.Hour
	}
	c := plot{chart.Chart{X: x, Y: y, FromZero: y != temperatureAxis}, title, "Each point stands for " + longDuration(float64(together)*longest.Series[0].Length.Seconds()) + "." + note}
	for i, r := range shown {
		line := chart.Line{Name: runName(r), Colour: i, Reference: r.Baseline != ""}
		for points := range slices.Chunk(r.Series, together) {
			var sum, seconds float64
			for _, p := range points {
				sum, seconds = sum+value(p)*p.Length.Seconds(), seconds+p.Length.Seconds()
			}
			line.Points = append(line.Points, chart.Point{X: (points[0].At.Seconds() + seconds/2) / unit.Seconds(), Y: sum / seconds})
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}

package views

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// runName returns a run's label. It has no control characters.
func runName(r *simulate.Result) string {
	switch r.Baseline {
	case simulate.AlwaysOn:
		return "all nodes on"
	case simulate.Floor:
		return "never-idle floor"
	}
	return cmp.Or(settingValues(r.Settings), "as configured")
}

func settingValues(settings []simulate.Setting) string {
	return strings.Join(collect.Map(settings, func(s simulate.Setting) string { return printable(s.Value) }), ", ")
}

// figure is one measure of a run. It is a column in a comparison, and a row when a single run is shown.
type figure struct {
	title string
	// applies is nil if the figure applies to every run. A comparison on a terminal shows only the brief figures.
	applies func(*simulate.Result) bool
	brief   bool
	of      func(*simulate.Result) string
}

func hasJobs(r *simulate.Result) bool { return r.Jobs > 0 }

func isReplay(r *simulate.Result) bool { return r.Replay.Jobs > 0 }

func hasVMs(r *simulate.Result) bool { return r.VMs.Count > 0 }

func hasRevenue(r *simulate.Result) bool { return r.Earned.Agreed > 0 }

func hasLeases(r *simulate.Result) bool { return r.Leases.Requests > 0 }

// hasSLA reports whether a run can have SLA violations. A run that has only VMs or leases cannot.
func hasSLA(r *simulate.Result) bool {
	return slices.ContainsFunc(r.Parts, func(p simulate.Part) bool { return p.Kind != scenario.Leases }) || !hasVMs(r) && !hasLeases(r)
}

func kWh(value float64) string {
	if value < 100 {
		return fixed(value, 2)
	}
	return fixed(value, 0)
}

// figuresOf returns the figures that apply to at least one run.
func figuresOf(results []*simulate.Result) []figure {
	type result = *simulate.Result
	figures := []figure{
		{"Time", nil, false, func(r result) string { return longDuration(r.Length.Seconds()) }},
		{"Jobs", hasJobs, false, func(r result) string { return fmt.Sprint(r.Jobs) }},
		{"IT kWh", nil, true, func(r result) string { return kWh(r.ITKWh) }},
		{"Cooling kWh", func(r result) bool { return r.CoolingKWh > 0 }, true, func(r result) string { return kWh(r.CoolingKWh) }},
		{"Mean power", nil, true, func(r result) string { return watts(r.MeanWatts()) }},
		{printable(cmp.Or(results[0].Currency, "Money")), func(r result) bool { return r.HasMoney }, true, func(r result) string { return fixed(r.Money, 2) }},
		{"CO2 kg", func(r result) bool { return r.HasCO2 }, true, func(r result) string { return fixed(r.CO2Kg, 1) }},
		{"Mean wait", hasJobs, true, func(r result) string { return duration(r.MeanWait) }},
		{"95% wait", hasJobs, false, func(r result) string { return duration(r.P95Wait) }},
		{"Longest wait", hasJobs, false, func(r result) string { return longDuration(r.LongestWait.Seconds()) }},
		{"Delayed jobs", isReplay, true, func(r result) string { return fmt.Sprint(r.Replay.Delayed) }},
		{"Mean added wait", isReplay, true, func(r result) string { return duration(r.Replay.MeanAddedWait()) }},
		{"Longest added wait", isReplay, false, func(r result) string { return longDuration(r.Replay.LongestAddedWait.Seconds()) }},
		{"Requests", hasLeases, false, func(r result) string { return fmt.Sprint(r.Leases.Requests) }},
		{"Utilisation", hasLeases, true, func(r result) string { return fixed(100*r.Leases.Utilisation(), 1) + "%" }},
		{"Rejected", hasLeases, true, func(r result) string { return fmt.Sprint(r.Leases.Rejected) }},
		{"Reorganised", hasLeases, true, func(r result) string { return fmt.Sprint(r.Leases.Reorganised) }},
		{"VMs", hasVMs, false, func(r result) string { return fmt.Sprint(r.VMs.Count) }},
		{"Migrations", hasVMs, true, func(r result) string { return fmt.Sprint(r.VMs.Migrations) }},
		{"Time migrating", hasVMs, false, func(r result) string { return longDuration(r.VMs.MigratingSeconds) }},
		{"Overload", hasVMs, true, func(r result) string { return longDuration(r.VMs.OverloadSeconds) }},
		{"Overload share", hasVMs, true, func(r result) string { return fixed(100*r.VMs.OverloadShare(), 2) + "%" }},
		{"VMs down", func(r result) bool { return r.VMs.DownSeconds > 0 }, true, func(r result) string { return longDuration(r.VMs.DownSeconds) }},
		{"SLA fulfilment", hasRevenue, true, func(r result) string { return fixed(100*r.Earned.Fulfilment(), 2) + "%" }},
		{"Revenue", hasRevenue, false, func(r result) string { return fixed(r.Earned.Revenue, 2) }},
		{"Migration penalties", hasRevenue, false, func(r result) string { return fixed(r.Earned.Penalties, 2) }},
		{"Profit", hasRevenue, true, func(r result) string { return fixed(r.Profit(), 2) }},
		{"SLA violations", hasSLA, true, func(r result) string { return fmt.Sprint(r.Violations) }},
		{"Red-line crossings", func(r result) bool { return r.HasTemperatures }, true, func(r result) string { return fmt.Sprint(r.RedLineCrossings) }},
		{"Over the red line", func(r result) bool { return r.OverRedLine > 0 }, true, func(r result) string { return longDuration(r.OverRedLine.Seconds()) }},
		{"Starts", nil, true, func(r result) string { return fmt.Sprint(r.Starts) }},
		{"Failed steps", func(r result) bool { return r.FailedSteps > 0 }, true, func(r result) string { return fmt.Sprint(r.FailedSteps) }},
		{"Messages", func(r result) bool { return r.Messages > 0 }, true, func(r result) string { return fmt.Sprint(r.Messages) }},
	}
	if alwaysOn, floor := baseline(results, simulate.AlwaysOn), baseline(results, simulate.Floor); alwaysOn != nil {
		ifComparable := func(r result, text string) string {
			if !r.IsLike(alwaysOn) {
				return "-"
			}
			return text
		}
		figures = slices.Insert(figures, 4,
			figure{"Saved", nil, true, func(r result) string { return ifComparable(r, percentage(alwaysOn.KWh()-r.KWh(), alwaysOn.KWh())) }},
			figure{"Above floor", nil, true, func(r result) string { return ifComparable(r, kWh(r.KWh()-floor.KWh())) }})
	}
	return slices.DeleteFunc(figures, func(f figure) bool { return f.applies != nil && !slices.ContainsFunc(results, f.applies) })
}

func baseline(results []*simulate.Result, kind simulate.Baseline) *simulate.Result {
	if i := slices.IndexFunc(results, func(r *simulate.Result) bool { return r.Baseline == kind }); i >= 0 {
		return results[i]
	}
	return nil
}

// simulationNotes returns the notes of all runs, once each. A note that applies to only some runs names those runs.
func simulationNotes(results []*simulate.Result) []string {
	runs := collect.Filter(results, func(r *simulate.Result) bool { return r.Baseline == "" })
	var runsOf groups[string, string]
	for _, r := range runs {
		for _, note := range notesOfRun(r) {
			runsOf.add(note, runName(r))
		}
	}
	return collect.Map(runsOf.keys, func(note string) string {
		return phrase.If(len(runsOf.items[note]) < len(runs), strings.Join(runsOf.items[note], "; ")+": ") + printable(note)
	})
}

func notesOfRun(r *simulate.Result) (notes []string) {
	if isReplay(r) {
		notes = append(notes, "The jobs ran on the nodes that the log names. An added wait is how much later than in the log a job started.")
	}
	for _, reason := range slices.Sorted(maps.Keys(r.Skipped)) {
		notes = append(notes, fmt.Sprintf("Skipped %s: %s.", count(r.Skipped[reason], "job"), reason))
	}
	if r.Stalled {
		notes = append(notes, "The run was given up, since work had waited 8 days for nodes.")
	}
	if r.Unfinished > 0 {
		notes = append(notes, fmt.Sprintf("It ended with %s not finished.", count(r.Unfinished, "job")))
	}
	return slices.Concat(notes, r.Warnings, r.Notes)
}

// Simulated shows every figure of a single run, or a row for each run of a comparison.
func (t Text) Simulated(results []*simulate.Result) error {
	p, figures := t.page(), figuresOf(results)
	if len(results) == 1 {
		p.line("%s\n", bold.Render("Simulated, from each node's configured watts:"))
		p.table("  ", collect.Map(figures, func(f figure) []string { return []string{f.title, f.of(results[0])} }))
		writeParts(p, results[0].Parts)
	} else {
		titles, rows := comparisonTable(results, collect.Filter(figures, func(f figure) bool { return f.brief || t.Full }))
		p.table("", slices.Insert(rows, 0, heading(titles...)))
	}
	if notes := simulationNotes(results); len(notes) > 0 {
		p.line("\n%s", strings.Join(notes, "\n"))
	}
	return t.show(p)
}

// comparisonTable returns the titles of the columns, and a row for each run.
func comparisonTable(results []*simulate.Result, figures []figure) (titles []string, rows [][]string) {
	settings := strings.Join(collect.Map(results[0].Settings, func(s simulate.Setting) string { return printable(s.Name) }), ", ")
	titles = append([]string{cmp.Or(settings, "run")}, collect.Map(figures, func(f figure) string { return f.title })...)
	return titles, collect.Map(results, func(r *simulate.Result) []string {
		return append([]string{runName(r)}, collect.Map(figures, func(f figure) string { return f.of(r) })...)
	})
}

const partsShown = 20

func runsJobs(part simulate.Part) bool {
	return part.Kind == scenario.HPC || part.Kind == scenario.Leases
}

func writeParts(p *page, parts []simulate.Part) {
	if len(parts) == 0 || len(parts) == 1 && runsJobs(parts[0]) {
		return
	}
	rows := firstRows(p, parts, partsShown, func(part simulate.Part) []string {
		done, response := count(part.Jobs, "job"), "-"
		if !runsJobs(part) {
			done, response = fixed(part.Requests, 0)+" requests", duration(part.MeanResponse)
		}
		if part.Unanswered >= 1 {
			done += ", " + fixed(part.Unanswered, 0) + " unanswered"
		}
		return []string{printable(part.Name), done, duration(part.MeanWait), response, fmt.Sprint(part.Violations)}
	})
	p.line("")
	p.table("  ", slices.Insert(rows, 0, heading("NAME", "DONE", "MEAN WAIT", "MEAN RESPONSE", "SLA VIOLATIONS")))
}

// Decided logs a simulated manager's decision.
func Decided(out io.Writer, d engine.Decision) {
	_, _ = fmt.Fprintln(out, d.Time.UTC().Format(time.RFC3339), printable(d.Manager+": "+d.Text+" ("+cmp.Or(d.Policy, d.Event, "no policy")+")"))
}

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
)

// runName is plain text.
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
	var values []string
	for _, s := range settings {
		values = append(values, printable(s.Value))
	}
	return strings.Join(values, ", ")
}

// figure is a column of the comparison, and a line of a single run.
type figure struct {
	title string
	// applies is nil for one that always does. A brief one is also in the comparison on a terminal.
	applies func(*simulate.Result) bool
	brief   bool
	of      func(*simulate.Result) string
}

func hasJobs(r *simulate.Result) bool { return r.Jobs > 0 }

func hasVMs(r *simulate.Result) bool { return r.VMs.Count > 0 }

func hasLeases(r *simulate.Result) bool { return r.Leases.Requests > 0 }

// hasSLA leaves the violations out only where VMs and leases are all the work.
func hasSLA(r *simulate.Result) bool {
	return slices.ContainsFunc(r.Parts, func(p simulate.Part) bool { return p.Kind != scenario.Leases }) || !hasVMs(r) && !hasLeases(r)
}

func kWh(value float64) string {
	if value < 100 {
		return fixed(value, 2)
	}
	return fixed(value, 0)
}

// figuresOf returns those that apply to some run.
func figuresOf(results []*simulate.Result) []figure {
	type result = *simulate.Result
	figures := []figure{
		{"Time", nil, false, func(r result) string { return span(r.Length.Seconds()) }},
		{"Jobs", hasJobs, false, func(r result) string { return fmt.Sprint(r.Jobs) }},
		{"IT kWh", nil, true, func(r result) string { return kWh(r.ITKWh) }},
		{"Cooling kWh", func(r result) bool { return r.CoolingKWh > 0 }, true, func(r result) string { return kWh(r.CoolingKWh) }},
		{"Mean power", nil, true, func(r result) string { return watts(r.MeanWatts()) }},
		{printable(cmp.Or(results[0].Currency, "Money")), func(r result) bool { return r.HasMoney }, true, func(r result) string { return fixed(r.Money, 2) }},
		{"CO2 kg", func(r result) bool { return r.HasCO2 }, true, func(r result) string { return fixed(r.CO2Kg, 1) }},
		{"Mean wait", hasJobs, true, func(r result) string { return duration(r.MeanWait) }},
		{"95% wait", hasJobs, false, func(r result) string { return duration(r.P95Wait) }},
		{"Longest wait", hasJobs, false, func(r result) string { return span(r.LongestWait.Seconds()) }},
		{"Requests", hasLeases, false, func(r result) string { return fmt.Sprint(r.Leases.Requests) }},
		{"Utilisation", hasLeases, true, func(r result) string { return fixed(100*r.Leases.Utilisation(), 1) + "%" }},
		{"Rejected", hasLeases, true, func(r result) string { return fmt.Sprint(r.Leases.Rejected) }},
		{"Reorganised", hasLeases, true, func(r result) string { return fmt.Sprint(r.Leases.Reorganised) }},
		{"VMs", hasVMs, false, func(r result) string { return fmt.Sprint(r.VMs.Count) }},
		{"Migrations", hasVMs, true, func(r result) string { return fmt.Sprint(r.VMs.Migrations) }},
		{"Time migrating", hasVMs, false, func(r result) string { return span(r.VMs.MigratingSeconds) }},
		{"Overload", hasVMs, true, func(r result) string { return span(r.VMs.OverloadSeconds) }},
		{"Overload share", hasVMs, true, func(r result) string { return fixed(100*r.VMs.OverloadShare(), 2) + "%" }},
		{"VMs down", func(r result) bool { return r.VMs.DownSeconds > 0 }, true, func(r result) string { return span(r.VMs.DownSeconds) }},
		{"SLA violations", hasSLA, true, func(r result) string { return fmt.Sprint(r.Violations) }},
		{"Red-line crossings", func(r result) bool { return r.HasTemperatures }, true, func(r result) string { return fmt.Sprint(r.RedLineCrossings) }},
		{"Over the red line", func(r result) bool { return r.OverRedLine > 0 }, false, func(r result) string { return span(r.OverRedLine.Seconds()) }},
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
			figure{"Saved", nil, true, func(r result) string { return ifComparable(r, share(alwaysOn.KWh()-r.KWh(), alwaysOn.KWh())) }},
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

func runsTitle(results []*simulate.Result) string {
	var names []string
	for _, s := range results[0].Settings {
		names = append(names, printable(s.Name))
	}
	return cmp.Or(strings.Join(names, ", "), "run")
}

// simulationNotes are sentences. One that is not of every run names its own.
func simulationNotes(results []*simulate.Result) (notes []string) {
	runsOf, runs := map[string][]string{}, 0
	for _, r := range results {
		if r.Baseline != "" {
			continue
		}
		runs++
		for _, note := range notesOfRun(r) {
			runsOf[note] = append(runsOf[note], runName(r))
			if len(runsOf[note]) == 1 {
				notes = append(notes, note)
			}
		}
	}
	for i, note := range notes {
		notes[i] = printable(note)
		if len(runsOf[note]) < runs {
			notes[i] = strings.Join(runsOf[note], "; ") + ": " + notes[i]
		}
	}
	return notes
}

func notesOfRun(r *simulate.Result) (notes []string) {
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

// Simulated shows one run at length, or a line for each of several.
func (t Text) Simulated(results []*simulate.Result) error {
	p, figures := t.page(), figuresOf(results)
	if len(results) == 1 {
		var rows [][]string
		for _, f := range figures {
			rows = append(rows, []string{f.title, f.of(results[0])})
		}
		p.line("%s\n", bold.Render("Simulated, from each node's declared watts:"))
		p.table("  ", rows)
		p.parts(results[0].Parts)
	} else {
		p.table("", comparison(results, slices.DeleteFunc(figures, func(f figure) bool { return !f.brief && !t.Full })))
	}
	if notes := simulationNotes(results); len(notes) > 0 {
		p.line("\n%s", strings.Join(notes, "\n"))
	}
	return t.show(p)
}

func comparison(results []*simulate.Result, figures []figure) [][]string {
	titles := []string{runsTitle(results)}
	for _, f := range figures {
		titles = append(titles, f.title)
	}
	rows := [][]string{heading(titles...)}
	for _, r := range results {
		rows = append(rows, rowOfRun(r, figures))
	}
	return rows
}

func rowOfRun(r *simulate.Result, figures []figure) []string {
	row := []string{runName(r)}
	for _, f := range figures {
		row = append(row, f.of(r))
	}
	return row
}

const partsShown = 20

func runsJobs(part simulate.Part) bool {
	return part.Kind == scenario.HPC || part.Kind == scenario.Leases
}

func (p *page) parts(parts []simulate.Part) {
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

package views

import (
	"encoding/csv"
	"io"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/simulate"
	"github.com/napctl/napctl/internal/util/collect"
)

type runJSON struct {
	Settings map[string]string `json:"settings"`
	Baseline simulate.Baseline `json:"baseline,omitempty"`
	Start    time.Time         `json:"start"`
	Seconds  float64           `json:"seconds"`

	Jobs        int            `json:"jobs"`
	Unfinished  int            `json:"unfinished_jobs"`
	Skipped     int            `json:"skipped_jobs"`
	SkippedFor  map[string]int `json:"skipped_for"`
	Stalled     bool           `json:"stalled"`
	MeanWait    float64        `json:"mean_wait_seconds"`
	P95Wait     float64        `json:"p95_wait_seconds"`
	LongestWait float64        `json:"longest_wait_seconds"`
	Violations  int            `json:"sla_violations"`

	ITKWh       float64  `json:"it_kwh"`
	CoolingKWh  float64  `json:"cooling_kwh"`
	MeanWatts   float64  `json:"mean_watts"`
	Money       *float64 `json:"money,omitempty"`
	Currency    string   `json:"currency,omitempty"`
	CO2Kg       *float64 `json:"co2_kg,omitempty"`
	Crossings   int      `json:"red_line_crossings"`
	OverRedLine float64  `json:"over_red_line_seconds"`

	Starts      int              `json:"starts"`
	Stops       int              `json:"stops"`
	FailedSteps int              `json:"failed_steps"`
	Messages    int              `json:"messages"`
	Replay      *replayJSON      `json:"replay,omitempty"`
	VMs         *vmTotalsJSON    `json:"vms,omitempty"`
	Profit      *earnedJSON      `json:"profit,omitempty"`
	Leases      *leaseTotalsJSON `json:"leases,omitempty"`
	Parts       []partJSON       `json:"parts"`
	Notes       []string         `json:"notes"`
}

type replayJSON struct {
	Jobs             int     `json:"jobs"`
	Delayed          int     `json:"delayed_jobs"`
	MeanAddedWait    float64 `json:"mean_added_wait_seconds"`
	LongestAddedWait float64 `json:"longest_added_wait_seconds"`
}

type vmTotalsJSON struct {
	Count            int     `json:"count"`
	Migrations       int     `json:"migrations"`
	FailedMigrations int     `json:"failed_migrations"`
	Migrating        float64 `json:"migrating_seconds"`
	Down             float64 `json:"down_seconds"`
	HostOn           float64 `json:"host_on_seconds"`
	Overload         float64 `json:"overload_seconds"`
	OverloadShare    float64 `json:"overload_share"`
}

type earnedJSON struct {
	profitJSON
	Fulfilment float64 `json:"sla_fulfilment"`
}

type leaseTotalsJSON struct {
	Requests    int     `json:"requests"`
	Rejected    int     `json:"rejected"`
	Reorganised int     `json:"reorganised"`
	Utilisation float64 `json:"utilisation"`
}

type partJSON struct {
	Name         string  `json:"name"`
	System       string  `json:"system"`
	Kind         string  `json:"kind"`
	Jobs         int     `json:"jobs"`
	Requests     float64 `json:"requests"`
	Unanswered   float64 `json:"unanswered_requests"`
	MeanWait     float64 `json:"mean_wait_seconds"`
	MeanResponse float64 `json:"mean_response_seconds"`
	Violations   int     `json:"sla_violations"`
}

func newRunJSON(r *simulate.Result) runJSON {
	run := runJSON{
		Settings: map[string]string{}, Baseline: r.Baseline, Start: r.Start.UTC(), Seconds: rounded(r.Length.Seconds()),
		Jobs: r.Jobs, Unfinished: r.Unfinished, SkippedFor: r.Skipped, Stalled: r.Stalled, Violations: r.Violations,
		MeanWait: rounded(r.MeanWait.Seconds()), P95Wait: rounded(r.P95Wait.Seconds()), LongestWait: rounded(r.LongestWait.Seconds()),
		ITKWh: rounded(r.ITKWh), CoolingKWh: rounded(r.CoolingKWh), MeanWatts: rounded(r.MeanWatts()),
		Money: ifKnown(r.Money, r.HasMoney), Currency: r.Currency, CO2Kg: ifKnown(r.CO2Kg, r.HasCO2),
		Crossings: r.RedLineCrossings, OverRedLine: rounded(r.OverRedLine.Seconds()),
		Starts: r.Starts, Stops: r.Stops, FailedSteps: r.FailedSteps, Messages: r.Messages, Parts: collect.Map(r.Parts, newPartJSON), Notes: collect.OrEmpty(notesOfRun(r)),
	}
	if p := r.Replay; isReplay(r) {
		run.Replay = &replayJSON{p.Jobs, p.Delayed, rounded(p.MeanAddedWait().Seconds()), rounded(p.LongestAddedWait.Seconds())}
	}
	if v := r.VMs; hasVMs(r) {
		run.VMs = &vmTotalsJSON{
			v.Count, v.Migrations, v.FailedMigrations, rounded(v.MigratingSeconds), rounded(v.DownSeconds), rounded(v.HostOnSeconds), rounded(v.OverloadSeconds), rounded(v.OverloadShare()),
		}
	}
	if e := r.Earned; hasRevenue(r) {
		run.Profit = &earnedJSON{profitJSON{rounded(r.Profit()), rounded(e.Revenue), rounded(r.Money), rounded(e.Penalties)}, rounded(e.Fulfilment())}
	}
	if l := r.Leases; hasLeases(r) {
		run.Leases = &leaseTotalsJSON{l.Requests, l.Rejected, l.Reorganised, rounded(l.Utilisation())}
	}
	for _, s := range r.Settings {
		run.Settings[s.Name] = s.Value
	}
	for _, n := range r.Skipped {
		run.Skipped += n
	}
	return run
}

func newPartJSON(p simulate.Part) partJSON {
	return partJSON{p.Name, p.System, p.Kind, p.Jobs, rounded(p.Requests), rounded(p.Unanswered), rounded(p.MeanWait.Seconds()), rounded(p.MeanResponse.Seconds()), p.Violations}
}

// Simulated writes the fields of one run, or a list of several.
func (j JSON) Simulated(results []*simulate.Result) error {
	runs := collect.Map(results, newRunJSON)
	if len(runs) == 1 {
		return j.write(struct {
			FormatVersion int `json:"format_version"`
			runJSON
		}{formatVersion, runs[0]})
	}
	return j.write(struct {
		FormatVersion int       `json:"format_version"`
		Runs          []runJSON `json:"runs"`
	}{formatVersion, runs})
}

// SimulationCSV writes the time series of each run to out as CSV, and the runs' notes to notes.
func SimulationCSV(out, notes io.Writer, results []*simulate.Result) error {
	for _, note := range simulationNotes(results) {
		Notice(notes, note)
	}
	w := csv.NewWriter(out)
	header := []string{
		"run", "time", "at_seconds", "seconds", "it_watts", "cooling_watts", "nodes_on", "nodes_busy", "jobs_waiting", "supply_celsius", "hottest_inlet_celsius",
	}
	withVMs := slices.ContainsFunc(results, hasVMs)
	if withVMs {
		header = append(header, "vms_migrating", "hosts_overloaded")
	}
	// Error reports the failure of any write.
	_ = w.Write(header)
	for _, r := range results {
		name := textCell(runName(r))
		for _, p := range r.Series {
			record := []string{name, r.Start.Add(p.At).UTC().Format(time.RFC3339)}
			for _, value := range []float64{p.At.Seconds(), p.Length.Seconds(), p.ITWatts, p.CoolingWatts, p.NodesOn, p.NodesBusy, p.JobsWaiting, p.SupplyCelsius, p.HottestInlet} {
				record = append(record, fixed(rounded(value), -1))
			}
			if !r.HasTemperatures {
				clear(record[len(record)-2:])
			}
			if withVMs {
				record = append(record, fixed(rounded(p.VMsMigrating), -1), fixed(rounded(p.HostsOverloaded), -1))
			}
			_ = w.Write(record)
		}
	}
	w.Flush()
	return w.Error()
}

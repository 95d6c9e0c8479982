// Package views formats the results of commands, as text and as JSON. It decides nothing.
//
// The JSON types here are a public format: a field may be added, and none
// renamed or removed.
package views

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/cli/importer"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/learn"
	"github.com/napctl/napctl/internal/learn/heatfit"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate"
	"github.com/napctl/napctl/internal/state"
)

// formatVersion is in every JSON document.
const formatVersion = 1

// View shows the result of each command.
type View interface {
	Plan(p *propose.Proposal, loadTook time.Duration) error
	Applied(p *propose.Proposal, result *run.Result, loadTook time.Duration) error
	Maintained(result *control.MaintenanceResult) error
	Cancelled(cancelled []state.Maintenance) error
	SteppedAside(reason string) error
	Timeline(t *propose.Timeline) error
	Status(s Status) error
	Members(m Members) error
	History(entries []history.Entry) error
	Report(r *accounts.Report) error
	Calibrated(c Calibration) error
	Estimate(e Estimate) error
	Fitted(f *fleet.Fleet, r *heatfit.Result, savedAs string) error
	Learned(r *learn.Result, savedAs string) error
	Simulated(results []*simulate.Result) error
	Leased(lease state.Lease, extended, ready bool) error
	Changed(change NodeChange, names []string) error
	Capped(preview CapPreview) error
	Uncapped(ended Uncapped) error
	Paused(pause *state.Pause) error
	Unpaused(wasPaused bool, frozen string) error
	Managers(statuses []engine.Status) error
	ManagerChanged(name, change string) error
	Imported(e *state.Export, dropped []string) error
	Why(p *propose.Proposal, id fleet.NodeID) error
	WhyVM(f *fleet.Fleet, outcome propose.VMOutcome) error
	Graph(g *Graph, format GraphFormat) error
	Adopted(f *fleet.Fleet, changed []fleet.NodeID, adopted bool) error
	Initialised(dir string, paths []string) error
	Converted(r *importer.Result) error
	Validated(v Validation) error
	Probed(p Probe) error
	Formatted(changed []string) error
	Version(v Version) error
}

// Text is the View for people.
type Text struct {
	Out io.Writer
	// Full turns off the shortening of long lists.
	Full bool
	// Managed says that a daemon acts on what was asked.
	Managed bool
}

// JSON is the View for programs.
type JSON struct{ Out io.Writer }

func (j JSON) write(document any) error {
	encoder := json.NewEncoder(j.Out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// Diagnostics shows errors and warnings about the configuration.
func Diagnostics(out io.Writer, diagnostics config.Diagnostics) {
	p := &page{}
	for _, d := range diagnostics {
		label, place := red.Render("Error:"), ""
		if d.Warning {
			label = yellow.Render("Warning:")
		}
		switch {
		case d.Column > 0:
			place = fmt.Sprintf("%s:%d:%d: ", d.File, d.Line, d.Column)
		case d.Line > 0:
			place = fmt.Sprintf("%s:%d: ", d.File, d.Line)
		case d.File != "":
			place = d.File + ": "
		}
		p.line("%s %s\n  %s", label, printable(place+d.Summary), printable(d.Detail))
	}
	_, _ = io.WriteString(out, p.String())
}

// Error shows any other error.
func Error(out io.Writer, err error) {
	_, _ = fmt.Fprintln(out, red.Render("Error:"), printable(err.Error()))
}

// Notice shows what a command is waiting for.
func Notice(out io.Writer, text string) { _, _ = fmt.Fprintln(out, yellow.Render(printable(text))) }

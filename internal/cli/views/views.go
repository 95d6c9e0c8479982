// Package views puts results into words and into JSON. It decides nothing.
//
// The JSON types here are a public format: a field may be added, and none
// renamed or removed.
package views

import (
	"bufio"
	"encoding/json"
	"io"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/importer"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/energy"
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
	SteppedAside(reason string) error
	Timeline(t *propose.Timeline) error
	Status(s Status) error
	Members(m Members) error
	History(deeds []history.Entry) error
	Report(r *energy.Report) error
	Estimate(e *observe.Estimate) error
	Fitted(f *fleet.Fleet, r *heatfit.Result, savedAs string) error
	Learned(r *learn.Result, savedAs string) error
	Simulated(results []*simulate.Result) error
	Leased(lease state.Lease, extended, ready bool) error
	Changed(change NodeChange, names []string) error
	Paused(pause *state.Pause) error
	Unpaused(wasPaused bool, frozen string) error
	Managers(statuses []engine.Status) error
	ManagerChanged(name, change string) error
	Imported(e *state.Export, dropped []string) error
	Why(p *propose.Proposal, id fleet.NodeID) error
	WhyVM(f *fleet.Fleet, fate propose.VMOutcome) error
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
	out := bufio.NewWriter(j.Out)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return out.Flush()
}

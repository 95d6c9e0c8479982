package views

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

func byReason(f *fleet.Fleet, reasons control.Reasons) (grouped namesByReason) {
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		grouped.add(reasons[id], f.Nodes[id].Name)
	}
	return grouped
}

// MaintenancePreview shows what a restart or a stop that waits for idle nodes will do. It has no JSON form.
func (t Text) MaintenancePreview(preview *control.MaintenancePreview) error {
	p, f, record := t.page(), preview.Fleet, preview.Record
	list := func(title string, ids []fleet.NodeID) {
		if len(ids) > 0 {
			p.line("\n%s %s", title, p.names(f, ids))
		}
	}
	if earlier := preview.Resumes; earlier != nil {
		p.line("%s\n", yellow.Render(printable(fmt.Sprintf("Resuming the %s that %s began on %s.", earlier.Kind, earlier.By, timetext.Short(earlier.Since)))))
	}
	verb := "stop"
	if record.Kind == state.MaintenanceRestart {
		verb = "restart"
	}
	if len(preview.Nodes) == 0 {
		p.line("%s", bold.Render("No node is left to "+verb+"."))
	} else {
		pace := phrase.If(record.Rolling > 0, ", with at most "+count(record.Rolling, "node")+" down at a time")
		p.line("%s", bold.Render(fmt.Sprintf("napctl will %s %s%s.", verb, p.names(f, preview.Nodes), pace)))
		p.line("Each node is drained first, and is stopped only once it is idle.")
	}
	if record.Kind == state.MaintenanceAllOff {
		p.line("\n%s", yellow.Render("This is --all-off: it sets aside every demand and lease, and pauses the site at once."))
	}
	list(yellow.Render("It also stops nodes that are not adopted:"), preview.Unadopted)
	list("Done already:", preview.Done)
	list("Started where they are needed meanwhile:", preview.Spares)
	writeConsequences(p, &propose.Proposal{Input: planner.Input{Fleet: f}, Dependents: preview.Dependents, Breaks: preview.Breaks})
	p.section(yellow.Render("Left out:"), byReason(f, preview.LeftOut))
	p.section("Busy now:", byReason(f, preview.Busy))
	writeHazards(p, f, preview.Hazards)
	return t.show(p)
}

// Waiting shows what a maintenance waits for.
func Waiting(out io.Writer, f *fleet.Fleet, reasons control.Reasons) {
	p := &page{}
	p.section(yellow.Render("Waiting for:"), byReason(f, reasons))
	_, _ = io.WriteString(out, p.String())
}

// Maintained shows the nodes that are not done, and then a summary line.
func (t Text) Maintained(result *control.MaintenanceResult) error {
	p, f, kind := t.page(), result.Fleet, string(result.Record.Kind)
	p.section(red.Render("Failed:"), byReason(f, result.Failed))
	p.section(yellow.Render("Not done:"), byReason(f, result.Remaining))
	p.section(yellow.Render("Left out:"), byReason(f, result.LeftOut))
	if result.Record.Kind == state.MaintenanceStop && len(result.Done) > 0 {
		writeHeld(p, f, result.Done, result.HoldFor)
	}
	title := strings.ToUpper(kind[:1]) + kind[1:]
	summary := green.Render(title + " complete")
	if result.Interrupted {
		summary = yellow.Render(title + " interrupted")
	} else if !result.IsComplete() {
		summary = red.Render(title + " incomplete")
	}
	p.line("\n%s: %d done, %d failed, %d to go, in %s.", summary, len(result.Done), len(result.Failed), len(result.Remaining), duration(result.Took))
	if result.Advice != "" {
		p.line("%s.", printable(result.Advice))
	}
	return t.show(p)
}

// Maintained writes what became of each node, and the result of each step.
func (j JSON) Maintained(result *control.MaintenanceResult) error {
	f := result.Fleet
	rows := func(reasons control.Reasons) []nodeReasonJSON {
		return collect.Map(slices.Sorted(maps.Keys(reasons)), func(id fleet.NodeID) nodeReasonJSON { return nodeReasonJSON{f.Nodes[id].Name, reasons[id]} })
	}
	return j.write(maintainedJSON{
		FormatVersion: formatVersion, Complete: result.IsComplete(), Interrupted: result.Interrupted, Resumed: result.Resumed,
		Error: phrase.OfError(result.Err), Seconds: result.Took.Seconds(),
		Done: f.Names(result.Done), Failed: rows(result.Failed), Remaining: rows(result.Remaining), LeftOut: rows(result.LeftOut),
		Results: collect.Map(result.Steps, func(report executor.Report) resultJSON { return newResultJSON(f, report) }),
	})
}

type maintainedJSON struct {
	FormatVersion int              `json:"format_version"`
	Complete      bool             `json:"complete"`
	Interrupted   bool             `json:"interrupted"`
	Resumed       bool             `json:"resumed"`
	Error         string           `json:"error,omitempty"`
	Seconds       float64          `json:"seconds"`
	Done          []string         `json:"done"`
	Failed        []nodeReasonJSON `json:"failed"`
	Remaining     []nodeReasonJSON `json:"remaining"`
	LeftOut       []nodeReasonJSON `json:"left_out"`
	Results       []resultJSON     `json:"results"`
}

func titlesOf(cancelled []state.Maintenance) []string {
	return collect.Map(cancelled, func(m state.Maintenance) string { return m.Title() })
}

// Cancelled names each maintenance that was cancelled.
func (t Text) Cancelled(cancelled []state.Maintenance) error {
	return t.say("Cancelled the %s.", printable(strings.Join(titlesOf(cancelled), ", and the ")))
}

// Cancelled lists each maintenance that was cancelled.
func (j JSON) Cancelled(cancelled []state.Maintenance) error {
	return j.write(struct {
		FormatVersion int      `json:"format_version"`
		Cancelled     []string `json:"cancelled"`
	}{formatVersion, titlesOf(cancelled)})
}

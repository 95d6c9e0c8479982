package views

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// Applied shows the steps that did not go as planned, and then a summary line.
func (t Text) Applied(proposal *propose.Proposal, result *run.Result, _ time.Duration) error {
	if len(proposal.Plan.Steps)+len(result.Ended)+len(result.Held) == 0 {
		if proposal.Accepts && proposal.Observation.HasPendingChange() {
			return t.say("The change is accepted.")
		}
		return nil
	}
	p, f := t.page(), proposal.Input.Fleet
	var (
		failed, skipped, notDone, leftOn, cut, fellBack namesByReason
		done                                            []planner.Step
	)
	for _, report := range result.Ended {
		name, failure := report.Step.Subject(f), fmt.Sprintf("%s: %v", wordsOf[report.Step.Action].noun, report.Cause)
		if report.Forced {
			cut.add(phrase.Join("force_after had passed", report.Notes), name)
		} else if report.Notes != "" {
			fellBack.add(report.Notes, name)
		}
		switch report.Outcome {
		case executor.Failed:
			failed.add(failure, name)
		case executor.Skipped:
			skipped.add(failure, name)
		default:
			done = append(done, report.Step)
		}
	}
	for _, step := range result.NotDone {
		notDone.add(wordsOf[step.Action].noun, step.Subject(f))
	}
	for _, id := range result.LeftOn {
		leftOn.add(whyLeftOn(result, id), f.Nodes[id].Name)
	}
	p.section(yellow.Render("Power cut:"), cut)
	p.section(yellow.Render("By another power block:"), fellBack)
	p.section(red.Render("Failed:"), failed)
	p.section(yellow.Render("Skipped:"), skipped)
	p.section(yellow.Render("Not begun:"), notDone)
	p.section(yellow.Render("Left on:"), leftOn)
	writeHeldUp(p, result.Exceeded)
	writeUnmet(p, result.Final.Unmet)
	if len(result.Held) > 0 {
		writeHeld(p, f, result.Held, proposal.Request.HoldFor)
	}

	if proposal.Accepts && proposal.Observation.HasPendingChange() {
		p.line("\nThe change is accepted.")
	}
	summary := green.Render("Apply complete")
	if result.Interrupted {
		summary = yellow.Render("Apply interrupted")
	} else if !result.IsComplete() {
		summary = red.Render("Apply incomplete")
	}
	change := "Power: " + proposal.Plan.CurrentDraw.Describe() + " -> " + result.Draw.Describe()
	if isRatedInMoney(f) {
		change = "Cost for an hour: " + money(currentCost(proposal)) + " -> " + money(result.CostPerHour)
	}
	p.line("\n%s: %s, in %s.   %s", summary, countSteps(done), duration(result.Took), change)
	return t.show(p)
}

// SteppedAside says why an unattended run switched nothing.
func (t Text) SteppedAside(reason string) error {
	return t.say("Nothing was switched: %s.", printable(reason))
}

// SteppedAside writes the reason in place of an apply's result.
func (j JSON) SteppedAside(reason string) error {
	return j.write(struct {
		FormatVersion int    `json:"format_version"`
		SteppedAside  string `json:"stepped_aside"`
	}{formatVersion, reason})
}

// wordsOf has the words for each action: its name, the word for it in progress and, for a VM, the word for it when done.
var wordsOf = map[planner.Action]struct{ noun, gerund, done string }{
	planner.Start:    {"start", "starting", ""},
	planner.Stop:     {"stop", "stopping", ""},
	planner.StartVM:  {"VM start", "starting", "running"},
	planner.StopVM:   {"VM stop", "stopping", "shut down"},
	planner.Migrate:  {"migration", "migrating", "migrated"},
	planner.SetQuota: {"quota change", "setting its quota", "quota set"},
}

func whyLeftOn(result *run.Result, id fleet.NodeID) string {
	why := result.Final.Why[id]
	return cmp.Or(why.Detail, phrase.If(why.Cause == planner.Demanded, "demand "+why.Demand), "the apply ended before its stop")
}

type appliedJSON struct {
	FormatVersion int              `json:"format_version"`
	Complete      bool             `json:"complete"`
	Accepted      bool             `json:"accepted"`
	Interrupted   bool             `json:"interrupted"`
	Seconds       float64          `json:"seconds"`
	Watts         float64          `json:"watts"`
	Results       []resultJSON     `json:"results"`
	NotBegun      []stepJSON       `json:"not_begun"`
	UnderWay      []string         `json:"under_way"`
	LeftOn        []nodeReasonJSON `json:"left_on"`
	Unmet         []unmetJSON      `json:"unmet"`
	Exceeded      []capJSON        `json:"exceeded_caps,omitempty"`
	Plan          planJSON         `json:"plan"`
}

type resultJSON struct {
	Action planner.Action `json:"action"`
	Node   string         `json:"node"`
	moveJSON
	Outcome string  `json:"outcome"`
	Cut     bool    `json:"cut,omitempty"`
	Note    string  `json:"note,omitempty"`
	Cause   string  `json:"cause,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Applied writes the plan and the result of each step.
func (j JSON) Applied(p *propose.Proposal, result *run.Result, loadTook time.Duration) error {
	f := p.Input.Fleet
	return j.write(appliedJSON{
		FormatVersion: formatVersion,
		Complete:      result.IsComplete(),
		Accepted:      p.Accepts,
		Interrupted:   result.Interrupted,
		Seconds:       result.Took.Seconds(),
		Watts:         result.Draw.Watts(),
		Results:       collect.Map(result.Ended, func(report executor.Report) resultJSON { return newResultJSON(f, report) }),
		UnderWay:      f.Names(result.UnderWay),
		NotBegun:      newStepsJSON(f, result.NotDone),
		LeftOn:        collect.Map(result.LeftOn, func(id fleet.NodeID) nodeReasonJSON { return nodeReasonJSON{f.Nodes[id].Name, whyLeftOn(result, id)} }),
		Unmet:         collect.Map(result.Final.Unmet, newUnmetJSON),
		Exceeded:      collect.Map(result.Exceeded, newCapJSON),
		Plan:          newPlanJSON(p, loadTook),
	})
}

func newResultJSON(f *fleet.Fleet, r executor.Report) resultJSON {
	return resultJSON{
		Action: r.Step.Action, Node: r.Step.Subject(f), moveJSON: newMoveJSON(f, r.Step), Outcome: r.Outcome.String(),
		Cut: r.Cut || r.Forced, Note: r.Notes, Cause: phrase.OfError(r.Cause), Seconds: r.Took.Seconds(),
	}
}

// writeHeld names the nodes that a stop has held off, for a term or with none until they are freed.
func writeHeld(p *page, f *fleet.Fleet, ids []fleet.NodeID, term time.Duration) {
	if term > 0 {
		p.line("\nHeld for %s: %s", duration(term), p.names(f, ids))
	} else {
		p.line("\nHeld until `napctl unhold`: %s", p.names(f, ids))
	}
}

// ShadowChanged says what a dry run has recorded, if that is any start or stop.
func ShadowChanged(out io.Writer, f *fleet.Fleet, change control.ShadowChange) {
	p := &page{}
	if steps := joinNonEmpty(", and ", phrase.If(len(change.Started) > 0, "started "+p.names(f, change.Started)),
		phrase.If(len(change.Stopped) > 0, "stopped "+p.names(f, change.Stopped))); steps != "" {
		Notice(out, "Recorded for `napctl report --shadow`: with every node adopted, napctl would have "+steps+".")
	}
}

package views

import (
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/planner"
)

// Applied sums up an apply.
func (t Text) Applied(proposal *propose.Proposal, result *run.Result, _ time.Duration) error {
	if len(proposal.Steps)+len(result.Ended)+len(result.Held) == 0 {
		if proposal.Accepts && proposal.Observation.HasPendingChange() {
			return t.say("The change is accepted.")
		}
		return nil
	}
	p, f := t.page(), proposal.Input.Fleet
	var (
		failed, skipped, notDone, leftOn, cut, fellBack groups[string]
		done                                            []planner.Step
	)
	for _, report := range result.Ended {
		if report.Forced {
			cut.addSubject(strings.TrimSuffix("force_after had passed; "+report.Notes, "; "), report.Step)
		} else if report.Notes != "" {
			fellBack.addSubject(report.Notes, report.Step)
		}
		switch report.Outcome {
		case executor.Failed:
			failed.addSubject(fmt.Sprintf("%s: %v", wordsOf[report.Step.Action].noun, report.Cause), report.Step)
		case executor.Skipped:
			skipped.addSubject(fmt.Sprintf("%s: %v", wordsOf[report.Step.Action].noun, report.Cause), report.Step)
		default:
			done = append(done, report.Step)
		}
	}
	for _, step := range result.NotDone {
		notDone.addSubject(wordsOf[step.Action].noun, step)
	}
	for _, id := range result.LeftOn {
		leftOn.add(whyLeftOn(result, id), id)
	}
	p.section(yellow.Render("Power cut:"), f, cut)
	p.section(yellow.Render("By another power block:"), f, fellBack)
	p.section(red.Render("Failed:"), f, failed)
	p.section(yellow.Render("Skipped:"), f, skipped)
	p.section(yellow.Render("Not begun:"), f, notDone)
	p.section(yellow.Render("Left on:"), f, leftOn)
	p.unmet(result.Final.Unmet)
	if len(result.Held) > 0 {
		p.line("\nHeld until `napctl unhold`: %s", p.names(f, result.Held))
	}

	if proposal.Accepts && proposal.Observation.HasPendingChange() {
		p.line("\nThe change is accepted.")
	}
	verdict := green.Render("Apply complete")
	if result.Interrupted {
		verdict = yellow.Render("Apply interrupted")
	} else if !result.IsComplete() {
		verdict = red.Render("Apply incomplete")
	}
	p.line("\n%s: %s, in %s.   Power: %s -> %s", verdict, countSteps(done),
		duration(result.Took), power(proposal.CurrentDraw), power(result.Draw))
	return t.show(p)
}

// SteppedAside says why an unattended run switched nothing.
func (t Text) SteppedAside(reason string) error {
	return t.say("Nothing was switched: %s.", printable(reason))
}

// SteppedAside writes the reason in the place of a result.
func (j JSON) SteppedAside(reason string) error {
	return j.write(struct {
		FormatVersion int    `json:"format_version"`
		SteppedAside  string `json:"stepped_aside"`
	}{formatVersion, reason})
}

// wordsOf names a step, says what it is doing, and for a VM what it has done.
var wordsOf = map[planner.Action]struct{ noun, gerund, done string }{
	planner.Start:    {"start", "starting", ""},
	planner.Stop:     {"stop", "stopping", ""},
	planner.StartVM:  {"VM start", "starting", "running"},
	planner.StopVM:   {"VM stop", "stopping", "shut down"},
	planner.Migrate:  {"migration", "migrating", "migrated"},
	planner.SetQuota: {"quota change", "setting its quota", "quota set"},
}

func whyLeftOn(result *run.Result, id fleet.NodeID) string {
	if detail := result.Final.Why[id].Detail; detail != "" {
		return detail
	}
	if why := result.Final.Why[id]; why.Cause == planner.Demanded {
		return "demand " + why.Demand
	}
	return "the apply ended before its stop"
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

// Applied writes the plan and what became of it.
func (j JSON) Applied(p *propose.Proposal, result *run.Result, loadTook time.Duration) error {
	f := p.Input.Fleet
	document := appliedJSON{
		FormatVersion: formatVersion,
		Complete:      result.IsComplete(),
		Accepted:      p.Accepts,
		Interrupted:   result.Interrupted,
		Seconds:       result.Took.Seconds(),
		Watts:         result.Draw.Watts(),
		Results:       make([]resultJSON, len(result.Ended)),
		UnderWay:      f.Names(result.UnderWay),
		NotBegun:      newStepsJSON(f, result.NotDone),
		LeftOn:        make([]nodeReasonJSON, len(result.LeftOn)),
		Unmet:         newUnmetJSON(result.Final.Unmet),
		Plan:          newPlanJSON(p, loadTook),
	}
	for i, report := range result.Ended {
		document.Results[i] = resultJSON{
			Action: report.Step.Action, Node: report.Step.Subject(f), moveJSON: newMoveJSON(f, report.Step),
			Outcome: report.Outcome.String(), Cut: report.Cut || report.Forced, Note: report.Notes, Seconds: report.Took.Seconds(),
		}
		if report.Cause != nil {
			document.Results[i].Cause = report.Cause.Error()
		}
	}
	for i, id := range result.LeftOn {
		document.LeftOn[i] = nodeReasonJSON{f.Nodes[id].Name, whyLeftOn(result, id)}
	}
	return j.write(document)
}

package views

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// Plan shows the steps, and what they leave out.
func (t Text) Plan(proposal *propose.Proposal, _ time.Duration) error {
	p := t.page()
	if len(proposal.Steps) == 0 {
		p.line("%s", bold.Render("No changes."))
	} else {
		p.line("%s\n", bold.Render("napctl will "+describeSubjects(proposal.Steps)+":"))
		p.table("  ", p.stepTable(proposal))
	}
	p.planNotes(proposal)
	return t.show(p)
}

func describeSubjects(steps []planner.Step) string {
	nodes, vms := map[fleet.NodeID]bool{}, map[string]bool{}
	for _, step := range steps {
		if step.Action.Switches() {
			nodes[step.Node] = true
		} else if step.Action.IsOfVM() {
			vms[step.VM] = true
		}
	}
	var clauses []string
	if len(nodes) > 0 {
		clauses = append(clauses, "switch "+count(len(nodes), "node"))
	}
	if len(vms) > 0 {
		clauses = append(clauses, "change "+count(len(vms), "VM"))
	}
	return strings.Join(clauses, " and ")
}

// countSteps is such as "2 on, 0 off, 3 migrations".
func countSteps(steps []planner.Step) string {
	counts := map[planner.Action]int{}
	for _, step := range steps {
		counts[step.Action]++
	}
	text := fmt.Sprintf("%d on, %d off", counts[planner.Start], counts[planner.Stop])
	for _, action := range []planner.Action{planner.StartVM, planner.StopVM, planner.Migrate, planner.SetQuota} {
		if counts[action] > 0 {
			text += ", " + count(counts[action], wordsOf[action].noun)
		}
	}
	return text
}

// planNotes writes all that follows the steps.
func (p *page) planNotes(proposal *propose.Proposal) {
	f := proposal.Input.Fleet
	if proposal.Mode == propose.AllOff {
		p.line("\n%s", yellow.Render("This is --all-off: it sets aside every demand and lease, and applying it pauses the site."))
	}
	p.consequences(proposal)
	p.hazards(f, proposal.Hazards)
	p.unmet(proposal.Unmet)
	p.problems(proposal.Observation.Problems)
	p.exceptions(proposal)
	if saving := proposal.IfAdopted; len(saving.Nodes) > 0 {
		p.line("\nnapctl stops only nodes that it started or was given. After `napctl adopt --all` it would stop\n"+
			"%s, and save %s.", p.names(f, saving.Nodes), power(saving.Draw))
		if proposal.StopsAll() && !proposal.Observation.Ledger.Applied {
			p.line("--all-off spares them only because no apply has run in this directory, which may be the wrong one.\n" +
				"After an apply that is no emergency, this one included, --all-off stops them too.")
		}
	}

	if proposal.Paused != "" && !proposal.IsEmergency() {
		p.line("\n%s", yellow.Render("Note: "+printable(proposal.Paused)+"."))
	}
	p.totals(proposal)
	if !proposal.At.IsZero() {
		p.line("Planned for %s.", proposal.At.Local().Format("Mon 2006-01-02 15:04 MST"))
	}
	if saved := proposal.Saved; saved != nil {
		fate := "It can be applied once, until " + timetext.Short(saved.Expires)
		if saved.Site == "" {
			fate = "It is a what-if, and cannot be applied"
		}
		p.line("Saved plan %s, by %s. %s.", printable(saved.ID), printable(saved.By), fate)
		for _, hazard := range proposal.Hazards {
			if len(hazard.Stops) > 0 && saved.Site != "" && !slices.Contains(proposal.Allow, hazard.Name) {
				p.line("An apply without --allow %s withholds those stops, and uses the plan up if it switches anything.", hazard.Name)
			}
		}
	}
}

// consequences says what a stop or a restart takes down with it.
func (p *page) consequences(proposal *propose.Proposal) {
	if len(proposal.Dependents) > 0 {
		p.line("\n%s %s", red.Render("Dependents that go down too:"), p.names(proposal.Input.Fleet, proposal.Dependents))
	}
	if len(proposal.Breaks) > 0 {
		p.line("\n%s %s", red.Render("Demand that is not met meanwhile:"), p.clip(strings.Join(proposal.Breaks, ", ")))
	}
}

func (p *page) hazards(f *fleet.Fleet, hazards []propose.Hazard) {
	if len(hazards) == 0 {
		return
	}
	p.line("\n%s", red.Render("Hazards:"))
	for _, hazard := range hazards {
		p.line("  %s: %s", bold.Render(string(hazard.Name)), p.clip(hazard.Detail))
		if len(hazard.Stops) > 0 && hazard.Withheld {
			p.line("    withheld, unless run with --allow %s: the stop of %s", hazard.Name, p.names(f, hazard.Stops))
		} else if len(hazard.Stops) > 0 {
			p.line("    concerns the stop of %s", p.names(f, hazard.Stops))
		}
	}
}

func (p *page) totals(proposal *propose.Proposal) {
	f := proposal.Input.Fleet
	p.line("")
	if len(proposal.Steps) > 0 {
		about := ""
		if proposal.Estimate > 0 {
			about = ", about " + duration(proposal.Estimate)
		}
		fmt.Fprintf(p, "Plan: %s%s.   Power: %s -> ", countSteps(proposal.Steps), about, power(proposal.CurrentDraw))
	} else {
		p.WriteString("Power: ")
	}
	var allOn fleet.Milliwatts
	for i := range f.Nodes {
		allOn += f.Nodes[i].Watts
	}
	if proposal.Cost != nil || proposal.Profit != nil || proposal.Cooling != nil && proposal.Cooling.Minimised {
		p.line("%s (all on is %s)", power(proposal.TargetDraw), power(allOn))
	} else {
		p.line("%s (%s; all on is %s)", power(proposal.TargetDraw), quality(proposal), power(allOn))
	}
	p.cooling(proposal)
	if cost := proposal.Cost; cost != nil {
		p.line("Cost for an hour: %s -> %s (%s)", money(cost.Current), money(cost.Target), quality(proposal))
	}
	if profit := proposal.Profit; profit != nil {
		p.line("Profit for an hour: %s (revenue %s, power %s, migrations %s)", money(profit.Net()), money(profit.Revenue), money(profit.Power), money(profit.Penalties))
	}
}

func quality(proposal *propose.Proposal) string {
	if !proposal.AimsAtMinimum() {
		return "not a plan for the minimum"
	}
	if proposal.Optimal() {
		return "proven minimum"
	}
	text := "not proven to be the minimum"
	if gap := proposal.Gap(); !math.IsInf(gap, 1) {
		// Rounded up, so that it never claims more than is proven.
		text = "within " + strconv.FormatFloat(math.Ceil(1e4*gap)/100, 'f', -1, 64) + "% of the minimum"
	}
	if least := proposal.Input.Objective.MinSaving; least > 0 {
		text += ", with no swap that saves under " + power(least)
	}
	return text
}

func (p *page) problems(problems []problem.Problem) {
	for _, found := range problems {
		title := map[problem.Kind]string{problem.Unmet: "unmet demand ", problem.Hazard: "hazard "}[found.Kind] + found.Subject
		p.line("\n%s %s", yellow.Render(printable(title)+":"), p.clip(found.Detail))
	}
}

func (p *page) unmet(unmet []planner.Unmet) {
	if len(unmet) == 0 {
		return
	}
	p.line("\n%s", red.Render("Demand that cannot be met:"))
	p.table("  ", firstRows(p, unmet, maxGroups, func(u planner.Unmet) []string { return []string{printable(u.Demand), p.clip(u.Reason)} }))
}

// exceptions lists the nodes that the plan leaves otherwise than one would expect.
func (p *page) exceptions(proposal *propose.Proposal) {
	var leftOn, unknown, assumed, degraded, drift groups[string]
	for i, why := range proposal.Why {
		id, node := fleet.NodeID(i), proposal.Observation.Nodes[i]
		switch status := proposal.Input.Nodes[id]; {
		case why.Cause == planner.InDoubt:
			unknown.add(cmp.Or(node.Note, "listed as unknown"), id)
			continue
		case why.Cause == planner.Stuck, why.Cause == planner.Protected && status.Busy:
			leftOn.add(why.Detail, id)
		}
		if node.Assumed {
			assumed.add(fmt.Sprintf("taken as %s; %s", node.Power, node.Note), id)
		} else if node.Degraded {
			degraded.add(node.Note, id)
		}
		if node.Drift {
			drift.add("switched on by something other than napctl", id)
		}
	}
	f := proposal.Input.Fleet
	p.section(yellow.Render("Left on, though nothing needs them:"), f, leftOn)
	p.section(yellow.Render("Unknown, and left alone:"), f, unknown)
	p.section(yellow.Render("Not read:"), f, assumed)
	p.section(yellow.Render("Degraded:"), f, degraded)
	p.section(yellow.Render("Drift:"), f, drift)
}

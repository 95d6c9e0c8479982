package views

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// Plan shows the steps, and then the notes on what the plan leaves undone.
func (t Text) Plan(proposal *propose.Proposal, _ time.Duration) error {
	p := t.page()
	if len(proposal.Plan.Steps) == 0 {
		p.line("%s", bold.Render("No changes."))
	} else {
		p.line("%s\n", bold.Render("napctl will "+describeSubjects(proposal.Plan.Steps)+":"))
		p.table("  ", stepTable(p, proposal))
	}
	writePlanNotes(p, proposal)
	return t.show(p)
}

// describeSubjects returns a phrase such as "switch 2 nodes and change 1 VM".
func describeSubjects(steps []planner.Step) string {
	nodes, vms := map[fleet.NodeID]bool{}, map[string]bool{}
	for _, step := range steps {
		if step.Action.Switches() {
			nodes[step.Node] = true
		} else if step.Action.IsOfVM() {
			vms[step.VM] = true
		}
	}
	return joinNonEmpty(" and ", phrase.If(len(nodes) > 0, "switch "+count(len(nodes), "node")), phrase.If(len(vms) > 0, "change "+count(len(vms), "VM")))
}

// countSteps returns a phrase such as "2 on, 0 off, 3 migrations".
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

// writePlanNotes writes everything that follows the table of steps.
func writePlanNotes(p *page, proposal *propose.Proposal) {
	f := proposal.Input.Fleet
	if proposal.Request.Mode == propose.AllOff {
		p.line("\n%s", yellow.Render("This is --all-off: it sets aside every demand and lease, and applying it pauses the site."))
		if len(proposal.Unadopted) > 0 {
			p.line("%s %s", yellow.Render("It also stops nodes that are not adopted:"), p.names(f, proposal.Unadopted))
		}
	}
	writeHooks(p, proposal)
	writeConsequences(p, proposal)
	writeHazards(p, f, proposal.Hazards)
	writeCaps(p, proposal.Caps)
	writeUnmet(p, proposal.Plan.Unmet)
	writeProblems(p, proposal.Observation.Problems)
	writeExceptions(p, proposal)
	if saving := proposal.IfAdopted; len(saving.Nodes) > 0 {
		saved := saving.Draw.Describe()
		if isRatedInMoney(f) {
			stopped := collect.Set(saving.Nodes)
			saved = money(hourlyCost(f, func(id fleet.NodeID) bool { return stopped[id] })) + " an hour"
		}
		p.line("\nnapctl stops only nodes that it started or was given. After `napctl adopt --all` it would stop\n"+
			"%s, and save %s.", p.names(f, saving.Nodes), saved)
		if proposal.Request.StopsAll() && !proposal.Observation.Ledger.Applied {
			p.line("--all-off spares them only because no apply has run in this directory, which may be the wrong one.\n" +
				"After an apply that is no emergency, this one included, --all-off stops them too.")
		}
	}

	if proposal.Paused != "" && !proposal.Request.IsEmergency() {
		p.line("\n%s", yellow.Render("Note: "+printable(proposal.Paused)+"."))
	}
	writeTotals(p, proposal)
	writeChoices(p, proposal.Choices)
	if len(proposal.Signals) > 0 {
		p.line("Planned with %s.", signal.Describe(proposal.Signals))
	}
	if !proposal.Request.At.IsZero() {
		p.line("Planned for %s.", proposal.Request.At.Local().Format("Mon 2006-01-02 15:04 MST"))
	}
	if saved := proposal.Saved; saved != nil {
		validity := "It can be applied once, until " + timetext.Short(saved.Expires)
		if saved.Site == "" {
			validity = "It is a what-if, and cannot be applied"
		}
		p.line("Saved plan %s, by %s. %s.", printable(saved.ID), printable(saved.By), validity)
		for _, hazard := range proposal.Hazards {
			if len(hazard.Stops) > 0 && saved.Site != "" && !slices.Contains(proposal.Request.Allow, hazard.Name) {
				p.line("An apply without --allow %s withholds those stops. If it switches anything else, the plan cannot be applied again.", hazard.Name)
			}
		}
	}
}

// writeConsequences says what a stop or a restart takes down with it.
func writeConsequences(p *page, proposal *propose.Proposal) {
	if len(proposal.Dependents) > 0 {
		p.line("\n%s %s", red.Render("Dependents that go down too:"), p.names(proposal.Input.Fleet, proposal.Dependents))
	}
	if len(proposal.Breaks) > 0 {
		p.line("\n%s %s", red.Render("Demand that is not met meanwhile:"), p.clip(strings.Join(proposal.Breaks, ", ")))
	}
}

func writeHazards(p *page, f *fleet.Fleet, hazards []propose.Hazard) {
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

func writeTotals(p *page, proposal *propose.Proposal) {
	f := proposal.Input.Fleet
	p.line("")
	hasSteps := len(proposal.Plan.Steps) > 0
	if hasSteps {
		fmt.Fprintf(p, "Plan: %s%s.   ", countSteps(proposal.Plan.Steps), phrase.If(proposal.Estimate > 0, ", about "+duration(proposal.Estimate)))
	}
	if isRatedInMoney(f) && proposal.Plan.Profit == nil {
		target := hourlyCost(f, func(id fleet.NodeID) bool {
			status := proposal.Input.Nodes[id]
			return proposal.Keeps(id) || status.Power == fleet.Unknown && status.DrawsAs() == fleet.On
		})
		p.line("Cost for an hour: %s%s (%sall on is %s)", phrase.If(hasSteps, money(currentCost(proposal))+" -> "), money(target),
			phrase.If(proposal.Plan.Cost != nil, optimality(proposal)+"; "), money(hourlyCost(f, func(fleet.NodeID) bool { return true })))
		return
	}
	p.WriteString("Power: " + phrase.If(hasSteps, proposal.Plan.CurrentDraw.Describe()+" -> "))
	var allOn fleet.Milliwatts
	for i := range f.Nodes {
		allOn += f.Nodes[i].Watts
	}
	minimisesPower := proposal.Plan.Cost == nil && proposal.Plan.Profit == nil && (proposal.Plan.Cooling == nil || !proposal.Plan.Cooling.Minimised)
	p.line("%s (%sall on is %s)", proposal.Plan.TargetDraw.Describe(), phrase.If(minimisesPower, optimality(proposal)+"; "), allOn.Describe())
	writeCooling(p, proposal)
	if cost := proposal.Plan.Cost; cost != nil {
		p.line("Cost for an hour: %s -> %s (%s)", money(cost.Current), money(cost.Target), optimality(proposal))
	}
	if profit := proposal.Plan.Profit; profit != nil {
		p.line("Profit for an hour: %s (revenue %s, power %s, migrations %s)", money(profit.Net()), money(profit.Revenue), money(profit.Power), money(profit.Penalties))
	}
}

func currentCost(proposal *propose.Proposal) fleet.Money {
	return hourlyCost(proposal.Input.Fleet, func(id fleet.NodeID) bool { return proposal.Input.Nodes[id].DrawsAs() == fleet.On })
}

func optimality(proposal *propose.Proposal) string {
	if !proposal.AimsAtMinimum() {
		return "not a plan for the minimum"
	}
	if proposal.Plan.Optimal() {
		return "proven minimum"
	}
	if proposal.Plan.MayServeMore {
		return "not proven to serve the most that the caps allow"
	}
	text := "not proven to be the minimum"
	if gap := proposal.Plan.Gap(); !math.IsInf(gap, 1) {
		// Rounded up, so that it never claims more than is proven.
		text = "within " + fixed(math.Ceil(1e4*gap)/100, -1) + "% of the minimum"
	}
	least := proposal.Input.Objective.MinSaving
	return text + phrase.If(least > 0, ", with no swap that saves under "+least.Describe())
}

func writeProblems(p *page, problems []problem.Problem) {
	for _, found := range problems {
		title := map[problem.Kind]string{problem.Unmet: "unmet demand ", problem.Hazard: "hazard "}[found.Kind] + found.Subject
		p.line("\n%s %s", yellow.Render(printable(title)+":"), p.clip(found.Detail))
	}
}

func writeUnmet(p *page, unmet []planner.Unmet) {
	if len(unmet) == 0 {
		return
	}
	p.line("\n%s", red.Render("Demand that cannot be met:"))
	p.table("  ", firstRows(p, unmet, maxGroups, func(u planner.Unmet) []string { return []string{printable(u.Demand), p.clip(u.Reason)} }))
}

// writeExceptions lists the nodes that need attention, such as those that stay on although nothing needs them.
func writeExceptions(p *page, proposal *propose.Proposal) {
	var leftOn, unknown, assumed, degraded, quarantined, drift namesByReason
	for i, why := range proposal.Plan.Why {
		name, node := proposal.Input.Fleet.Nodes[i].Name, proposal.Observation.Nodes[i]
		switch status := proposal.Input.Nodes[i]; {
		case why.Cause == planner.InDoubt:
			unknown.add(cmp.Or(node.Note, "listed as unknown"), name)
			continue
		case why.Cause == planner.Stuck, why.Cause == planner.Protected && status.Busy:
			leftOn.add(why.Detail, name)
		}
		switch {
		case quarantineOf(proposal, fleet.NodeID(i)) != "":
			quarantined.add(node.Note, name)
		case node.Assumed:
			assumed.add(fmt.Sprintf("taken as %s; %s", node.Power, node.Note), name)
		case node.Degraded:
			degraded.add(node.Note, name)
		}
		if node.Drift {
			drift.add("switched on by something other than napctl", name)
		}
	}
	p.section(yellow.Render("Left on, though nothing needs them:"), leftOn)
	p.section(yellow.Render("Unknown, and left alone:"), unknown)
	p.section(yellow.Render("Not read:"), assumed)
	p.section(yellow.Render("Degraded:"), degraded)
	p.section(yellow.Render("Left out:"), quarantined)
	p.section(yellow.Render("Drift:"), drift)
}

// Markdown writes a plan for a merge request. Text from a user or a device goes into code spans, where it cannot act as
// markup or mention anyone.
func Markdown(out io.Writer, proposal *propose.Proposal, full bool) error {
	p, notes := &page{full: full}, &page{full: full}
	if len(proposal.Plan.Steps) == 0 {
		p.line("### napctl plan: no changes")
	} else {
		p.line("### napctl plan: %s\n", countSteps(proposal.Plan.Steps))
		p.line("| Order | Action | Nodes | Reason |\n|---|---|---|---|")
		for _, row := range stepTable(p, proposal) {
			p.line("| %s | %s | %s | %s |", row[0], ansi.Strip(row[1])[len("+ "):], codeCell(row[2]), codeCell(row[3]))
		}
	}
	if len(proposal.Hazards) > 0 {
		p.line("\n**%s: see below.**", count(len(proposal.Hazards), "hazard"))
	}
	if len(proposal.Plan.Unmet) > 0 {
		p.line("\n**%s cannot be met: see below.**", count(len(proposal.Plan.Unmet), "demand"))
	}
	if exceeded := propose.ExceededCaps(proposal.Caps); len(exceeded) > 0 {
		p.line("\n**%s cannot be met: see below.**", count(len(exceeded), "cap"))
	}
	writePlanNotes(notes, proposal)
	text := strings.TrimSpace(ansi.Strip(notes.String()))
	p.line("\n%stext\n%s\n%[1]s", backticks(text, 3), text)
	if p.shortened || notes.shortened {
		p.line("\nSome lists are shortened; `--full` shows them whole.")
	}
	_, err := io.WriteString(out, p.String())
	return err
}

func codeCell(text string) string {
	return fmt.Sprintf("%s %s %[1]s", backticks(text, 1), strings.ReplaceAll(text, "|", `\|`))
}

// backticks returns a run of backticks that is longer than any run in text.
func backticks(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}

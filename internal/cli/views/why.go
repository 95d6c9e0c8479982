package views

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

type whyJSON struct {
	FormatVersion int         `json:"format_version"`
	Node          string      `json:"node"`
	Power         fleet.Power `json:"power"`
	Target        fleet.Power `json:"target"`
	// Chain leads from the first cause to this node.
	Chain []linkJSON     `json:"chain"`
	Route *RouteDocument `json:"route,omitempty"`
}

type linkJSON struct {
	Node   string        `json:"node"`
	Cause  planner.Cause `json:"cause"`
	Reason string        `json:"reason"`
}

// Why writes the chain of reasons.
func (j JSON) Why(p *propose.Proposal, id fleet.NodeID) error { return j.write(newWhyJSON(p, id)) }

// Why shows the chain of reasons.
func (t Text) Why(proposal *propose.Proposal, id fleet.NodeID) error {
	p, why := t.page(), newWhyJSON(proposal, id)
	_, isStarted := startReasons(proposal)[id]
	var future string
	switch {
	case why.Target == fleet.Unknown:
		future = "is left alone"
	case isStarted && why.Target == fleet.Off:
		future = "will be started, and stopped again"
	case why.Power == why.Target:
		future = "stays " + why.Target.String()
	default:
		future = "will be switched " + why.Target.String()
	}
	p.line("%s is %s, and %s:", bold.Render(why.Node), powerWord(why.Power), future)
	for _, link := range why.Chain {
		p.line("  %s", printable(link.Reason))
	}
	if grace := proposal.Grace(id); grace != "" {
		p.line("Note: cron and the daemon will not stop it yet, since %s.", grace)
	}
	if lease := proposal.Observation.RoutedLease(id); lease != nil {
		writeRoute(p, fmt.Sprintf("Lease %d", lease.ID), lease.Route)
	}
	if note := proposal.Observation.Nodes[id].Note; note != "" && why.Target != fleet.Unknown {
		p.line("Note: %s", printable(note))
	}
	return t.show(p)
}

func startReasons(p *propose.Proposal) map[fleet.NodeID]planner.Reason {
	reasons := map[fleet.NodeID]planner.Reason{}
	for _, step := range p.Plan.Steps {
		if step.Action == planner.Start {
			reasons[step.Node] = step.Reason
		}
	}
	return reasons
}

func newWhyJSON(p *propose.Proposal, id fleet.NodeID) whyJSON {
	f := p.Input.Fleet
	why := whyJSON{formatVersion, f.Nodes[id].Name, p.Observation.Nodes[id].Power, fleet.Off, nil, nil}
	if lease := p.Observation.RoutedLease(id); lease != nil {
		why.Route = NewRouteDocument(lease.Route)
	}
	if p.Plan.Why[id].Cause == planner.InDoubt {
		why.Target = fleet.Unknown
	} else if p.Keeps(id) {
		why.Target = fleet.On
	}
	started := startReasons(p)
	for seen := map[fleet.NodeID]bool{}; !seen[id]; {
		seen[id] = true
		reason, isStarted := started[id]
		if !isStarted || reason.Cause == planner.UnderWay && p.Plan.Why[id].Cause != planner.Unneeded {
			reason = p.Plan.Why[id]
		}
		why.Chain = append(why.Chain, linkJSON{f.Nodes[id].Name, cmp.Or(reason.Cause, "unneeded"), reasonSentence(p, id, reason) + reason.DescribeAvoidance()})
		if reason.Cause.NamesNode() {
			id = reason.Node
		}
	}
	slices.Reverse(why.Chain)
	return why
}

func reasonSentence(p *propose.Proposal, id fleet.NodeID, reason planner.Reason) string {
	name, other := p.Input.Fleet.Nodes[id].Name, p.Input.Fleet.Nodes[reason.Node].Name
	switch reason.Cause {
	case planner.Demanded:
		return fmt.Sprintf("demand %q needs %s", reason.Demand, name)
	case planner.NeededToRun:
		return fmt.Sprintf("%s needs %s to run", other, name)
	case planner.NeededToStart:
		return fmt.Sprintf("%s needs %s to start", other, name)
	case planner.NeededToStop:
		return fmt.Sprintf("%s needs %s to stop", other, name)
	case planner.Wanted:
		return fmt.Sprintf("%s wants %s", other, name)
	case planner.Protected:
		return fmt.Sprintf("%s is not stopped: %s", name, reason.Detail)
	case planner.Stuck:
		return fmt.Sprintf("%s is stuck: nothing needs it, but %s", name, reason.Detail)
	case planner.Blocked:
		return fmt.Sprintf("demand %q needs %s, but %s", reason.Demand, name, reason.Detail)
	case planner.Shed:
		return name + " is " + reason.Detail
	case planner.StandsIn:
		return name + " stands in while room is made under the caps"
	case planner.UnderWay:
		return "an earlier run began to switch " + name
	case planner.InDoubt:
		if p.Input.Nodes[id].Note == "" && p.Observation.Nodes[id].Power == fleet.Unknown {
			return "it is listed as unknown"
		}
		return reason.Detail
	default:
		if reason := quarantineOf(p, id); reason != "" {
			return name + " is quarantined: " + reason
		}
		if hold := p.Observation.Nodes[id].Hold; hold != nil {
			return name + " is " + hold.Describe()
		}
		if unmet := unmetDemandFor(p, id); unmet != nil {
			return fmt.Sprintf("demand %q names %s, and is not met: %s", unmet.Demand, name, unmet.Reason)
		}
		return "nothing needs " + name + passedOverBy(p, id)
	}
}

// unmetDemandFor returns the first unmet demand that names a node, or nil.
func unmetDemandFor(p *propose.Proposal, id fleet.NodeID) *planner.Unmet {
	for _, demand := range p.Input.Demands {
		i := slices.IndexFunc(p.Plan.Unmet, func(u planner.Unmet) bool { return u.Demand == demand.Name })
		if i >= 0 && slices.Contains(slices.Collect(demand.Needs.Names()), id) {
			return &p.Plan.Unmet[i]
		}
	}
	return nil
}

// passedOverBy names a demand or a node that could have used the node and uses others. It returns "" if there is none.
func passedOverBy(p *propose.Proposal, id fleet.NodeID) string {
	searched := map[*fleet.Need]bool{}
	names := func(need *fleet.Need) bool {
		isNew := !searched[need]
		searched[need] = true
		return isNew && slices.Contains(slices.Collect(need.Names()), id)
	}
	for _, demand := range p.Input.Demands {
		if names(demand.Needs) {
			return fmt.Sprintf(": demand %q names it, and is served by others", demand.Name)
		}
	}
	for _, demand := range p.Dormant {
		if names(demand.Needs) {
			return fmt.Sprintf(": demand %q names it, and %s", demand.Name, demand.Why)
		}
	}
	for _, user := range p.Plan.Target {
		if node := &p.Input.Fleet.Nodes[user]; names(node.RunNeeds) {
			return fmt.Sprintf(": %s names it, and is served by others", node.Name)
		}
	}
	return ""
}

type whyVMJSON struct {
	FormatVersion int             `json:"format_version"`
	VM            string          `json:"vm"`
	State         observe.VMState `json:"state"`
	Host          string          `json:"host"`
	TargetHost    string          `json:"target_host"`
	Steps         []vmStepJSON    `json:"steps"`
	Reason        string          `json:"reason"`
	Route         *RouteDocument  `json:"route,omitempty"`
}

type vmStepJSON struct {
	Action planner.Action `json:"action"`
	Host   string         `json:"host"`
	Reason string         `json:"reason"`
}

// WhyVM writes the VM's steps, or why it has none.
func (j JSON) WhyVM(f *fleet.Fleet, outcome propose.VMOutcome) error {
	steps := collect.Map(outcome.Steps, func(step planner.Step) vmStepJSON {
		return vmStepJSON{step.Action, f.Nodes[step.Node].Name, step.Reason.Describe(f)}
	})
	return j.write(whyVMJSON{formatVersion, outcome.Name, outcome.State, outcome.Host, outcome.Target, steps, outcome.Reason, NewRouteDocument(outcome.Route())})
}

// WhyVM shows the VM's steps, or why it has none.
func (t Text) WhyVM(f *fleet.Fleet, outcome propose.VMOutcome) error {
	p, now, then := t.page(), vmStateWord(outcome.State), "stays there"
	if outcome.Host != "" && outcome.State != observe.VMUnknown {
		now += " on " + outcome.Host
	}
	switch {
	case outcome.State == observe.VMUnknown && len(outcome.Steps) == 0:
		then = "is left alone"
	case outcome.Host == "" && outcome.Target == "":
		then = "stays off"
	case outcome.Host == "":
		then = "will be started on " + outcome.Target
	case outcome.Target == "":
		then = "will be shut down"
	case outcome.Target != outcome.Host:
		then = "will be moved to " + outcome.Target
	}
	p.line("VM %s is %s, and %s:", bold.Render(printable(outcome.Name)), now, then)
	for _, step := range outcome.Steps {
		p.line("  %s %s", step.Action, p.clip(propose.DescribeStep(f, step)))
	}
	if outcome.Reason != "" {
		p.line("  %s", p.clip(outcome.Reason))
	}
	if route := outcome.Route(); route != nil {
		writeRoute(p, "It", route)
	}
	return t.show(p)
}

package propose

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// VMOutcome is what a plan does with a VM.
type VMOutcome struct {
	observe.VM
	// Target is its host once the plan is done, or empty for none.
	Target string
	Steps  []planner.Step
	// Reason says why it has no step, or what is still amiss after them.
	Reason string
}

// OutcomeOf takes a VM of the proposal's observation.
func (p *Proposal) OutcomeOf(vm observe.VM) VMOutcome {
	fate := VMOutcome{VM: vm, Target: vm.Host, Steps: collect.Filter(p.Steps, func(s planner.Step) bool { return s.Action.IsOfVM() && s.VM == vm.Name })}
	for _, step := range fate.Steps {
		fate.Target = p.Input.Fleet.Nodes[step.Node].Name
		if step.Action == planner.StopVM {
			fate.Target = ""
		}
	}
	if i := slices.IndexFunc(p.Unmet, func(u planner.Unmet) bool { return u.Demand == vm.Name }); i >= 0 {
		fate.Reason = p.Unmet[i].Reason
	} else if len(fate.Steps) == 0 {
		fate.Reason = p.reasonToLeave(vm)
	}
	return fate
}

func (p *Proposal) reasonToLeave(vm observe.VM) string {
	host, isPlaced := p.Input.Fleet.Lookup(vm.Host)
	switch {
	case vm.LeftAlone != "":
		return vm.LeftAlone
	case !isPlaced && vm.Submission != nil && vm.Submission.Removed:
		return "it has been removed"
	case !isPlaced && p.StopsAll():
		return "--all-off starts nothing"
	case !p.IsWholeSite():
		return "only a whole plan starts or moves it"
	case !isPlaced:
		return "the plan has no start for it"
	case vm.Pinned:
		return "it is pinned"
	case p.Input.Nodes[host].Power == fleet.Unknown:
		return "its host is in doubt"
	default:
		return "no move of it was found that makes the placement better"
	}
}

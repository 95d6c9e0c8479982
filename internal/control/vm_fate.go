package control

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// Fate is what a plan does with a VM.
type Fate struct {
	VM
	// Target is its host once the plan is done, or empty for none.
	Target string
	Steps  []planner.Step
	// Reason says why it has no step, or what is still amiss after them.
	Reason string
}

// FateOf takes a VM of the proposal's observation.
func (p *Proposal) FateOf(vm VM) Fate {
	fate := Fate{VM: vm, Target: vm.Host, Steps: filter(p.Steps, func(s planner.Step) bool { return s.Action.IsOfVM() && s.VM == vm.Name })}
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

func (p *Proposal) reasonToLeave(vm VM) string {
	host, isPlaced := p.Input.Fleet.Lookup(vm.Host)
	switch {
	case vm.LeftAlone != "":
		return vm.LeftAlone
	case !isPlaced && vm.Submission != nil && vm.Submission.Removed:
		return "it has been removed"
	case !isPlaced && p.AllOff:
		return "--all-off starts nothing"
	case !p.isWhole():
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

package propose

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// addGuests tells the planner of the VMs, and of what the request may do to them. It leaves them out for a request that stops no running
// node, and for an emergency, which has no time.
func (r Request) addGuests(in *planner.Input, site *config.Site, o *observe.Observation) {
	if site.Placement != nil {
		in.Placement = &site.Placement.Placement
	}
	if len(o.Guests) == 0 || r.IsEmergency() || r.Mode == MeetLeases || r.Mode == AllOn {
		return
	}
	in.Guests, in.Moves = slices.Clone(o.Guests), o.MovesUnderWay
	for i := 0; i < len(in.Guests) && len(site.Responses) > 0; i++ {
		g := &in.Guests[i]
		g.SLA = signal.SLAOf(site, o.Ledger, &g.VM, g.Use)
	}
	if r.IsWholeSite() {
		since := r.instant(o).Sub(o.Ledger.Consolidated)
		in.Relocate = r.IsUnattended() && since >= 0 && since < site.Placement.ConsolidateEvery
		return
	}
	in.Relocate, in.Guests = true, slices.DeleteFunc(in.Guests, func(g planner.Guest) bool { return g.Host == fleet.Nowhere })
	for i := range in.Guests {
		// A guest that was only found would not be started again.
		g := &in.Guests[i]
		g.Leaving = r.StopsAll() && o.Ledger.Applied && (site.DeclaresVM(g.Name) || o.Ledger.Submission(g.Name) != nil)
		if !g.Leaving && !r.StopsNamedNodes() {
			g.Fixed = cmp.Or(g.Fixed, "only a whole plan moves it")
		}
	}
}

// toStop is planner.ToStop for hosts too. Their VMs are to leave first, and no other is moved.
// It also returns the VMs that go down with a named host: with Force all, and otherwise those that are not known to be there.
func (p *Proposal) toStop(whole planner.Input) (in planner.Input, dependents []fleet.NodeID, lost []string) {
	in, dependents = planner.ToStop(whole, p.Request.Named)
	for _, id := range slices.Concat(p.Request.Named, dependents) {
		in.Nodes[id].Evacuated = true
	}
	in.Guests = nil
	for _, g := range whole.Guests {
		if slices.Contains(p.Request.Named, g.Host) && p.AbandonsGuests(g.Host) {
			lost = append(lost, g.Name)
			continue
		}
		if !in.Nodes[g.Host].Evacuated {
			g.Fixed = cmp.Or(g.Fixed, "its host is not to be stopped")
		}
		in.Guests = append(in.Guests, g)
	}
	return in, dependents, lost
}

// AbandonsGuests reports whether the stop of a named host goes ahead without moving its guests first. A host that hangs cannot be listed,
// and is just what a person needs to stop.
func (p *Proposal) AbandonsGuests(host fleet.NodeID) bool {
	return p.Request.Force || p.Observation.UnlistedHosts[host] != "" || p.Observation.Statuses[host].Power == fleet.Off
}

// HostNames is the plan's Placement by name.
func (p *Proposal) HostNames() map[string]string {
	hosts := make(map[string]string, len(p.Plan.Placement))
	for vm, id := range p.Plan.Placement {
		hosts[vm] = p.Input.Fleet.Nodes[id].Name
	}
	return hosts
}

// guestsAfter returns the guests once every step has gone well.
func guestsAfter(guests []planner.Guest, steps []planner.Step) []planner.Guest {
	guests, stepsOf := slices.Clone(guests), map[string][]planner.Step{}
	for _, step := range steps {
		stepsOf[step.VM] = append(stepsOf[step.VM], step)
	}
	for i := range guests {
		for _, step := range stepsOf[guests[i].Name] {
			if !guests[i].Foreign {
				guests[i] = guests[i].After(step)
			}
		}
	}
	return guests
}

// PlaceStranded finds other hosts for the VMs that a run has failed to start. It adds no migration.
func PlaceStranded(in planner.Input) (planner.Input, error) {
	if !slices.ContainsFunc(in.Guests, func(g planner.Guest) bool { return g.Host == fleet.Nowhere && g.Fixed == "" && !g.Leaving }) {
		return in, nil
	}
	placing, hasMove := in, map[string]bool{}
	for _, move := range in.Moves {
		hasMove[move.VM] = true
	}
	placing.Guests, placing.Relocate = slices.Clone(in.Guests), true
	for i := range placing.Guests {
		// One whose migration has ceased to be possible is kept where it is as well.
		if g := &placing.Guests[i]; g.Host != fleet.Nowhere && !hasMove[g.Name] {
			g.Fixed = "no move of it was approved"
		}
	}
	placed, err := planner.Place(placing)
	in.Moves = slices.DeleteFunc(placed.Moves, func(move planner.Step) bool {
		return move.Action != planner.StartVM && !slices.ContainsFunc(in.Moves, func(approved planner.Step) bool {
			return approved.VM == move.VM && approved.Action == move.Action && approved.Node == move.Node && approved.Quota == move.Quota
		})
	})
	return in, err
}

// NotePlacement is what a run writes of the VMs before its first step.
func (p *Proposal) NotePlacement(ledger *state.Ledger) {
	if len(p.Input.Guests) == 0 || !p.Request.IsWholeSite() {
		return
	}
	if !p.Input.Relocate {
		ledger.Consolidated = p.Observation.At
	}
	for i := 0; len(ledger.VMs) > 0 && i < len(p.Input.Guests); i++ {
		g := &p.Input.Guests[i]
		switch submission := ledger.Submission(g.Name); {
		case submission == nil:
		case g.Host != fleet.Nowhere:
			submission.Seen = true
		case g.Leaving && g.Fixed == "" && submission.Removed && !slices.ContainsFunc(p.Plan.Steps, func(s planner.Step) bool { return s.VM == g.Name }):
			ledger.VMs = slices.DeleteFunc(ledger.VMs, func(s state.Submission) bool { return s.Name == g.Name })
		}
	}
}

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
	outcome := VMOutcome{VM: vm, Target: vm.Host, Steps: collect.Filter(p.Plan.Steps, func(s planner.Step) bool { return s.Action.IsOfVM() && s.VM == vm.Name })}
	for _, step := range outcome.Steps {
		outcome.Target = p.Input.Fleet.Nodes[step.Node].Name
		if step.Action == planner.StopVM {
			outcome.Target = ""
		}
	}
	if i := slices.IndexFunc(p.Plan.Unmet, func(u planner.Unmet) bool { return u.Demand == vm.Name }); i >= 0 {
		outcome.Reason = p.Plan.Unmet[i].Reason
	} else if len(outcome.Steps) == 0 {
		outcome.Reason = p.reasonToLeave(vm)
	}
	return outcome
}

func (p *Proposal) reasonToLeave(vm observe.VM) string {
	host, isPlaced := p.Input.Fleet.Lookup(vm.Host)
	switch {
	case vm.LeftAlone != "":
		return vm.LeftAlone
	case !isPlaced && vm.Submission != nil && vm.Submission.Removed:
		return "it has been removed"
	case !isPlaced && p.Request.StopsAll():
		return "--all-off starts nothing"
	case !p.Request.IsWholeSite():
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

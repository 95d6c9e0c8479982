package planner

import (
	"errors"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// guestPlanner plans the starts and stops of nodes around the moves of a guestLayout.
type guestPlanner struct{ *guestLayout }

// planWithGuests makes the moves that are still possible, and plans the power that they need.
func planWithGuests(in Input, within searchLimits) (plan *Plan, err error) {
	layout, err := layoutUnderCaps(in, within)
	if err != nil {
		return nil, err
	}
	l := guestPlanner{layout}
	final := l.inputWithHostDemands(func(*Guest) bool { return true })
	// Each strategy leaves more nodes on than the one before, and is tried only if that one finds no safe order.
	for _, way := range []func(Input, searchLimits) (*Plan, error){l.planInOneStage, l.planInTwoStages, l.planKeepingHosts} {
		if plan, err = way(final, within); err == nil {
			if plan, err = verified(in, plan); err == nil {
				break
			}
		}
	}
	if err != nil {
		return nil, err
	}
	plan.Unmet, plan.Placement, plan.Profit = append(plan.Unmet, unmetGuests(l.guestLayout)...), l.placement(), profitOf(l.guestLayout, plan.Target)
	// The solver's own bound is only for the hosts that were chosen.
	least := max(in.placeBound, 0)
	if !in.minimisesTotal() {
		least = max(least, in.score(make(nodeSet, len(in.Nodes))))
	}
	target, bound := plan.objectiveValue()
	*bound = min(least, target)
	return plan, nil
}

func (l guestPlanner) planInOneStage(final Input, within searchLimits) (*Plan, error) {
	plan, err := planNodes(final, within)
	if err == nil {
		plan.Steps, err = l.insertMoves(plan.Steps)
	}
	return plan, err
}

// withHostsOfMoves adds a demand for the hosts that some moves use.
func (l guestPlanner) withHostsOfMoves(in Input, uses func(fleet.NodeID) bool) Input {
	used := make(nodeSet, len(in.Nodes))
	for _, move := range l.moves {
		used[move.Node] = uses(move.Node)
		if move.Action == Migrate {
			used[move.From] = uses(move.From)
		}
	}
	in.Demands = append(slices.Clone(in.Demands), fleet.Demand{
		Name: "moving VMs", Needs: nodeset.NeedAll(used.members()), Priority: sparePriority, IsPool: true, IsFirm: true,
	})
	return in
}

func (l guestPlanner) planKeepingHosts(final Input, within searchLimits) (*Plan, error) {
	return l.planInOneStage(l.withHostsOfMoves(final, func(fleet.NodeID) bool { return true }), within)
}

// planInTwoStages is for a host that is started only so that two guests can change places.
// The first stage has the starts and the moves, and the second the stops.
func (l guestPlanner) planInTwoStages(final Input, within searchLimits) (*Plan, error) {
	peak := l.withHostsOfMoves(final, func(id fleet.NodeID) bool { return !l.compiled.isOn(id) })
	first, err := planNodes(peak, within)
	if err != nil {
		return nil, err
	}
	dropped := make([]string, len(first.Steps)+1)
	for _, step := range first.Steps {
		if step.Action == Stop && step.Reason.Cause != UnderWay {
			dropped[step.ID] = "it comes later"
		}
	}
	steps, err := l.insertMoves(narrow(peak, first, dropped).Steps)
	if err != nil {
		return nil, err
	}
	final.Nodes = slices.Clone(final.Nodes)
	join := Step{ID: len(steps) + 1, Action: Wait}
	for _, step := range steps {
		join.After = append(join.After, step.ID)
		switch step.Action {
		case Start:
			final.Nodes[step.Node] = Status{Power: fleet.On, Adopted: true}
		case Stop:
			final.Nodes[step.Node] = Status{Power: fleet.Off, KeptOff: "it has only just been stopped"}
		}
	}
	plan, err := planNodes(final, within)
	if err != nil {
		return nil, err
	}
	for _, step := range renumbered(plan.Steps, func(id int) int { return id + join.ID }) {
		if len(steps) < join.ID {
			steps = append(steps, join)
		}
		if len(step.After) == 0 {
			step.After = []int{join.ID}
		}
		steps = append(steps, step)
	}
	plan.Steps, plan.CurrentDraw, plan.Shortfalls = steps, first.CurrentDraw, append(plan.Shortfalls, first.Shortfalls...)
	if plan.Cost != nil {
		plan.Cost.Current = first.Cost.Current
	}
	if plan.Cooling != nil {
		plan.Cooling.Current = first.Cooling.Current
	}
	return plan, nil
}

func renumbered(steps []Step, number func(int) int) []Step {
	steps = slices.Clone(steps)
	for i := range steps {
		step := &steps[i]
		step.ID, step.After = number(step.ID), slices.Clone(step.After)
		for j, id := range step.After {
			step.After[j] = number(id)
		}
	}
	return steps
}

var errStopsFirst = errors.New("a host would be stopped before its guests can leave")

// insertMoves inserts the moves, in their order, after the last start of a host that they use.
//
// A move that takes room on a host waits for each earlier move that frees room there. So whichever moves have begun, a host
// carries no more than it would if the moves ran one at a time.
func (l guestPlanner) insertMoves(steps []Step) ([]Step, error) {
	isUsed, start, place := make(nodeSet, len(l.Nodes)), make([]int, len(l.Nodes)), 0
	for _, move := range l.moves {
		isUsed[move.Node] = true
	}
	for _, step := range steps {
		if step.Action == Start && isUsed[step.Node] {
			start[step.Node], place = step.ID, step.ID
		}
	}
	steps = renumbered(steps, func(id int) int {
		if id > place {
			return id + len(l.moves)
		}
		return id
	})
	moves, freeing, previous := slices.Clone(l.moves), make([][]int, len(l.Nodes)), map[string]int{}
	for i := range moves {
		move := &moves[i]
		move.ID, move.After = place+i+1, nil
		if move.Reason.Cause != UnderWay {
			move.After = []int{start[move.Node], previous[move.VM]}
			if move.Action != StopVM {
				move.After = append(move.After, freeing[move.Node]...)
			}
			move.After = slices.DeleteFunc(distinct(move.After), func(id int) bool { return id == 0 })
		}
		if source := move.Source(); source != fleet.Nowhere {
			freeing[source] = append(freeing[source], move.ID)
		}
		previous[move.VM] = move.ID
	}
	for i := range steps {
		if step := &steps[i]; step.Action == Stop && len(freeing[step.Node]) > 0 {
			if step.ID <= place {
				return nil, errStopsFirst
			}
			step.After = distinct(append(step.After, freeing[step.Node]...))
		}
	}
	return slices.Insert(steps, place, moves...), nil
}

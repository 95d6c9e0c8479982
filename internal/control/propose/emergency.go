package propose

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// emergencyStatus takes all that may be running as running, and as free to be stopped.
func emergencyStatus(status planner.Status, node observe.Node, applied bool) planner.Status {
	if node.SharesDevice {
		return planner.Status{Note: status.Note} // Its device may be that of a node which must stay on.
	}
	if node.Power == fleet.Off && (node.Assumed || !status.MayBeRunning) {
		return planner.Status{Power: fleet.Off, Adopted: true, Held: status.Held, Note: status.Note}
	}
	return planner.Status{Power: fleet.On, Adopted: applied || status.Adopted}
}

// selfLast makes the stop of napctl's own host wait for every step that can go
// first, since the run may not outlive it.
func selfLast(f *fleet.Fleet, host string, steps []planner.Step) []planner.Step {
	own := slices.IndexFunc(steps, func(step planner.Step) bool {
		return step.Action == planner.Stop && step.Reason.Cause != planner.UnderWay && nodeset.IsHost(f.Nodes[step.Node].Name, host)
	})
	if own < 0 {
		return steps
	}
	follows := map[int]bool{steps[own].ID: true}
	for _, step := range steps[own+1:] {
		follows[step.ID] = slices.ContainsFunc(step.After, func(id int) bool { return follows[id] })
	}
	ordered := collect.Filter(steps, func(step planner.Step) bool { return !follows[step.ID] })
	own = len(ordered)
	ordered = append(ordered, collect.Filter(steps, func(step planner.Step) bool { return follows[step.ID] })...)
	ordered[own].After = nil
	for _, step := range ordered[:own] {
		ordered[own].After = append(ordered[own].After, step.ID)
	}
	ids := make([]int, len(steps)+1)
	for i := range ordered {
		step := &ordered[i]
		ids[step.ID], step.ID, step.After = i+1, i+1, slices.Clone(step.After)
		for j, id := range step.After {
			step.After[j] = ids[id]
		}
	}
	return ordered
}

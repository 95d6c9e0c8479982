package observe

import (
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
)

// WithoutEndedHolds returns the observation as it is once the holds that end by a later instant have ended. A node that was held
// as absent is then off. The receiver is not changed.
func (o *Observation) WithoutEndedHolds(at time.Time) *Observation {
	var ended []fleet.NodeID
	for id, hold := range o.Index.HoldOf {
		if hold.HasEnded(at) {
			ended = append(ended, id)
		}
	}
	if len(ended) == 0 {
		return o
	}
	later := *o
	later.Statuses, later.Nodes, later.Index = slices.Clone(o.Statuses), slices.Clone(o.Nodes), new(*o.Index)
	later.Index.HoldOf = maps.Clone(o.Index.HoldOf)
	for _, id := range ended {
		status := &later.Statuses[id]
		status.Held, later.Nodes[id].Hold = false, nil
		if status.Note == o.Index.HoldOf[id].Describe() {
			status.Note = o.Nodes[id].Note
		}
		if o.Records[id].RanWhileHeld && len(o.Index.FencesOf[id]) == 0 {
			status.MayBeRunning, status.Unsettled = false, false
		}
		delete(later.Index.HoldOf, id)
	}
	return &later
}

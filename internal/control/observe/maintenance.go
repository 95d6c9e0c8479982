package observe

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// WhyNotIdle names the jobs on a node, or its idle check that failed. It is empty for a node that is idle or off.
// A node can be idle and yet count as busy, as when somebody else has drained it.
func (o *Observation) WhyNotIdle(id fleet.NodeID) string {
	switch jobs := o.JobsOn(id); {
	case o.Nodes[id].Power == fleet.Off:
		return ""
	case len(jobs) > 0:
		return accepted.Summarise(slices.SortedFunc(slices.Values(jobs), fleet.CompareNames))
	default:
		return phrase.OfError(o.notIdle[id])
	}
}

// interruptedMaintenance returns a problem for each maintenance that no command carries on.
func interruptedMaintenance(ledger *state.Ledger, now time.Time) (problems []problem.Problem) {
	for _, m := range ledger.Maintenance {
		if !now.Before(m.Until) {
			problems = append(problems, problem.New(problem.Run, m.Title(),
				fmt.Sprintf("%s began it on %s, and it has not finished; %s", m.By, timetext.Short(m.Since), m.Advice(now))))
		}
	}
	return problems
}

// noteMaintenance shows the nodes that a stop or a restart is waiting for.
func (o *Observation) noteMaintenance() {
	for id, m := range o.Index.DrainingFor {
		if shown := &o.Nodes[id]; shown.Power == fleet.On && m.DrainReason(o.Records[id]) != "" {
			shown.Note = phrase.Join(phrase.WithReason(fmt.Sprintf("a %s by %s waits for it", m.Kind, m.By), m.Reason), shown.Note)
		}
	}
}

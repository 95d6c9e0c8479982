// Package lease is the source of demand for leases. It also ends the leases that last as long as a batch job.
package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
)

type source struct{ site *config.Site }

// Sources returns the one source of a site's leases.
func Sources(site *config.Site, _ string) sources.Set { return sources.Set{source{site}} }

// Demands leaves out of Slurm's leases the nodes that are held off. Slurm gives those no job, and keeps them only until its SuspendTime.
func (s source) Demands(in sources.Input) []fleet.Demand {
	return demandsWithout(s.site, in.Ledger.Ledger, in.At, func(id fleet.NodeID) bool { return in.Ledger.HoldOf[id] != nil && !in.IsOn(id) })
}

// Demands returns a demand for each lease that is running at an instant.
func Demands(site *config.Site, ledger *state.Ledger, at time.Time) []fleet.Demand {
	return demandsWithout(site, ledger, at, func(fleet.NodeID) bool { return false })
}

func demandsWithout(site *config.Site, ledger *state.Ledger, at time.Time, isLostToSlurm func(fleet.NodeID) bool) (demands []fleet.Demand) {
	for _, lease := range ledger.Leases {
		if !at.Before(lease.Until) {
			continue
		}
		if ids := site.ResolveAll(lease.Nodes); lease.Keeper == state.SlurmKeeper {
			demands = append(demands, slurmDemand(site, lease.Name(), slices.DeleteFunc(ids, isLostToSlurm)))
		} else {
			demands = append(demands, fleet.Demand{Name: lease.Name(), Needs: nodeset.NeedAll(ids), IsFirm: true})
		}
	}
	return demands
}

// slurmDemand is for the nodes that Slurm has resumed. A cap may shed the idle ones, if a queue block tells which those are.
func slurmDemand(site *config.Site, name string, ids []fleet.NodeID) fleet.Demand {
	demand := fleet.Demand{Name: name, Needs: nodeset.NeedAll(ids), IsPool: true, IsFirm: true}
	for _, q := range site.Queues {
		if q.PowerSave && len(ids) > 0 && nodeset.Has(q.Nodes, ids[0]) {
			demand.Priority, demand.IsFirm = q.Priority, false
		}
	}
	return demand
}

func (source) Changes(in sources.Input, _ time.Time, add func(time.Time)) {
	for _, lease := range in.Ledger.Leases {
		add(lease.Until)
	}
}

func (source) Name() string          { return "" }
func (source) Nodes() []fleet.NodeID { return nil }

// Poll looks for the jobs that leases are kept for. While a scheduler cannot be read, its leases go on.
func (source) Poll(ctx context.Context, in sources.PollInput, r *sources.Reading) error {
	for _, kind := range []string{"pbs", "slurm"} {
		leases := collect.Filter(in.Ledger.Leases, func(lease state.Lease) bool { return lease.Job != "" && lease.Keeper == kind })
		if len(leases) == 0 {
			continue
		}
		live, anyEmpty, err := queue.LiveJobs(ctx, in.Workspace.Config, in.Workspace.Dir, kind)
		if err != nil {
			r.Problems = append(r.Problems, problem.New(problem.Source, kind+" jobs", "they cannot be listed, so their leases go on: "+err.Error()))
			continue
		}
		r.Edits = append(r.Edits, followJobs(in.Workspace, leases, live, anyEmpty))
	}
	return nil
}

// emptyListGap is how long a process that has had an empty list of jobs waits before a second one counts.
const emptyListGap = 30 * time.Second

// followJobs returns the edit that ends those of some leases whose jobs are not live. A scheduler that is restarting
// may list no job at all, so it takes two empty lists to end a lease.
func followJobs(w *workspace.Workspace, leases []state.Lease, live map[string]bool, anyEmpty bool) func(*state.Ledger) []state.Change {
	listed, ended := map[int]bool{}, map[int]bool{}
	for _, lease := range leases {
		wasEmptyBefore := !lease.Unlisted.IsZero() && (lease.Unlisted.Before(w.Clock.Opened) || w.Clock.Wall().Sub(lease.Unlisted).Abs() >= emptyListGap)
		listed[lease.ID], ended[lease.ID] = live[lease.Job], !live[lease.Job] && (!anyEmpty || wasEmptyBefore)
	}
	return func(ledger *state.Ledger) (changes []state.Change) {
		for i := range ledger.Leases {
			lease := &ledger.Leases[i]
			switch isListed, wasSought := listed[lease.ID]; {
			case isListed:
				lease.Until, lease.Unlisted = timetext.Forever, time.Time{}
			case ended[lease.ID]:
				changes = append(changes, w.Entries(lease.Nodes, state.ActionExpire, fmt.Sprintf("job %s, of lease %d, has ended", lease.Job, lease.ID))...)
			case wasSought:
				lease.Unlisted = cmp.Or(lease.Unlisted, w.Clock.Wall())
			}
		}
		ledger.Leases = slices.DeleteFunc(ledger.Leases, func(lease state.Lease) bool { return ended[lease.ID] })
		return changes
	}
}

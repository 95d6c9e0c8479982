package control

import (
	"context"
	"maps"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// slurmKeeper is the Keeper of what Slurm has resumed.
const slurmKeeper = "slurm power saving"

// SlurmResume records that Slurm wants the nodes. Nobody's lease stands in its way.
func (s *Site) SlurmResume(ctx context.Context, ids []fleet.NodeID) (lease state.Lease, err error) {
	s.replaySlurmCalls(ctx)
	err = s.store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		if !ledger.Applied {
			return nil, errNeverApplied
		}
		lease, changes = s.resumeInSlurm(ledger, ids, s.clock.wall())
		return changes, nil
	})
	return lease, err
}

func (s *Site) resumeInSlurm(ledger *state.Ledger, ids []fleet.NodeID, called time.Time) (state.Lease, []state.Change) {
	s.dropFromSlurm(ledger, ids)
	lease, changes := s.addKept(ledger, state.Lease{Owner: "slurm", Keeper: slurmKeeper, Nodes: s.Fleet.Names(ids), Since: called, Until: forever})
	return lease, append(changes, s.setSuspended(ids, false)...)
}

// SlurmSuspend records that Slurm no longer wants the nodes.
func (s *Site) SlurmSuspend(ctx context.Context, ids []fleet.NodeID, why string) error {
	s.replaySlurmCalls(ctx)
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) { return s.suspendInSlurm(ledger, ids, why), nil })
}

func (s *Site) suspendInSlurm(ledger *state.Ledger, ids []fleet.NodeID, why string) []state.Change {
	s.dropFromSlurm(ledger, ids)
	return append(s.noteEach(s.Fleet.Names(ids), "release", why), s.setSuspended(ids, true)...)
}

func (s *Site) dropFromSlurm(ledger *state.Ledger, ids []fleet.NodeID) {
	names := s.storedNames(s.Fleet.Names(ids))
	dropFromLeases(ledger, func(lease *state.Lease, name string) bool { return lease.Keeper == slurmKeeper && names[name] })
}

func (s *Site) setSuspended(ids []fleet.NodeID, suspended bool) (changes []state.Change) {
	for _, name := range s.Fleet.Names(ids) {
		changes = append(changes, state.Change{Node: name, Edit: func(r *state.Record) { r.Suspended = suspended }})
	}
	return changes
}

// FindSlurmNodes returns the nodes that Slurm's names stand for, and the names that stand for
// none. A name with a domain must match exactly. Where queues have power_save, only their nodes count.
func (s *Site) FindSlurmNodes(names []string) (ids []fleet.NodeID, others []string) {
	slurms := map[fleet.NodeID]bool{}
	for _, q := range filter(s.Queues, func(q config.Queue) bool { return q.PowerSave }) {
		maps.Copy(slurms, setOf(q.Nodes))
	}
	for _, name := range names {
		id, found := findHost(s.Fleet, name)
		if !found || len(slurms) > 0 && !slurms[id] || len(s.Fleet.Nodes[id].Name) < len(name) {
			others = append(others, name)
		} else {
			ids = append(ids, id)
		}
	}
	return nodeset.Of(ids), others
}

package reconcile

import (
	"context"
	"maps"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/nodeset"
	"github.com/napctl/napctl/state"
)

// slurmKeeper is the Keeper of what Slurm has resumed.
const slurmKeeper = "slurm power saving"

// SlurmResume records that Slurm wants the nodes. Nobody's lease stands in its way.
func (s *Site) SlurmResume(ctx context.Context, ids []fleet.NodeID) (lease state.Lease, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ledger.Applied {
			return nil, errNeverApplied
		}
		s.dropFromSlurm(ledger, ids)
		var changes []state.Change
		lease, changes = s.addKept(ledger, state.Lease{Owner: "slurm", Keeper: slurmKeeper, Nodes: s.Fleet.Names(ids), Until: forever})
		return append(changes, s.setSuspended(ids, false)...), nil
	})
	return lease, err
}

// SlurmSuspend records that Slurm no longer wants the nodes.
func (s *Site) SlurmSuspend(ctx context.Context, ids []fleet.NodeID, why string) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		s.dropFromSlurm(ledger, ids)
		return append(s.noteEach(s.Fleet.Names(ids), "release", why), s.setSuspended(ids, true)...), nil
	})
}

func (s *Site) dropFromSlurm(ledger *state.Ledger, ids []fleet.NodeID) {
	names := s.storedNames(ids)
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

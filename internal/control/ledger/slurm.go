package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
)

// SlurmResume records that Slurm wants the nodes. Nobody's lease stands in its way.
func SlurmResume(ctx context.Context, w *workspace.Workspace, ids []fleet.NodeID) (lease state.Lease, err error) {
	ReplaySlurmCalls(ctx, w)
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		if !ledger.Applied {
			return nil, workspace.ErrNeverApplied
		}
		lease, changes = resumeInSlurm(w, ledger, ids, w.Clock.Wall())
		return changes, nil
	})
	return lease, err
}

func resumeInSlurm(w *workspace.Workspace, ledger *state.Ledger, ids []fleet.NodeID, called time.Time) (state.Lease, []state.Change) {
	dropFromSlurm(w, ledger, ids)
	lease, changes := addKept(w, ledger, state.Lease{Owner: "slurm", Keeper: state.SlurmKeeper, Nodes: w.Config.Fleet.Names(ids), Since: called, Until: timetext.Forever})
	return lease, append(changes, setSuspended(w, ids, false)...)
}

// SlurmSuspend records that Slurm no longer wants the nodes.
func SlurmSuspend(ctx context.Context, w *workspace.Workspace, ids []fleet.NodeID, why string) error {
	ReplaySlurmCalls(ctx, w)
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) { return suspendInSlurm(w, ledger, ids, why), nil })
}

func suspendInSlurm(w *workspace.Workspace, ledger *state.Ledger, ids []fleet.NodeID, why string) []state.Change {
	dropFromSlurm(w, ledger, ids)
	return append(w.Entries(w.Config.Fleet.Names(ids), state.ActionRelease, why), setSuspended(w, ids, true)...)
}

func dropFromSlurm(w *workspace.Workspace, ledger *state.Ledger, ids []fleet.NodeID) {
	names := storedNames(w, w.Config.Fleet.Names(ids))
	dropFromLeases(ledger, func(lease *state.Lease, name string) bool { return lease.Keeper == state.SlurmKeeper && names[name] })
}

func setSuspended(w *workspace.Workspace, ids []fleet.NodeID, suspended bool) (changes []state.Change) {
	for _, name := range w.Config.Fleet.Names(ids) {
		changes = append(changes, state.Change{Node: name, Edit: func(r *state.Record) { r.Suspended, r.Revived = suspended, false }})
	}
	return changes
}

// FindSlurmNodes returns the nodes that Slurm's names stand for, and the names that stand for
// none. A name with a domain must match exactly. Where queues have power_save, only their nodes count.
func FindSlurmNodes(w *workspace.Workspace, names []string) (ids []fleet.NodeID, others []string) {
	slurms := map[fleet.NodeID]bool{}
	for _, q := range collect.Filter(w.Config.Queues, func(q config.Queue) bool { return q.PowerSave }) {
		maps.Copy(slurms, collect.Set(q.Nodes))
	}
	for _, name := range (nodeset.Resolver{Fleet: w.Config.Fleet}).Select(names) {
		id, found := nodeset.FindHost(w.Config.Fleet, name)
		if !found || len(slurms) > 0 && !slurms[id] || len(w.Config.Fleet.Nodes[id].Name) < len(name) {
			others = append(others, name)
		} else {
			ids = append(ids, id)
		}
	}
	return nodeset.Of(ids), others
}

// SlurmCall is a call of Slurm's, which Slurm makes only once. It is kept in a local file until it is in the state, so that
// it still counts if the state is locked or out of reach, or if Slurm kills it. Its JSON form is part of the stored format.
type SlurmCall struct {
	Time  time.Time `json:"time"`
	Names []string  `json:"names"`
	// Suspends is why Slurm no longer wants the nodes, and is empty for a resume.
	Suspends string `json:"suspends,omitzero"`
}

const slurmCallPattern = "slurm-call-*.json"

// Keep writes the call to a file, which stays locked until done is called, so that nobody replays it meanwhile. done removes the file if
// the call has been settled.
func (call SlurmCall) Keep(location accepted.Location) (done func(isSettled bool), err error) {
	file, err := os.CreateTemp(location.LocalDir(), slurmCallPattern)
	if err != nil {
		return func(bool) {}, err
	}
	err = errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_EX), file.Chmod(0o644), json.NewEncoder(file).Encode(call))
	return func(isSettled bool) {
		if isSettled || err != nil {
			_ = os.Remove(file.Name()) // A second replay changes nothing.
		}
		_ = file.Close()
	}, err
}

// ReplaySlurmCalls records, oldest first, the calls whose processes could not. One that fails again waits for the next try.
func ReplaySlurmCalls(ctx context.Context, w *workspace.Workspace) {
	paths, _ := filepath.Glob(filepath.Join(w.Location.LocalDir(), slurmCallPattern)) // The pattern is valid.
	calls := map[string]SlurmCall{}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		defer file.Close()
		var call SlurmCall
		if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && json.NewDecoder(file).Decode(&call) == nil {
			calls[path] = call
		}
	}
	for _, path := range slices.SortedFunc(maps.Keys(calls), func(a, b string) int { return calls[a].Time.Compare(calls[b].Time) }) {
		if err := replaySlurmCall(ctx, w, calls[path]); err != nil {
			w.Warn(fmt.Sprintf("Slurm's call in %s is not recorded yet: %v", path, err))
			return
		}
		_ = os.Remove(path)
	}
}

// replaySlurmCall passes over a suspend of the nodes that Slurm has resumed since.
func replaySlurmCall(ctx context.Context, w *workspace.Workspace, call SlurmCall) error {
	ids, _ := FindSlurmNodes(w, call.Names)
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if len(ids) == 0 {
			return nil, nil
		}
		if call.Suspends == "" {
			_, changes := resumeInSlurm(w, ledger, ids, call.Time)
			return changes, nil
		}
		c := workspace.NewLedgerIndex(w.Config, ledger, w.Now())
		return suspendInSlurm(w, ledger, collect.Filter(ids, func(id fleet.NodeID) bool {
			return !slices.ContainsFunc(c.LeasesOf[id], func(l *state.Lease) bool { return l.Keeper == state.SlurmKeeper && l.Since.After(call.Time) })
		}), call.Suspends), nil
	})
}

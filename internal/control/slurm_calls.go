package control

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
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/state"
)

// SlurmCall is a call of Slurm's, which Slurm makes only once. It is kept in a local file until it is in the state, so that
// it still counts if the state is locked or out of reach, or if Slurm kills it. Its JSON form is part of the stored format.
type SlurmCall struct {
	Time  time.Time `json:"time"`
	Names []string  `json:"names"`
	// Suspends is why Slurm no longer wants the nodes, and is empty for a resume.
	Suspends string `json:"suspends,omitzero"`
}

const slurmCallPattern = "slurm-call-*.json"

// Keep writes the call down. Its file is locked, and so not replayed, until done, which removes it if the call needs no replay.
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

// replaySlurmCalls records, oldest first, the calls whose processes could not. One that fails again waits for the next try.
func (s *Site) replaySlurmCalls(ctx context.Context) {
	paths, _ := filepath.Glob(filepath.Join(s.State.LocalDir(), slurmCallPattern)) // The pattern is valid.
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
		if err := s.replaySlurmCall(ctx, calls[path]); err != nil {
			s.Warn(fmt.Sprintf("Slurm's call in %s is not recorded yet: %v", path, err))
			return
		}
		_ = os.Remove(path)
	}
}

// replaySlurmCall passes over a suspend of the nodes that Slurm has resumed since.
func (s *Site) replaySlurmCall(ctx context.Context, call SlurmCall) error {
	ids, _ := s.FindSlurmNodes(call.Names)
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if len(ids) == 0 {
			return nil, nil
		}
		if call.Suspends == "" {
			_, changes := s.resumeInSlurm(ledger, ids, call.Time)
			return changes, nil
		}
		c := newClaims(s.Site, ledger, s.Now())
		return s.suspendInSlurm(ledger, filter(ids, func(id fleet.NodeID) bool {
			return !slices.ContainsFunc(c.leases[id], func(l *state.Lease) bool { return l.Keeper == slurmKeeper && l.Since.After(call.Time) })
		}), call.Suspends), nil
	})
}

package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/internal/util/wait"
)

// maintenanceTerm is how long the nodes of a command that was killed stay drained.
const maintenanceTerm = 2 * time.Minute

// ErrMaintenanceLost ends a command whose maintenance is no longer its own.
var ErrMaintenanceLost = errors.New("another command has cancelled it, or has taken it over")

// Maintenance is a stored maintenance, while this process carries it on.
type Maintenance struct {
	workspace *workspace.Workspace
	run       string
	// alive is locked for as long as the process lives. The next command on this machine therefore need not wait for Until.
	alive *flock.Flock
}

func alivePath(w *workspace.Workspace, run string) string {
	return filepath.Join(w.Location.LocalDir(), "maintenance-"+filepath.Base(run)+".lock")
}

func isUnderWay(w *workspace.Workspace, m *state.Maintenance) bool {
	alive := flock.New(alivePath(w, m.Run), flock.SetFlag(os.O_RDONLY))
	defer alive.Close()
	hasDied, _ := alive.TryRLock() // The command may be on another machine, which has the file.
	return !hasDied && w.Now().Before(m.Until)
}

// nodesOf returns the nodes that a maintenance was asked for.
func nodesOf(w *workspace.Workspace, m *state.Maintenance) []fleet.NodeID {
	if m.Nodes == "" {
		return nodeset.All(w.Config.Fleet)
	}
	return nodeset.Of(w.Config.ResolveList(m.Nodes))
}

func overlap(a, b []fleet.NodeID) bool {
	return slices.ContainsFunc(a, func(id fleet.NodeID) bool { return nodeset.Has(b, id) })
}

// FindInterrupted returns the maintenance that wanted would resume, which is of the same kind and has the same nodes. It is nil if
// there is none. It is an error if a command is at work on any of the nodes.
func FindInterrupted(w *workspace.Workspace, ledger *state.Ledger, wanted *state.Maintenance) (same *state.Maintenance, err error) {
	ids := nodesOf(w, wanted)
	for i := range ledger.Maintenance {
		m := &ledger.Maintenance[i]
		if overlap(slices.Concat(nodesOf(w, m), w.Config.ResolveAll(m.Draining)), ids) && isUnderWay(w, m) {
			return nil, fmt.Errorf("the %s that %s began on %s is under way on some of these nodes. Wait for it, or end it with --cancel. "+
				"If its machine has failed, it lapses on %s", m.Title(), m.By, timetext.Short(m.Since), timetext.Short(m.Until))
		}
		if m.Kind == wanted.Kind && slices.Equal(nodesOf(w, m), ids) {
			same = m
		}
	}
	return same, nil
}

// BeginMaintenance stores a maintenance, in the place of the interrupted one that has its Run. End must follow.
func BeginMaintenance(ctx context.Context, w *workspace.Workspace, wanted state.Maintenance) (*Maintenance, error) {
	earlier := wanted.Run
	wanted.Run, wanted.Until = rand.Text(), w.Now().Add(maintenanceTerm)
	m := &Maintenance{w, wanted.Run, flock.New(alivePath(w, wanted.Run), flock.SetPermissions(0o644))}
	if err := m.alive.Lock(); err != nil {
		return nil, err
	}
	err := w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		switch same, err := FindInterrupted(w, ledger, &wanted); {
		case err != nil:
			return nil, err
		case same == nil && earlier == "":
			ledger.Maintenance = append(ledger.Maintenance, wanted)
		case same != nil && same.Run == earlier:
			*same = wanted
		default:
			return nil, fmt.Errorf("another command has worked on the %s meanwhile. Nothing was switched; run this again", wanted.Title())
		}
		return []state.Change{w.Entry("", state.ActionApply, phrase.WithReason(wanted.Title()+" when idle"+phrase.If(earlier != "", ", resumed"), wanted.Reason))}, nil
	})
	if err != nil {
		m.unlock()
		return nil, err
	}
	if earlier != "" {
		_ = os.Remove(alivePath(w, earlier)) // Only a command that was killed leaves it.
	}
	return m, nil
}

func (m *Maintenance) unlock() {
	_ = os.Remove(m.alive.Path()) // Nothing reads a file that is left.
	_ = m.alive.Close()
}

func (m *Maintenance) isOwn(stored state.Maintenance) bool { return stored.Run == m.run }

// Edit changes the stored maintenance, and renews its term.
func (m *Maintenance) Edit(ctx context.Context, edit func(*state.Maintenance)) error {
	return m.workspace.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		i := slices.IndexFunc(ledger.Maintenance, m.isOwn)
		if i < 0 {
			return nil, ErrMaintenanceLost
		}
		ledger.Maintenance[i].Until = m.workspace.Now().Add(maintenanceTerm)
		edit(&ledger.Maintenance[i])
		return nil, nil
	})
}

// RenewUntilLost renews the term until ctx ends, or until the maintenance is lost.
func (m *Maintenance) RenewUntilLost(ctx context.Context) {
	for wait.For(ctx, 500*time.Millisecond) {
		ledger, err := m.workspace.Store.Ledger(ctx)
		if err != nil {
			continue
		}
		i := slices.IndexFunc(ledger.Maintenance, m.isOwn)
		if i < 0 {
			return
		}
		if ledger.Maintenance[i].Until.Sub(m.workspace.Now()) < maintenanceTerm*3/4 {
			_ = m.Edit(ctx, func(*state.Maintenance) {}) // It is tried again in a moment.
		}
	}
}

// End forgets a maintenance that is finished. Any other is left to be resumed, and drains no node meanwhile.
func (m *Maintenance) End(ctx context.Context, isFinished bool) error {
	defer m.unlock()
	if !isFinished {
		return m.Edit(ctx, func(stored *state.Maintenance) { stored.Draining, stored.Until = nil, m.workspace.Now() })
	}
	return m.workspace.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.Maintenance = slices.DeleteFunc(ledger.Maintenance, m.isOwn)
		return nil, nil
	})
}

// CancelMaintenance forgets each maintenance of the same kind as like that has any of its nodes. A command that is at work on one winds down.
func CancelMaintenance(ctx context.Context, w *workspace.Workspace, like state.Maintenance) (cancelled []state.Maintenance, err error) {
	ids := nodesOf(w, &like)
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		cancelled = nil
		ledger.Maintenance = slices.DeleteFunc(ledger.Maintenance, func(m state.Maintenance) bool {
			// One whose nodes have all left the configuration could not be named otherwise.
			nodes := nodesOf(w, &m)
			matches := m.Kind == like.Kind && (len(nodes) == 0 || overlap(nodes, ids))
			if matches {
				cancelled, changes = append(cancelled, m), append(changes, w.Entry("", state.ActionApply, m.Title()+" cancelled"))
			}
			return matches
		})
		if len(cancelled) == 0 {
			return nil, fmt.Errorf("no %s is under way or interrupted, so there is nothing to cancel", like.Title())
		}
		return changes, nil
	})
	for i := 0; err == nil && i < len(cancelled); i++ {
		_ = os.Remove(alivePath(w, cancelled[i].Run)) // It may be on another machine.
	}
	return cancelled, err
}

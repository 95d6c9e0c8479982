package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/dispatch"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/internal/util/wait"
)

// Runner takes a site's run lock. Only a Lock can carry out a plan.
type Runner struct {
	workspace  *workspace.Workspace
	dispatcher *dispatch.Dispatcher
	drainers   map[fleet.NodeID][]sources.Drainer
	schedulers []sources.Scheduler
}

// NewRunner takes no lock yet.
func NewRunner(w *workspace.Workspace, dispatcher *dispatch.Dispatcher, set sources.Set) *Runner {
	return &Runner{w, dispatcher, set.Drainers(), sources.Of[sources.Scheduler](set)}
}

// Lock is the run lock, while it is held. No other process can switch a node meanwhile.
type Lock struct {
	// Release may be called more than once.
	Release func()

	workspace *workspace.Workspace
	runner    *Runner
	// emergency names the run in the ledger, if it has taken over.
	emergency string
	epoch     *fence.Epoch
}

// Acquire takes the run lock, and waits at most patience for it. It leaves the lock to an administrator who has asked for it with AcquireAhead.
func (r *Runner) Acquire(ctx context.Context, patience time.Duration) (*Lock, error) {
	for deadline := time.Now().Add(patience); ; {
		lock, err := r.acquire(ctx, max(time.Until(deadline), 0))
		if err != nil {
			return nil, err
		}
		stored, err := r.workspace.ReadLedger(ctx)
		if err == nil && !mustGiveWay(r.workspace, stored) {
			return lock, nil
		}
		lock.Release()
		if err != nil {
			return nil, err
		}
		if !time.Now().Before(deadline) || !wait.For(ctx, watchEvery) {
			return nil, ErrGaveWay
		}
	}
}

const (
	// giveWayWithin is how long an unattended run that is asked for the lock waits for its steps. The next run carries on those that are left.
	giveWayWithin = 2 * time.Second
	// giveWayTerm is how long such a request stands, and is ample for a run to heed it.
	giveWayTerm = 10 * time.Second
)

func mustGiveWay(w *workspace.Workspace, stored *state.Ledger) bool {
	now := w.Clock.Wall()
	return now.Before(stored.GiveWay) && !workspace.IsAhead(stored.GiveWay, now)
}

// AcquireAhead is Acquire for a stop or a restart. An unattended run gives the lock up to it, so that one step which hangs
// does not keep an administrator waiting for its whole timeout.
func (r *Runner) AcquireAhead(ctx context.Context, patience time.Duration) (*Lock, error) {
	ask := func(ctx context.Context, until time.Time) error {
		return r.workspace.Store.Amend(ctx, func(stored *state.Ledger) ([]state.Change, error) {
			stored.GiveWay = until
			return nil, nil
		})
	}
	lock, err := r.acquire(ctx, 0)
	if !isLocked(err) {
		return lock, err
	}
	defer ask(context.WithoutCancel(ctx), time.Time{}) //nolint:errcheck // The request runs out by itself.
	for deadline := time.Now().Add(max(patience, giveWayTerm)); isLocked(err) && time.Now().Before(deadline); {
		if err = ask(ctx, r.workspace.Clock.Wall().Add(giveWayTerm)); err == nil {
			lock, err = r.acquire(ctx, giveWayTerm/2)
		}
	}
	return lock, err
}

// ErrGaveWay is the error of an unattended run that has left the lock to an administrator.
var ErrGaveWay error = &state.LockedError{Holder: "an administrator's stop or restart"}

func isLocked(err error) bool { return errors.As(err, new(*state.LockedError)) }

func (r *Runner) acquire(ctx context.Context, patience time.Duration) (*Lock, error) {
	host, _ := os.Hostname() // Only to tell a person where to look.
	holder := fmt.Sprintf("napctl %s by %s, pid %d on %s, since %s", r.workspace.Command, r.workspace.User, os.Getpid(), host, timetext.Short(r.workspace.Now()))
	unlock, err := r.workspace.Store.Lock(ctx, holder, patience)
	if err != nil {
		return nil, err
	}
	lock := &Lock{workspace: r.workspace, runner: r, epoch: r.newEpoch(false), Release: sync.OnceFunc(func() { _ = unlock() })} // It is freed on exit in any case.
	if r.dispatcher.Sender == nil {
		return lock, nil
	}
	if err = lock.epoch.End(ctx, 0); err == nil {
		err = r.SettleClaims(ctx)
	}
	if err != nil {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

const (
	// takeoverPatience is ample for a run that is alive to notice and leave.
	takeoverPatience = 5 * time.Second
	// PreparationShare divides an emergency's time: the wait for the lock gets one such part, and so does the reading of the devices.
	PreparationShare = 10
	// emergencyGrace is how long after its deadline an emergency that died still keeps other runs out.
	emergencyGrace = time.Minute
)

// EmergencyPatience is how long an emergency that must be over within some time waits for the state.
func EmergencyPatience(within time.Duration) time.Duration {
	return min(takeoverPatience, max(within/PreparationShare/2, 100*time.Millisecond))
}

// TakeOver makes any other run leave, pauses the site, and returns the lock of an
// emergency. If the other is frozen it goes on without the lock: every run looks
// in the ledger before it sends a command.
func (r *Runner) TakeOver(ctx context.Context, deadline time.Time) (*Lock, error) {
	emergency := &state.Emergency{Run: rand.Text(), By: r.workspace.User, Until: deadline.Add(emergencyGrace)}
	if err := r.workspace.Store.Amend(ctx, func(stored *state.Ledger) ([]state.Change, error) {
		stored.Emergency = emergency
		if r.dispatcher.Sender != nil {
			stored.Epoch++
		}
		return []state.Change{ledger.AddPause(r.workspace, stored, "apply --all-off --emergency", time.Time{})}, nil
	}); err != nil {
		return nil, err
	}
	unlock := func() {}
	locked, err := r.acquire(ctx, min(takeoverPatience, deadline.Sub(r.workspace.Now())/PreparationShare))
	if err == nil {
		unlock = locked.Release
	}
	lock := &Lock{workspace: r.workspace, runner: r, emergency: emergency.Run, epoch: r.newEpoch(true), Release: func() {
		// Should this fail, the entry runs out by itself.
		_ = r.workspace.Store.Amend(context.WithoutCancel(ctx), func(stored *state.Ledger) ([]state.Change, error) {
			if stored.Emergency != nil && stored.Emergency.Run == emergency.Run {
				stored.Emergency.Until = time.Time{} // A clock that is set back must not bring it back.
			}
			return nil, nil
		})
		unlock()
	}}
	if err != nil && !isLocked(err) {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

// SettleClaims drops the claims that are known to be over: this site's own that it could not give up,
// those of processes on this machine that have died, and those that have run out.
func (r *Runner) SettleClaims(ctx context.Context) error {
	stored, err := r.workspace.Store.Ledger(ctx)
	if err != nil || r.dispatcher.Sender == nil {
		return err
	}
	if slices.ContainsFunc(stored.Claims, r.dispatcher.Sender.IsOver) {
		if _, err := ledger.DropClaims(ctx, r.workspace, r.dispatcher.Sender.IsOver, "its sender has ended, or fence_after has passed"); err != nil {
			return err
		}
	}
	return r.dispatcher.Sender.GiveUpAgain(ctx, stored)
}

func (r *Runner) newEpoch(isEmergency bool) *fence.Epoch {
	epoch := &fence.Epoch{IsEmergency: isEmergency}
	if r.dispatcher.Sender != nil {
		epoch.Store = r.workspace.Store
	}
	return epoch
}

package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/internal/reconcile/internal/fence"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// Run is a site whose run lock is held. Nothing else can switch a node.
type Run struct {
	*Site
	// Unlock ends the run. It may be called more than once.
	Unlock func()
	// emergency names the run in the ledger, if it has taken over.
	emergency string
	epoch     *fence.Epoch
}

// Lock takes the run lock, and waits at most patience for it.
func (s *Site) Lock(ctx context.Context, patience time.Duration) (*Run, error) {
	host, _ := os.Hostname() // Only to tell a person where to look.
	holder := fmt.Sprintf("napctl %s by %s, pid %d on %s, since %s", s.Command, s.User, os.Getpid(), host, FormatTime(s.Now()))
	unlock, err := s.store.Lock(ctx, holder, patience)
	if err != nil {
		return nil, err
	}
	run := &Run{Site: s, epoch: s.newEpoch(false), Unlock: sync.OnceFunc(func() { _ = unlock() })} // It is freed on exit in any case.
	if s.sender == nil {
		return run, nil
	}
	if err = run.epoch.End(ctx, 0); err == nil {
		err = s.SettleClaims(ctx)
	}
	if err != nil {
		run.Unlock()
		return nil, err
	}
	return run, nil
}

// Watcher is told how an apply is going, from one goroutine.
type Watcher interface {
	// Planned is called for the first plan and for each that replaces it.
	Planned(*planner.Plan)
	Reported(executor.Report)
	// Draining is called when no more steps will begin. The reason is empty for an interruption.
	Draining(underWay int, reason string)
}

// Apply carries out a proposal. Once drain is closed no more steps begin; once
// ctx ends it returns at once, and leaves the steps under way to the next run.
// An error means that nothing was switched.
func (r *Run) Apply(ctx context.Context, drain <-chan struct{}, p *Proposal, watcher Watcher) (*Result, error) {
	if err := r.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) { return r.begin(ledger, p) }); err != nil {
		return nil, err
	}
	if err := r.prune(ctx, p); err != nil {
		return nil, err
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	d := newDriver(r, p, watcher)
	d.loop(ctx, drain)
	d.resumeStrays(ctx)
	leave()
	d.commands.Wait()
	d.result.Took = r.Now().Sub(d.began)
	if err := d.notResumed.Load(); err != nil {
		d.result.Err = errors.Join(d.result.Err, *err)
	}
	d.sumUp()
	d.result.Err = errors.Join(d.result.Err, d.executor.Err(), r.settleHolds(ctx, p, &d.result))
	return &d.result, nil
}

func (r *Run) prune(ctx context.Context, p *Proposal) error {
	if keep := r.Settings.HistoryRetention; keep > 0 && !p.IsEmergency() {
		before := r.Now().Add(-keep)
		if r.Etcd != nil {
			// There, pruning fetches an entry for each node, unless the time is the same as last.
			before = before.Truncate(24 * time.Hour)
		}
		return r.store.Prune(ctx, before)
	}
	return nil
}

// begin is the last check of a run, and all that it writes before its first step.
func (r *Run) begin(ledger *state.Ledger, p *Proposal) ([]state.Change, error) {
	now := r.Now()
	if err := r.objectionToRun(ledger, p.Observation.Ledger, p.Request); err != nil {
		return nil, err
	}
	if !p.IsEmergency() && !sameOverlays(r.Site.Site, ledger, p.Observation.Ledger) {
		return nil, errors.New(overlaysChanged + ". Nothing was switched; plan again")
	}
	maps.DeleteFunc(ledger.UsedPlans, func(_ string, expires time.Time) bool { return now.After(expires.Add(usedPlanMemory)) })
	if saved := p.Saved; saved != nil {
		if err := saved.objection(ledger, now); err != nil {
			return nil, err
		}
		if ledger.UsedPlans == nil {
			ledger.UsedPlans = map[string]time.Time{}
		}
		ledger.UsedPlans[saved.ID] = saved.Expires
	}
	p.notePlacement(ledger)
	changes := slices.Concat(r.makeMoves(ledger, p.Observation), r.declareNodes(p.Observation), r.expire(ledger),
		r.setLingerClocks(p), r.abandonedStops(p))
	if p.Unattended {
		return changes, nil
	}

	// A UPS hook that tries again in a wrong directory must not vouch for it.
	ledger.Applied = ledger.Applied || !p.IsEmergency()
	changes = append(changes, r.note("", "apply", p.describe()))
	if p.isWhole() && r.Etcd != nil {
		ledger.Config = r.digest()
	}
	switch {
	case p.isWhole() && r.Settings.ChangesNeedApply:
		ledger.Accepted = r.digest()
	case p.isWhole():
		ledger.Accepted = ""
	case p.AllOff && !p.IsEmergency():
		changes = append(changes, r.pause(ledger, "apply --all-off", time.Time{}))
	case p.isByHand():
		changes = append(changes, r.hold(ledger, p.toHoldOff(), false, withReason("napctl stop", p.Reason))...)
	}
	return changes, nil
}

// usedPlanMemory outlasts a plan's expiry, in case the clock is set back.
const usedPlanMemory = 7 * 24 * time.Hour

// describe is the run's line in the history.
func (p *Proposal) describe() string {
	text := fmt.Sprintf("%d on, %d off", len(nodesWith(p.Steps, planner.Start)), len(nodesWith(p.Steps, planner.Stop)))
	if moves := filter(p.Steps, func(step planner.Step) bool { return step.Action.IsOfVM() }); len(moves) > 0 {
		text += fmt.Sprintf(", %d for VMs", len(moves))
	}
	if p.Saved != nil {
		text += fmt.Sprintf("; saved plan %s by %s", p.Saved.ID, p.Saved.By)
	}
	if p.IsEmergency() {
		text += "; emergency"
	}
	for _, hazard := range p.Hazards {
		if hazard.Withheld {
			text += fmt.Sprintf("; %s withheld", hazard.Name)
		} else if len(hazard.Stops) > 0 {
			text += fmt.Sprintf("; %s approved", hazard.Name)
		}
	}
	return text
}

package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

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
	if err := r.enter(ctx, p); err != nil {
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
	d.result.Took = r.clock.wall().Sub(d.began)
	if err := d.notResumed.Load(); err != nil {
		d.result.Err = errors.Join(d.result.Err, *err)
	}
	d.sumUp()
	d.result.Err = errors.Join(d.result.Err, d.executor.Err(), r.settleHolds(ctx, p, &d.result), d.spareUnusedPlan(ctx))
	return &d.result, nil
}

// isAccepting reports whether the run accepts the configuration, as only a person's apply of the whole site does.
func (r Request) isAccepting() bool { return r.isWhole() && !r.Unattended }

// enter begins a run in the ledger. A run that accepts the configuration does so in the same write.
func (r *Run) enter(ctx context.Context, p *Proposal) error {
	if r.Source != nil && p.isAccepting() {
		changed := r.Source.Pending(r.Site.Site, r.PendingAge)
		return r.Source.Accept(ctx, r.store, r.Site.Site, func(ledger *state.Ledger, isNew bool) ([]state.Change, error) {
			changes, err := r.begin(ledger, p)
			p.Accepts = isNew
			if isNew {
				changes = append(changes, r.note("", "accept", changed))
			}
			return changes, err
		}, r.Warn)
	}
	var begun state.Ledger
	err := r.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		begun = *ledger
		return r.begin(ledger, p)
	})
	if err == nil && r.Source != nil && r.Source.IsAccepted && !p.IsEmergency() {
		_ = r.Source.KeepLedger(&begun) // The apply has warned of a copy that cannot be kept.
	}
	return err
}

// spareUnusedPlan lets a saved plan that has switched nothing be applied again, as with an --allow.
func (d *driver) spareUnusedPlan(ctx context.Context) error {
	if d.approved.Saved == nil || d.hasBegunStep {
		return nil
	}
	return d.store.Amend(context.WithoutCancel(ctx), func(ledger *state.Ledger) ([]state.Change, error) {
		delete(ledger.UsedPlans, d.approved.Saved.ID)
		return nil, nil
	})
}

func (r *Run) prune(ctx context.Context, p *Proposal) error {
	if keep := r.Settings.HistoryRetention; keep > 0 && !p.IsEmergency() && r.clock.doubt() == "" {
		before := r.Now().Add(-keep)
		if r.State.Etcd != nil {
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
		return nil, ErrOverlaysChanged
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
	changes, err := r.enterNodes(ledger, p)
	if err != nil {
		return nil, err
	}
	if p.isAccepting() {
		ledger.LastRun = now // A person vouches for the clock.
		r.clock.follow(ledger)
	}
	if r.clock.doubt() == "" {
		changes = append(changes, r.expire(ledger)...)
	}
	changes = slices.Concat(changes, r.setLingerClocks(p), r.abandonedStops(p))
	if p.Unattended {
		return changes, nil
	}
	// A UPS hook that tries again in a wrong directory must not vouch for it.
	ledger.Applied = ledger.Applied || !p.IsEmergency()
	changes = append(changes, r.note("", "apply", p.describe()))
	switch {
	case p.AllOff && !p.IsEmergency():
		changes = append(changes, r.pause(ledger, "apply --all-off", time.Time{}))
	case p.isByHand():
		changes = append(changes, r.hold(ledger, r.Fleet.Names(p.toHoldOff()), false, withReason("napctl stop", p.Reason))...)
	}
	return changes, nil
}

// enterNodes brings the names, the needs and the discovered nodes in the state into line with the configuration. A part of
// a plan accepts nothing, and so must leave them as the accepted configuration has them.
func (r *Run) enterNodes(ledger *state.Ledger, p *Proposal) ([]state.Change, error) {
	if p.isAccepting() {
		ledger.Discovered = r.Listings
	}
	if p.isAccepting() || !r.isDraft(ledger) {
		return slices.Concat(r.makeMoves(ledger, p.Observation), r.declareNodes(p.Observation)), nil
	}
	for id, key := range p.Observation.keys {
		if name := r.Fleet.Nodes[id].Name; key != name {
			return nil, fmt.Errorf("%s is renamed to %s, and only an apply of the whole site accepts that. Nothing was switched", key, name)
		}
	}
	return nil, nil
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

// Package run carries out a proposal under the run lock. Its driver feeds the executor, which decides what to do
// next, and performs the executor's commands against the devices, the drainers and the journal.
//
// Just before each command goes to a device, veto.go looks again for whatever has changed since the plan was made.
package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// Watcher is told how an apply is going, from one goroutine.
type Watcher interface {
	// Planned is called for the first plan and for each that replaces it.
	Planned(*planner.Plan)
	Reported(executor.Report)
	// WindingDown is called when no more steps will begin. The reason is empty for an interruption.
	WindingDown(underWay int, reason string)
}

// Options says how a run is followed and steered.
type Options struct {
	Watcher Watcher
	// WindDown, once closed, lets no more steps begin.
	WindDown <-chan struct{}
	// Renewer, if set, begins new rounds within the run.
	Renewer Renewer
}

// Apply carries out a proposal. Once ctx ends it returns at once, and leaves the steps under way to the next run.
// An error means that nothing was switched.
func (l *Lock) Apply(ctx context.Context, p *propose.Proposal, options Options) (*Result, error) {
	if err := l.commitBeginning(ctx, p); err != nil {
		return nil, err
	}
	if err := l.prune(ctx, p); err != nil {
		return nil, err
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	d := newDriver(l, p, options.Watcher)
	if p.Request.WhenIdle {
		// What a killed command left out of service goes back first, or a rolling restart would have too many nodes out.
		d.finishHooks(ctx)
		d.loop(ctx, options.WindDown, options.Renewer)
	} else {
		d.loop(ctx, options.WindDown, options.Renewer)
		d.finishHooks(ctx)
	}
	leave()
	d.commands.Wait()
	d.result.Took = l.workspace.Clock.Wall().Sub(d.began)
	if err := d.notResumed.Load(); err != nil {
		d.result.Err = errors.Join(d.result.Err, *err)
	}
	d.summarise()
	d.result.Err = errors.Join(d.result.Err, d.executor.Err(), l.settleHolds(ctx, p, &d.result), d.keepUnusedPlan(ctx))
	return &d.result, nil
}

// commitBeginning begins a run in the ledger. A run that accepts the configuration does so in the same write.
func (l *Lock) commitBeginning(ctx context.Context, p *propose.Proposal) error {
	if l.workspace.Source != nil && p.Request.AcceptsConfiguration() {
		changed := l.workspace.Source.Pending(l.workspace.Config, l.workspace.PendingAge)
		return l.workspace.Source.Accept(ctx, l.workspace.Store, l.workspace.Config, func(stored *state.Ledger, isNew bool) ([]state.Change, error) {
			changes, err := l.begin(stored, p)
			p.Accepts = isNew
			if isNew {
				changes = append(changes, l.workspace.Entry("", state.ActionAccept, changed))
			}
			return changes, err
		}, l.workspace.Warn)
	}
	var begun state.Ledger
	err := l.workspace.Store.Amend(ctx, func(stored *state.Ledger) ([]state.Change, error) {
		begun = *stored
		return l.begin(stored, p)
	})
	if err == nil && l.workspace.Source != nil && l.workspace.Source.IsAccepted && !p.Request.IsEmergency() {
		_ = l.workspace.Source.KeepLedger(&begun) // The apply has warned of a copy that cannot be kept.
	}
	return err
}

// keepUnusedPlan lets a saved plan that has switched nothing be applied again, as with an --allow.
func (d *driver) keepUnusedPlan(ctx context.Context) error {
	if d.approved.Saved == nil || d.hasBegunStep {
		return nil
	}
	return d.workspace.Store.Amend(context.WithoutCancel(ctx), func(stored *state.Ledger) ([]state.Change, error) {
		delete(stored.UsedPlans, d.approved.Saved.ID)
		return nil, nil
	})
}

func (l *Lock) prune(ctx context.Context, p *propose.Proposal) error {
	if keep := l.workspace.Config.Settings.HistoryRetention; keep > 0 && !p.Request.IsEmergency() && l.workspace.Clock.Doubt() == "" {
		before := l.workspace.Now().Add(-keep)
		if l.workspace.Location.Etcd != nil {
			// There, pruning fetches an entry for each node, unless the time is the same as last.
			before = before.Truncate(24 * time.Hour)
		}
		return l.workspace.Store.Prune(ctx, before)
	}
	return nil
}

// begin is the last check of a run, and all that it writes before its first step.
func (l *Lock) begin(stored *state.Ledger, p *propose.Proposal) ([]state.Change, error) {
	now := l.workspace.Now()
	if err := l.objectionToRun(stored, p.Observation.Ledger, p.Request); err != nil {
		return nil, err
	}
	if !p.Request.IsEmergency() && !ledger.SameOverlays(l.workspace.Config, stored, p.Observation.Ledger) {
		return nil, ledger.ErrOverlaysChanged
	}
	maps.DeleteFunc(stored.UsedPlans, func(_ string, expires time.Time) bool { return now.After(expires.Add(usedPlanMemory)) })
	if saved := p.Saved; saved != nil {
		if err := saved.Check(stored, now); err != nil {
			return nil, err
		}
		if stored.UsedPlans == nil {
			stored.UsedPlans = map[string]time.Time{}
		}
		stored.UsedPlans[saved.ID] = saved.Expires
	}
	p.NotePlacement(stored)
	changes, err := l.recordNodes(stored, p)
	if err != nil {
		return nil, err
	}
	if p.Request.AcceptsConfiguration() {
		stored.LastRun = now // A person vouches for the clock.
		l.workspace.Clock.Follow(stored)
	}
	if l.workspace.Clock.Doubt() == "" {
		changes = append(changes, ledger.Expire(l.workspace, stored)...)
	}
	changes = slices.Concat(changes, setLingerClocks(l.workspace, p), abandonedStops(l.workspace, p))
	if p.Request.IsUnattended() {
		return changes, nil
	}
	// A UPS hook that tries again in a wrong directory must not vouch for it.
	stored.Applied = stored.Applied || !p.Request.IsEmergency()
	changes = append(changes, l.workspace.Entry("", state.ActionApply, p.Summary()))
	switch {
	case p.Request.Mode == propose.AllOff:
		changes = append(changes, ledger.AddPause(l.workspace, stored, "apply --all-off", time.Time{}))
	case p.Request.StopsNamedNodes():
		names, reason := l.workspace.Config.Fleet.Names(p.ToHoldOff()), phrase.WithReason("napctl stop", p.Request.Reason)
		changes = append(changes, ledger.AddHold(l.workspace, stored, names, false, reason, p.Request.HoldFor)...)
	}
	return changes, nil
}

// recordNodes brings the names, the needs and the discovered nodes in the state into line with the configuration. A partial apply, such
// as one with --target, accepts nothing, and so leaves them as the accepted configuration has them.
func (l *Lock) recordNodes(stored *state.Ledger, p *propose.Proposal) ([]state.Change, error) {
	if p.Request.AcceptsConfiguration() {
		stored.Discovered = l.workspace.Config.Listings
	}
	if p.Request.AcceptsConfiguration() || !l.workspace.IsDraft(stored) {
		return slices.Concat(renameMovedNodes(l.workspace, stored, p.Observation), declareNodes(l.workspace, p.Observation)), nil
	}
	for id, key := range p.Observation.RecordNames {
		if name := l.workspace.Config.Fleet.Nodes[id].Name; key != name {
			return nil, fmt.Errorf("%s is renamed to %s, and only an apply of the whole site accepts that. Nothing was switched", key, name)
		}
	}
	return nil, nil
}

// usedPlanMemory outlasts a plan's expiry, in case the clock is set back.
const usedPlanMemory = 7 * 24 * time.Hour

// MayRun says why a request may not be carried out, short of reading the devices.
func (l *Lock) MayRun(ctx context.Context, request propose.Request) error {
	stored, err := l.workspace.Store.Ledger(ctx)
	if err != nil {
		return err
	}
	return l.objectionToRun(stored, stored, request)
}

func (l *Lock) objectionToRun(stored, observed *state.Ledger, request propose.Request) error {
	if l.workspace.Source != nil && (request.AcceptsConfiguration() || l.workspace.IsDraft(stored)) {
		if err := l.workspace.Location.MayChange(); err != nil {
			return err
		}
	}
	switch {
	case request.IsUnattended():
		return l.workspace.CheckUnattended(stored, observed)
	case request.StopsNamedNodes() && l.workspace.IsSuperseded(stored):
		return workspace.ErrSuperseded
	case !request.IsWholeSite() && stored.Applied:
		if err := l.workspace.CheckState(stored); err != nil {
			return err
		}
	}
	return l.workspace.CheckEmergency(stored, observed, l.emergency)
}

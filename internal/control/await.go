package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

const awaitEvery = 500 * time.Millisecond

// Await returns once a lease's nodes are ready. Where it has their secrets and the lock is free, it starts them itself,
// with job. Otherwise it leaves that to whoever runs next, and tells onWait whom it waits for.
// With leaveEarly its own run ends once the nodes are ready, and leaves the other steps to the next.
func (c *Controller) Await(ctx context.Context, lease state.Lease, job Job, leaveEarly bool, onWait func(whom string)) error {
	w := c.Workspace
	hasSecrets := hasSecretsToStart(w.Config, w.Config.ResolveAll(lease.Nodes))
	for served, needsRoom, told := false, false, ""; ; {
		waitsFor := "the next `napctl reconcile`, since the devices' secrets are not at hand (`napctl validate` says which)"
		if needsRoom {
			waitsFor = "the next `napctl reconcile`, which makes room under the caps"
		} else if hasSecrets {
			err := c.serve(ctx, lease, job, leaveEarly)
			locked, isLocked := errors.AsType[*state.LockedError](err)
			switch {
			case errors.Is(err, errNeedsRoom):
				needsRoom = true
				continue
			case isLocked:
				waitsFor = locked.Holder
			case err != nil:
				return err
			default:
				served = true
			}
		}
		pending, err := ledger.PendingNodes(ctx, w, lease, served)
		if err != nil || len(pending) == 0 {
			return err
		}
		if told != waitsFor {
			told = waitsFor
			onWait(waitsFor)
		}
		if !wait.For(ctx, awaitEvery) {
			return fmt.Errorf("%s is not ready: %w", nodeset.Fold(w.Config.Fleet, pending), context.Cause(ctx))
		}
	}
}

// errNeedsRoom says that a lease waits for a stop, which a run for the leases does not make.
var errNeedsRoom = errors.New("the caps have no room for it")

// serve runs once for the leases. It returns a state.LockedError if another run has the lock, or has been given it.
func (c *Controller) serve(ctx context.Context, lease state.Lease, job Job, leaveEarly bool) error {
	running, leave := context.WithCancel(ctx)
	defer leave()
	watch := job.Watch
	job.Request.Mode, job.Request.Oversight = propose.MeetLeases, propose.Unattended
	job.Watch = func(p *propose.Proposal) (run.Watcher, func()) {
		if leaveEarly {
			go c.leaveOnceServed(running, lease, leave)
		}
		return watch(p)
	}
	switch round := c.Run(running, job); {
	case round.Result != nil && round.Result.GaveWay:
		return run.ErrGaveWay
	case isPause(round.Err) && !errors.Is(round.Err, workspace.ErrSuperseded):
		return nil // The nodes may be up all the same.
	case ctx.Err() != nil && !errors.As(round.Err, new(*state.LockedError)) && (round.Result == nil || !ledger.IsServed(ctx, c.Workspace, lease)):
		return context.Cause(ctx)
	case round.Err != nil:
		return round.Err
	case round.Result.Err == nil && slices.ContainsFunc(round.Result.Final.Unmet, func(u planner.Unmet) bool { return u.Demand == lease.Name() && u.IsCapped }):
		return errNeedsRoom
	default:
		return round.Result.Err
	}
}

// leaveOnceServed gives the run a moment to tidy up, as by stopping a helper.
func (c *Controller) leaveOnceServed(ctx context.Context, lease state.Lease, leave func()) {
	const every, grace = 250 * time.Millisecond, time.Second
	for ctx.Err() == nil && !ledger.IsServed(ctx, c.Workspace, lease) {
		time.Sleep(every)
	}
	time.Sleep(grace)
	leave()
}

// hasSecretsToStart reports whether some nodes, and all that they need, can be used from here.
func hasSecretsToStart(site *config.Site, ids []fleet.NodeID) bool {
	if site.WithoutSecrets || len(site.Secrets.Lost) == 0 {
		return !site.WithoutSecrets
	}
	needed := nodeset.WithNeeds(site.Fleet, nodeset.NeedAll(ids))
	for id := range needed {
		if observe.LacksSecret(&site.Fleet.Nodes[id]) {
			return false
		}
	}
	return !slices.ContainsFunc(site.Queues, func(q config.Queue) bool {
		return !q.PowerSave && fleet.SecretsErr(q.Env) != nil && slices.ContainsFunc(q.Nodes, func(id fleet.NodeID) bool { return needed[id] })
	})
}

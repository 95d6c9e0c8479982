package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// Job is one use of Run. Only Request and Watch are required.
type Job struct {
	Request propose.Request
	// Saved, if set, is a plan to verify and carry out in the place of a new one. Its own Request counts.
	Saved *propose.Proposal
	// Observe, if set, takes the place of reading the devices under the lock. A daemon reads them outside it.
	Observe func(context.Context) (*observe.Observation, error)
	// DryRun ends the job with its proposal, and takes no lock. It records what the job would have done.
	DryRun bool
	// Samples has the sensors read for the energy accounts, once the lock has been released.
	Samples bool

	// LockTimeout is how long to wait for another run to end. Waiting is told who holds the lock, before that wait.
	LockTimeout time.Duration
	Waiting     func(holder string)
	// Ask shows a proposal to a person, and returns an error unless they approve it.
	Ask func(*propose.Proposal) error
	// Watch is called just before the run. done is called once the lock has been released.
	Watch func(*propose.Proposal) (watcher run.Watcher, done func())
	// WindDown and Renewer are as in run.Options.
	WindDown <-chan struct{}
	Renewer  run.Renewer
	// Notify tells the notify blocks of the outcome before the lock is released.
	Notify bool

	// isPatient keeps a batch of a maintenance from having an unattended run give the lock up.
	isPatient bool
	// vet, if set, is given the proposal under the lock. An error from it ends the job.
	vet func(*propose.Proposal) error
}

// RefusedError says that a plan which was saved, or has waited at a prompt, no longer fits the site.
type RefusedError struct{ error }

// Run carries a job out. If the round that it returns has an Err, nothing was switched.
func (c *Controller) Run(ctx context.Context, job Job) (round Round) {
	if job.Saved != nil {
		job.Request = job.Saved.Request
	}
	if job.DryRun {
		round = c.dryRun(ctx, job)
	} else {
		round = c.runLocked(ctx, job)
	}
	c.record(ctx, job, &round)
	return round
}

func (c *Controller) runLocked(ctx context.Context, job Job) Round {
	if err := c.checkBeforeLock(ctx, job); err != nil {
		return Round{Err: err}
	}
	lock, round := c.lockAndPropose(ctx, job, job.Saved)
	if round.Err == nil {
		lock, round = c.approve(ctx, job, lock, round)
	}
	if lock == nil {
		return round
	}
	if round.Err == nil && job.vet != nil {
		round.Err = job.vet(round.Proposal)
	}
	done := func() {}
	// A daemon looks for something to start many times over, and most such plans are empty.
	if p := round.Proposal; round.Err == nil && (len(p.Plan.Steps) > 0 || !p.Observation.OnlyStarts) {
		options := run.Options{WindDown: job.WindDown, Renewer: job.Renewer}
		options.Watcher, done = job.Watch(p)
		round.Result, round.Err = lock.Apply(ctx, p, options)
	}
	switch {
	case ctx.Err() != nil:
	case round.Result != nil:
		round.Result.Err = cmp.Or(round.Result.Err, lock.TellSchedulers(ctx, round.Proposal))
	case isPause(round.Err) && !errors.Is(round.Err, workspace.ErrSuperseded):
		if err := lock.TellSchedulers(ctx, nil); err != nil {
			c.Workspace.Warn(err.Error())
		}
	}
	if round.Result != nil && job.Request.IsWholeSite() && !round.Observation.OnlyStarts && ctx.Err() == nil {
		round.Result.Err = cmp.Or(round.Result.Err, c.keepProblems(ctx, round))
	}
	if job.Notify && !errors.Is(round.Err, workspace.ErrSuperseded) && (round.Result != nil || ctx.Err() == nil) {
		round.NotifyErr = c.Notify(ctx, job.Request.Host, round)
	}
	// In this order, a reader of the output that has stalled cannot keep other runs out.
	lock.Release()
	done()
	return round
}

// checkBeforeLock refuses what need not wait for the lock. An emergency also asks for its approval here, because
// taking the lock over pauses the site.
func (c *Controller) checkBeforeLock(ctx context.Context, job Job) error {
	if job.Saved != nil {
		if err := propose.CheckSaved(ctx, c.Workspace, job.Saved.Saved); err != nil {
			return RefusedError{err}
		}
	}
	if !job.Request.IsEmergency() {
		return nil
	}
	if err := c.Workspace.MayTakeOver(ctx); err != nil || job.Ask == nil {
		return err
	}
	preview := c.Propose(ctx, job)
	if preview.Err != nil {
		return preview.Err
	}
	return job.Ask(preview.Proposal)
}

// lockAndPropose makes a new plan, or verifies an earlier one again. The lock is nil if it could not be taken.
func (c *Controller) lockAndPropose(ctx context.Context, job Job, earlier *propose.Proposal) (*run.Lock, Round) {
	lock, err := c.lock(ctx, job)
	if err != nil {
		return nil, Round{Err: err}
	}
	if job.Observe == nil && !job.Request.IsEmergency() {
		// A site that is paused is still read, which keeps its history and its metrics true.
		if err := lock.MayRun(ctx, job.Request); err != nil && (!isPause(err) || errors.Is(err, workspace.ErrSuperseded)) {
			return lock, Round{Err: err}
		}
	}
	if earlier == nil {
		return lock, c.Propose(ctx, job)
	}
	return lock, c.verifyAgain(ctx, job, earlier)
}

func (c *Controller) lock(ctx context.Context, job Job) (*run.Lock, error) {
	if job.Request.IsEmergency() {
		return c.runner.TakeOver(ctx, job.Request.Deadline)
	}
	lock, err := c.runner.Acquire(ctx, 0)
	locked, isLocked := errors.AsType[*state.LockedError](err)
	if !isLocked || job.LockTimeout == 0 && !job.Request.StopsNamedNodes() {
		return lock, err
	}
	if job.Waiting != nil {
		job.Waiting(locked.Holder)
	}
	if (job.Request.StopsNamedNodes() || job.Request.WhenIdle) && !job.isPatient {
		return c.runner.AcquireAhead(ctx, job.LockTimeout)
	}
	return c.runner.Acquire(ctx, job.LockTimeout)
}

// Propose is the part of Run that observes and plans. It takes no lock, and switches nothing.
func (c *Controller) Propose(ctx context.Context, job Job) (round Round) {
	round.Observation, round.Err = c.observe(ctx, job)
	if round.Err == nil && job.Request.IsUnattended() {
		round.Err = c.Workspace.CheckUnattended(round.Observation.Ledger, round.Observation.Ledger)
	}
	if job.DryRun && errors.Is(round.Err, workspace.ErrNeverApplied) {
		// A site may try napctl out before it lets napctl switch anything. It is shown the plan that it would get after an apply.
		round.Err, round.Observation = nil, new(*round.Observation)
		round.Observation.NoStopsReason = ""
	}
	if round.Err != nil {
		return round
	}
	makeProposal := propose.MakeWithDetails
	if job.Observe != nil {
		makeProposal = propose.Make
	}
	round.Proposal, round.Err = makeProposal(c.Workspace.Config, round.Observation, job.Request)
	return round
}

func (c *Controller) observe(ctx context.Context, job Job) (*observe.Observation, error) {
	switch request := job.Request; {
	case job.Observe != nil:
		return job.Observe(ctx)
	case request.IsEmergency():
		return c.Observer.ObserveWithin(ctx, request.Deadline.Sub(c.Workspace.Now())/run.PreparationShare)
	case request.WhenIdle:
		return c.Observer.Observe(ctx) // The preview has given the warnings.
	case !request.IsUnattended():
		return c.Look(ctx, true, nil)
	}
	o, err := c.Observer.Observe(ctx)
	if err == nil && job.Request.Mode != propose.MeetLeases {
		observe.AddSiteProblems(c.Workspace, o)
	}
	return o, err
}

// verifyAgain checks the steps of an earlier proposal against a new observation.
func (c *Controller) verifyAgain(ctx context.Context, job Job, earlier *propose.Proposal) (round Round) {
	changed := "the fleet or the demand"
	if job.Saved == nil {
		// The person has just seen the problems and the warnings.
		changed, job.Observe = "the fleet", c.Observer.Observe
	}
	round.Observation, round.Err = c.observe(ctx, job)
	if round.Err != nil {
		return round
	}
	p, err := earlier.Refresh(c.Workspace.Config, round.Observation)
	if err != nil {
		return Round{Err: RefusedError{fmt.Errorf("%s has changed since the plan was made: %w", changed, err)}}
	}
	round.Proposal = p
	return round
}

// approve asks the person, unless there is no step to approve and nothing to lose. No lock is held at a prompt, so
// the fleet may change before the answer comes, and the plan is then verified again.
func (c *Controller) approve(ctx context.Context, job Job, lock *run.Lock, round Round) (*run.Lock, Round) {
	lost, err := c.leftBehind(ctx, job.Request)
	if err != nil {
		return lock, Round{Err: err}
	}
	if lost != "" {
		c.Workspace.Warn(lost)
	}
	if job.Ask == nil || job.Request.IsEmergency() || len(round.Proposal.Plan.Steps) == 0 && lost == "" {
		return lock, round
	}
	lock.Release()
	if err := job.Ask(round.Proposal); err != nil {
		return nil, Round{Err: err}
	}
	return c.lockAndPropose(ctx, job, round.Proposal)
}

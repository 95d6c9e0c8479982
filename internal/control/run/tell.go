package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// TellSchedulers brings the schedulers' views into line with the state. It takes the run lock only if a running node is to go
// back into service. If another run has the lock, that is left to the end of that run.
func (r *Runner) TellSchedulers(ctx context.Context) error {
	err := r.tell(ctx, nil, false)
	if !errors.Is(err, sources.ErrNeedsLock) {
		return err
	}
	lock, err := r.Acquire(ctx, 0)
	if isLocked(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	return r.tell(ctx, anyNode, false)
}

func anyNode(fleet.NodeID) bool { return true }

// TellSchedulers is for the end of a round, whose proposal is nil if the site is paused. A scheduler that cannot be read
// is no error here, since the observation has reported it.
func (l *Lock) TellSchedulers(ctx context.Context, p *propose.Proposal) error {
	return l.tell(ctx, p, anyNode)
}

func (l *Lock) tell(ctx context.Context, p *propose.Proposal, mayResume func(fleet.NodeID) bool) error {
	if p != nil && p.Request.IsEmergency() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(p.Request.Deadline.Sub(l.workspace.Now()), takeoverPatience))
		defer cancel()
		_ = l.runner.tell(ctx, nil, false) // The scheduler has most likely gone down too.
		return nil
	}
	err := l.runner.tell(ctx, mayResume, p != nil && p.Request.IsWholeSite() && !p.Observation.OnlyStarts)
	if errors.Is(err, sources.ErrNotListed) {
		return nil
	}
	return err
}

func (r *Runner) tell(ctx context.Context, mayResume func(fleet.NodeID) bool, stopsAreDone bool) error {
	if len(r.schedulers) == 0 {
		return nil
	}
	w := r.workspace
	o, err := observe.LastReadings(ctx, w)
	if err != nil {
		return err
	}
	// Neither a copy of the state nor a draft of the configuration speaks for the site.
	if isSites := w.CheckState(o.Ledger) == nil && !w.IsDraft(o.Ledger); !isSites {
		return nil
	}
	news := sources.News{Judged: o.Judged(), Paused: w.PauseReason(o.Ledger), MayResume: mayResume}
	news.InputAt = func(at time.Time) planner.Input { return propose.InputAt(propose.NewGatherer(w.Config), o, at) }
	news.StopsAreDone = stopsAreDone || news.Paused != ""
	errs := collect.Map(r.schedulers, func(s sources.Scheduler) error { return s.Tell(ctx, w, news) })
	for _, mark := range []error{sources.ErrNeedsLock, sources.ErrNotListed} {
		if worse := slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil || errors.Is(err, mark) }); len(worse) > 0 {
			errs = worse
		}
	}
	return errors.Join(errs...)
}

package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// runRounds runs one round at a time. The round under way follows new demand by itself.
func (g *generation) runRounds(ctx context.Context, windDown <-chan struct{}) {
	owesObservation := false
	for {
		var seen *observe.Observation
		select {
		case seen = <-g.observed:
		case <-g.startSoon:
		case <-windDown:
			return
		}
		if !g.daemon.leads() {
			continue
		}
		err := g.daemon.whileLeading(ctx, windDown, func(ctx context.Context, windDown <-chan struct{}) error { return g.round(ctx, windDown, seen) })
		switch _, isLocked := errors.AsType[*state.LockedError](err); {
		case isLocked:
			// The other run may follow no demand. It also overlaps any observation, so there must be a new one.
			signal(g.startSoon)
			owesObservation = owesObservation || seen != nil
			wait.For(ctx, lookEvery)
		case seen != nil && errors.Is(err, observe.ErrStale):
			g.discard()
			signal(g.startSoon)
		case err != nil && g.daemon.member != nil && !errors.As(err, new(*workspace.PausedError)):
			// It may be no more than an election in etcd.
			wait.For(ctx, time.Second)
			signal(g.observeSoon)
		case owesObservation:
			owesObservation = false
			signal(g.observeSoon)
		}
	}
}

func (g *generation) discard() {
	g.board.postDiscarded()
	signal(g.recallSoon)
	signal(g.observeSoon)
}

// round only starts nodes unless it is given an observation.
func (g *generation) round(ctx context.Context, windDown <-chan struct{}, seen *observe.Observation) error {
	w := &watcher{generation: g, board: g.board, log: g.log, fleet: g.base.Fleet}
	w.conclude = func(round control.Round) { g.conclude(ctx, round, !round.Observation.OnlyStarts) }
	job := control.Job{
		Request: g.daemon.Request, DryRun: g.daemon.DryRun, WindDown: windDown, Watch: w.begin, Renewer: w,
		Observe: func(ctx context.Context) (*observe.Observation, error) { return g.basisOfRound(ctx, seen) },
	}
	if job.DryRun {
		job.Request.Managers = g.managers.DryRunState()
	}
	round, isFull := g.forRounds.Run(ctx, job), seen != nil
	g.logShadow(round.Shadow)
	switch {
	case errors.Is(round.Err, ledger.ErrOverlaysChanged):
		// The overlay came just after basisOfRound had looked for one, and is no more a failure than there.
		signal(g.observeSoon)
		return observe.ErrStale
	case errors.Is(round.Err, observe.ErrStale), round.Observation == nil && errors.As(round.Err, new(*state.LockedError)):
		return round.Err
	case round.Err != nil:
	case job.DryRun:
		g.logDryRun(round.Proposal)
	case round.Result == nil:
		return nil // There was nothing to start.
	default:
		// The run may have been renewed since it began.
		round.Proposal, round.Observation, isFull = w.proposal, w.proposal.Observation, !w.proposal.Observation.OnlyStarts
		if round.Result.GaveWay {
			signal(g.observeSoon) // The steps that it left are for the next full round.
		}
	}
	g.conclude(ctx, round, isFull)
	return round.Err
}

// basisOfRound brings an observation up to date. With none, it gives the last readings, for starts only.
func (g *generation) basisOfRound(ctx context.Context, seen *observe.Observation) (o *observe.Observation, err error) {
	if seen != nil {
		o, err = observe.CatchUp(ctx, g.forRounds.Workspace, seen)
	} else {
		// The readings are dated from when they began, and the next are stored only when those end.
		o, err = observe.ForStartsOnly(ctx, g.forRounds.Workspace, 2*(g.daemon.Interval+time.Duration(g.lastRead.Load()))+time.Minute)
	}
	if err == nil && !ledger.SameFleet(g.base, g.basis, o.Ledger) {
		signal(g.observeSoon)
		return nil, observe.ErrStale
	}
	return o, err
}

// logDryRun logs a plan, unless it is the one that was last logged.
func (g *generation) logDryRun(p *propose.Proposal) {
	// A plan of starts would come and go between the full ones.
	if p.Observation.OnlyStarts {
		if len(p.Plan.Steps) > 0 {
			signal(g.observeSoon)
		}
		return
	}
	isNew := g.board.postDryRun(g.base.Fleet, p.Plan.Steps)
	if isNew {
		g.logSteps("would switch", p.Plan.Steps)
	}
}

func (g *generation) logShadow(change control.ShadowChange) {
	if len(change.Started)+len(change.Stopped) > 0 {
		g.log.Info("recorded for report --shadow", "on", nodeset.Fold(g.base.Fleet, change.Started), "off", nodeset.Fold(g.base.Fleet, change.Stopped))
	}
}

func (g *generation) logSteps(message string, steps []planner.Step) {
	names := map[planner.Action][]string{}
	for _, step := range steps {
		names[step.Action] = append(names[step.Action], step.Subject(g.base.Fleet))
	}
	var attributes []slog.Attr
	for _, action := range []planner.Action{planner.Start, planner.Stop, planner.StartVM, planner.StopVM, planner.Migrate, planner.SetQuota} {
		if action.Switches() || names[action] != nil {
			attributes = append(attributes, slog.String(string(action), fleet.FoldHosts(names[action])))
		}
	}
	g.log.LogAttrs(context.Background(), slog.LevelInfo, message, attributes...)
}

func (g *generation) conclude(ctx context.Context, round control.Round, isFull bool) {
	if ctx.Err() != nil {
		return
	}
	g.daemon.fail(&g.board.health.switching, round.Failure())
	for _, p := range g.board.postRound(round, isFull) {
		message := cmp.Or(map[problem.Kind]string{problem.Unmet: "unmet demand", problem.Hazard: "hazard"}[p.Kind], "problem")
		g.log.Warn(message, "name", p.Subject, "reason", p.Detail)
	}
	// A paused round of starts has nothing to tell, and would pass for a full one.
	if isFull || round.Proposal != nil {
		g.queueNotification(round)
	}
}

func (g *generation) queueNotification(round control.Round) {
	if !g.daemon.DryRun && len(g.base.Notifiers) > 0 && g.daemon.leads() {
		offer(g.toNotify, round)
	}
}

func (g *generation) notify(ctx context.Context) {
	for {
		select {
		case round := <-g.toNotify:
			if err := g.forRounds.Notify(ctx, g.daemon.Request.Host, round); err != nil && ctx.Err() == nil {
				g.log.Error("cannot notify", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

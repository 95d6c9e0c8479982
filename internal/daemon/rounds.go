package daemon

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// runRounds runs one round at a time. The round under way follows new demand by itself.
func (g *generation) runRounds(ctx context.Context, drain <-chan struct{}) {
	owesObservation := false
	for {
		var seen *control.Observation
		select {
		case seen = <-g.observed:
		case <-g.startSoon:
		case <-drain:
			return
		}
		if !g.leads() {
			continue
		}
		err := g.whileLeading(ctx, drain, func(ctx context.Context, drain <-chan struct{}) error { return g.round(ctx, drain, seen) })
		switch _, isLocked := errors.AsType[*state.LockedError](err); {
		case isLocked:
			// The other run may follow no demand. It also overlaps any observation, so there must be a new one.
			poke(g.startSoon)
			owesObservation = owesObservation || seen != nil
			wait.For(ctx, lookEvery)
		case seen != nil && errors.Is(err, control.ErrStale):
			g.discard()
			poke(g.startSoon)
		case err != nil && g.crew != nil && !errors.As(err, new(*control.PausedError)):
			// It may be no more than an election in etcd.
			wait.For(ctx, time.Second)
			poke(g.observeSoon)
		case owesObservation:
			owesObservation = false
			poke(g.observeSoon)
		}
	}
}

func (g *generation) discard() {
	g.postDiscarded()
	poke(g.recallSoon)
	poke(g.observeSoon)
}

// round only starts nodes unless it is given an observation.
func (g *generation) round(ctx context.Context, drain <-chan struct{}, seen *control.Observation) error {
	var run *control.Run
	if !g.DryRun {
		var err error
		if run, err = g.own.Lock(ctx, 0); err != nil {
			if !errors.As(err, new(*state.LockedError)) {
				g.conclude(ctx, control.Round{Err: err}, false)
			}
			return err
		}
		defer run.Unlock()
	}
	round, isFull := g.prepare(ctx, seen), seen != nil
	switch p := round.Proposal; {
	case errors.Is(round.Err, control.ErrStale):
		return round.Err
	case round.Err != nil:
	case g.DryRun:
		g.rehearse(p)
	case seen == nil && len(p.Steps) == 0:
		return nil
	default:
		round = g.apply(ctx, drain, run, round)
		// The overlay came just after prepare had looked for one, and is no more a failure than there.
		if errors.Is(round.Err, control.ErrOverlaysChanged) {
			poke(g.observeSoon)
			return control.ErrStale
		}
		isFull = !round.Proposal.StartsOnly()
		if round.Result != nil && round.Result.GaveWay {
			poke(g.observeSoon) // The steps that it left are for the next full round.
		}
	}
	g.conclude(ctx, round, isFull)
	return round.Err
}

func (g *generation) prepare(ctx context.Context, seen *control.Observation) (round control.Round) {
	request := g.Request
	if g.DryRun {
		request.Managers = g.managers.Rehearsed()
	}
	if seen != nil {
		round = g.own.PrepareFrom(ctx, seen, request)
	} else {
		// The readings are dated from when they began, and the next are stored only when those end.
		round = g.own.PrepareStarts(ctx, request, 2*(g.Interval+time.Duration(g.lastRead.Load()))+time.Minute)
	}
	if round.Observation != nil && !control.SameFleet(g.base, g.basis, round.Observation.Ledger) {
		poke(g.observeSoon)
		return control.Round{Err: control.ErrStale}
	}
	return round
}

// apply returns the last of the run's rounds.
func (g *generation) apply(ctx context.Context, drain <-chan struct{}, run *control.Run, round control.Round) control.Round {
	defer g.useDevices()()
	w := &watcher{generation: g, round: round}
	w.end = func() { g.conclude(ctx, w.round, !w.round.Proposal.StartsOnly()) }
	result, err := run.Apply(ctx, drain, round.Proposal, w)
	if w.hasSteps {
		g.endPlan()
		poke(g.recallSoon)
	}
	w.round.Result, w.round.Err = result, err
	return w.round
}

// rehearse logs a plan, unless it is the one that was last logged.
func (g *generation) rehearse(p *control.Proposal) {
	// A plan of starts would come and go between the full ones.
	if p.StartsOnly() {
		if len(p.Steps) > 0 {
			poke(g.observeSoon)
		}
		return
	}
	if g.postRehearsal(g.own.Fleet, p.Steps) {
		g.logSteps("would switch", p.Steps)
	}
}

func (g *generation) logSteps(message string, steps []planner.Step) {
	names := map[planner.Action][]string{}
	for _, step := range steps {
		names[step.Action] = append(names[step.Action], step.Subject(g.own.Fleet))
	}
	var attributes []slog.Attr
	for _, action := range []planner.Action{planner.Start, planner.Stop, planner.StartVM, planner.StopVM, planner.Migrate, planner.SetQuota} {
		if action.Switches() || names[action] != nil {
			attributes = append(attributes, slog.String(string(action), fleet.FoldHosts(names[action])))
		}
	}
	g.Log.LogAttrs(context.Background(), slog.LevelInfo, message, attributes...)
}

func (g *generation) conclude(ctx context.Context, round control.Round, isFull bool) {
	if ctx.Err() != nil {
		return
	}
	g.fail(&g.health.switching, round.Failure())
	for _, problem := range g.postRound(round, isFull) {
		g.Log.Warn(problem.kind, "name", problem.name, "reason", problem.reason)
	}
	// A paused round of starts has nothing to tell, and would pass for a full one.
	if isFull || round.Proposal != nil {
		g.toTell(round)
	}
}

func (g *generation) toTell(round control.Round) {
	if !g.DryRun && len(g.own.Notifiers) > 0 && g.leads() {
		offer(g.untold, round)
	}
}

func (g *generation) tell(ctx context.Context) {
	for {
		select {
		case round := <-g.untold:
			if err := g.own.Notify(ctx, g.Request.Host, round); err != nil && ctx.Err() == nil {
				g.Log.Error("cannot notify", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

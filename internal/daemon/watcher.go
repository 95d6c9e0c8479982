package daemon

import (
	"context"
	"errors"
	"log/slog"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/planner"
)

// watcher logs a run, posts its progress, and renews it with each new observation.
type watcher struct {
	generation *generation
	board      *Board
	log        *slog.Logger
	fleet      *fleet.Fleet
	conclude   func(control.Round)
	// proposal is that of the round under way.
	proposal *propose.Proposal
	hasSteps bool
}

func (w *watcher) begin(p *propose.Proposal) (run.Watcher, func()) {
	w.proposal = p
	releaseDevices := w.generation.useDevices()
	return w, func() {
		releaseDevices()
		if w.hasSteps {
			w.board.endPlan()
			signal(w.generation.recallSoon)
		}
	}
}

func (w *watcher) Observations() <-chan *observe.Observation { return w.generation.observed }

func (w *watcher) Propose(ctx context.Context, seen *observe.Observation, e *executor.Executor) (*propose.Proposal, error) {
	round := w.generation.forRounds.Propose(ctx, control.Job{Request: w.proposal.Request, Observe: func(ctx context.Context) (*observe.Observation, error) {
		o, err := w.generation.basisOfRound(ctx, seen)
		if err == nil {
			o.TakeStepsUnderWay(e)
		}
		return o, err
	}})
	return round.Proposal, round.Err
}

func (w *watcher) Renewed(ended run.Result, next *propose.Proposal) {
	w.conclude(control.Round{Observation: w.proposal.Observation, Proposal: w.proposal, Result: &ended})
	w.proposal = next
	w.board.renewPlan()
}

func (w *watcher) Discarded(err error) {
	if !errors.Is(err, observe.ErrStale) && !errors.As(err, new(*workspace.PausedError)) {
		w.generation.daemon.fail(&w.board.health.switching, err)
	}
	w.generation.discard()
}

func (w *watcher) Planned(plan *planner.Plan) {
	if len(plan.Steps) == 0 && !w.hasSteps {
		return
	}
	w.board.postPlan(w.fleet, plan.Steps, w.proposal.Observation.OnlyStarts, !w.hasSteps)
	w.hasSteps = true
	if len(plan.Steps) > 0 {
		w.generation.logSteps("plan", plan.Steps)
	}
}

func (w *watcher) Reported(report executor.Report) {
	name := report.Step.Subject(w.fleet)
	w.board.postReport(name, report)
	if report.Outcome == executor.Cutting || report.Outcome == executor.Begun && report.Cut {
		w.log.Warn("cutting power", "node", name, "forced", report.Forced, "note", report.Notes)
	} else if report.Outcome.Ends() && report.Notes != "" && !report.Forced {
		w.log.Warn("fallback", "node", name, "note", report.Notes)
	}
	if !report.Outcome.Ends() {
		return
	}
	signal(w.generation.recallSoon)
	if report.Step.Action == planner.StopVM && report.Outcome == executor.Done {
		// A removed VM keeps its name until a full round has found it off.
		signal(w.generation.observeSoon)
	}
	if report.Cause != nil {
		w.log.Warn("step "+report.Outcome.String(), "node", name, "action", report.Step.Action, "cause", report.Cause)
	} else {
		w.log.Info("step "+report.Outcome.String(), "node", name, "action", report.Step.Action, "reason", propose.DescribeStep(w.fleet, report.Step))
	}
}

func (w *watcher) WindingDown(underWay int, reason string) {
	if underWay > 0 || reason != "" {
		w.log.Info("no more steps begin", "under_way", underWay, "reason", reason)
	}
}

package daemon

import (
	"errors"

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/planner"
)

// watcher logs a run, and posts its progress.
type watcher struct {
	*generation
	round control.Round
	// end concludes the round.
	end      func()
	hasSteps bool
}

func (w *watcher) Observations() <-chan *control.Observation { return w.observed }

func (w *watcher) Renewed(ended control.Result, next control.Round) {
	w.round.Result = &ended
	w.end()
	w.round = next
	w.renewPlan()
}

func (w *watcher) Discarded(err error) {
	if !errors.Is(err, control.ErrStale) && !errors.As(err, new(*control.PausedError)) {
		w.fail(&w.health.switching, err)
	}
	w.discard()
}

func (w *watcher) Planned(plan *planner.Plan) {
	if len(plan.Steps) == 0 && !w.hasSteps {
		return
	}
	w.postPlan(w.own.Fleet, plan.Steps, w.round.Proposal.StartsOnly(), !w.hasSteps)
	w.hasSteps = true
	if len(plan.Steps) > 0 {
		w.logSteps("plan", plan.Steps)
	}
}

func (w *watcher) Reported(report executor.Report) {
	name := report.Step.Subject(w.own.Fleet)
	w.postReport(name, report)
	if report.Outcome == executor.Cutting || report.Outcome == executor.Begun && report.Cut {
		w.Log.Warn("cutting power", "node", name, "forced", report.Forced, "note", report.Notes)
	} else if report.Outcome.Ends() && report.Notes != "" && !report.Forced {
		w.Log.Warn("fallback", "node", name, "note", report.Notes)
	}
	if !report.Outcome.Ends() {
		return
	}
	poke(w.recallSoon)
	if report.Step.Action == planner.StopVM && report.Outcome == executor.Done {
		// A removed VM keeps its name until a full round has found it off.
		poke(w.observeSoon)
	}
	if report.Cause != nil {
		w.Log.Warn("step "+report.Outcome.String(), "node", name, "action", report.Step.Action, "cause", report.Cause)
	} else {
		w.Log.Info("step "+report.Outcome.String(), "node", name, "action", report.Step.Action, "reason", control.DescribeStep(w.own.Fleet, report.Step))
	}
}

func (w *watcher) Draining(underWay int, reason string) {
	if underWay > 0 || reason != "" {
		w.Log.Info("no more steps begin", "under_way", underWay, "reason", reason)
	}
}

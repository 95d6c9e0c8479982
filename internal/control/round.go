package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/notify"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

// Round is how far one job got. Each part is nil if it ended before that.
type Round struct {
	Observation *observe.Observation
	Proposal    *propose.Proposal
	Result      *run.Result
	// Err is what ended it early.
	Err error
	// NotifyErr says that a notify block could not be told.
	NotifyErr error
	// Energy is set if the job was recorded in the energy accounts, and Shadow for a dry run.
	Energy *metrics.Energy
	Shadow ShadowChange
}

// Failure is what went wrong with the round as a whole. A pause is no failure.
func (round Round) Failure() error {
	err := round.Err
	if round.Result != nil {
		err = round.Result.Err
	}
	if isPause(err) {
		return nil
	}
	return err
}

// Metrics counts the fleet as the round left it, or returns nil if it was never read.
func (round Round) Metrics(f *fleet.Fleet) *metrics.Fleet {
	if round.Observation == nil {
		return nil
	}
	m, nodes := &metrics.Fleet{Troubles: len(round.Observation.Problems), PendingChange: round.Observation.HasPendingChange()}, slices.Clone(round.Observation.Nodes)
	statuses := round.Observation.Statuses
	if result := round.Result; result != nil {
		statuses = result.Statuses
		m.UnmetDemands, m.Hazards = len(result.Final.Unmet), len(round.Proposal.Hazards)
		for _, report := range result.Ended {
			node := &nodes[report.Step.Node]
			if report.Step.Action.IsOfVM() {
				node = &observe.Node{}
			}
			node.Power = cmp.Or(report.Seen, node.Power)
			switch report.Outcome {
			case executor.Done:
				m.StepsDone, node.Degraded = m.StepsDone+1, false
			case executor.Failed:
				m.StepsFailed, node.Degraded = m.StepsFailed+1, node.Power == fleet.On
			}
		}
	}
	count := func(n *int, holds bool) {
		if holds {
			*n++
		}
	}
	for i, node := range nodes {
		count(&m.On, node.Power == fleet.On)
		count(&m.Off, node.Power == fleet.Off)
		count(&m.Unknown, node.Power == fleet.Unknown)
		count(&m.Degraded, node.Degraded)
		count(&m.Held, node.Hold != nil)
		count(&m.Leased, len(node.Leases) > 0)
		m.Draw, m.AllOnDraw = m.Draw+f.Nodes[i].Draw(statuses[i].DrawsAs()), m.AllOnDraw+f.Nodes[i].Watts
	}
	return m
}

func isPause(err error) bool { return errors.As(err, new(*workspace.PausedError)) }

// Problems returns those of the run itself: exceeded caps, unmet demand, withheld hazards, and its failure.
func (round Round) Problems() (problems []problem.Problem) {
	if p := round.Proposal; p != nil && round.Err == nil {
		plan, exceeded := p.Plan, propose.ExceededCaps(p.Caps)
		if round.Result != nil {
			plan, exceeded = round.Result.Final, round.Result.Exceeded
		}
		problems = collect.Map(exceeded, caps.Use.Problem)
		for _, unmet := range plan.Unmet {
			problems = append(problems, problem.New(problem.Unmet, unmet.Demand, unmet.Reason))
		}
		for _, name := range propose.HazardNames() {
			if i := slices.IndexFunc(p.Hazards, func(h propose.Hazard) bool { return h.Name == name && h.Withheld }); i >= 0 {
				problems = append(problems, problem.New(problem.Hazard, string(name), p.Hazards[i].Detail))
			}
		}
	}
	if err := round.Failure(); err != nil {
		problems = append(problems, problem.New(problem.Run, problem.TheRun, err.Error()))
	}
	return problems
}

// Problems returns all that a site has after a round: the observation's, the round's own, and those in the state.
func (c *Controller) Problems(ctx context.Context, round Round) (problems []problem.Problem, err error) {
	if round.Observation != nil {
		problems = round.Observation.Problems
	}
	snapshot, err := c.Workspace.Store.Snapshot(ctx)
	if err != nil {
		return slices.Concat(problems, round.Problems()), err
	}
	site := c.Workspace.Config
	return slices.Concat(problems, round.Problems(), observe.NewObservation(site, snapshot, c.Workspace.Now()).RecordedProblems(site)), nil
}

// runProblemsKey is the key of the note that holds, as JSON, the problems of the last run of the whole site.
const runProblemsKey = "problems of the last run"

// keepProblems stores the problems of a run, so that a later command can show them. The caller holds the run lock.
func (c *Controller) keepProblems(ctx context.Context, round Round) error {
	text := ""
	if problems := round.Problems(); len(problems) > 0 {
		encoded, _ := json.Marshal(problems) // Strings always encode.
		text = string(encoded)
	}
	if stored, err := c.Workspace.Store.Note(ctx, runProblemsKey); err != nil || stored == text {
		return err
	}
	return c.Workspace.Store.SetNote(ctx, runProblemsKey, text)
}

// LastRunProblems returns the problems that the last run of the whole site had, such as its unmet demand.
func (c *Controller) LastRunProblems(ctx context.Context) (problems []problem.Problem, err error) {
	text, err := c.Workspace.Store.Note(ctx, runProblemsKey)
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &problems)
	}
	for i := range problems {
		problems[i].Detail = "at the last run, " + problems[i].Detail
	}
	return problems, err
}

// Notify tells each notify block what has changed since it was last told. Two calls at once would tell the same
// news twice, so cron holds the run lock meanwhile, and a daemon has one goroutine for it.
func (c *Controller) Notify(ctx context.Context, host string, round Round) error {
	w := c.Workspace
	if len(w.Config.Notifiers) == 0 {
		return nil
	}
	news := notify.News{Host: host, Time: w.Now().Truncate(time.Second), WasWhole: !isPause(round.Err)}
	if round.Proposal != nil && round.Observation.OnlyStarts {
		// Such a round can add a failure. Like a paused one, it has seen too little to end any problem.
		round, news.WasWhole = Round{Err: round.Failure()}, false
	}
	news.Observed, news.Ran = round.Observation != nil, round.Result != nil
	stored, err := w.Store.Ledger(ctx)
	if err == nil {
		news.Problems, err = c.Problems(ctx, round)
	}
	if err == nil {
		news.Dir, err = filepath.Abs(w.Dir)
	}
	if err != nil {
		return err
	}
	var errs []error
	told := map[string][]string{}
	for _, notifier := range w.Config.Notifiers {
		knows, err := notify.Tell(ctx, notifier, stored.Told[notifier.Name], news)
		errs = append(errs, err)
		if len(knows) > 0 {
			told[notifier.Name] = knows
		}
	}
	if !maps.EqualFunc(told, stored.Told, slices.Equal) {
		errs = append(errs, w.Store.Amend(ctx, func(stored *state.Ledger) ([]state.Change, error) {
			stored.Told = told
			return nil, nil
		}))
	}
	return errors.Join(errs...)
}

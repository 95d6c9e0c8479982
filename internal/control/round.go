package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/control/executor"
)

// Round is how far one unattended run got. Each part is nil if it ended before that.
type Round struct {
	Observation *Observation
	Proposal    *Proposal
	Result      *Result
	// Err is what ended it early.
	Err error
}

// Failure is what went wrong with the round as a whole. A pause is no failure.
func (round Round) Failure() error {
	err := round.Err
	if round.Result != nil {
		err = round.Result.Err
	}
	if _, isPaused := errors.AsType[*PausedError](err); isPaused {
		return nil
	}
	return err
}

// Prepare takes an unattended run as far as its plan. While the site is paused it
// still reads the devices, which keeps the history and the metrics true.
func (r *Run) Prepare(ctx context.Context, request Request) (round Round) {
	objection := r.MayRun(ctx, request)
	if _, isPaused := errors.AsType[*PausedError](objection); objection != nil && !isPaused || errors.Is(objection, ErrSuperseded) {
		return Round{Err: objection}
	}
	round.Observation, round.Err = r.Observe(ctx)
	if round.Err == nil && !request.LeasesOnly {
		r.AddTroubles(round.Observation)
	}
	round.Err = cmp.Or(round.Err, objection)
	if round.Err == nil {
		round.Proposal, round.Err = Propose(r.Site.Site, round.Observation, request)
	}
	return round
}

// Metrics counts the fleet as the round left it, or returns nil if it was never read.
func (round Round) Metrics(f *fleet.Fleet) *metrics.Fleet {
	if round.Observation == nil {
		return nil
	}
	m, nodes := &metrics.Fleet{Troubles: len(round.Observation.Troubles), PendingChange: round.Observation.HasPendingChange()}, slices.Clone(round.Observation.Nodes)
	if result := round.Result; result != nil {
		m.UnmetDemands, m.Hazards = len(result.Final.Unmet), len(round.Proposal.Hazards)
		for _, report := range result.Ended {
			node := &nodes[report.Step.Node]
			if report.Step.Action.IsOfVM() {
				node = &Node{}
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
		m.Draw, m.AllOnDraw = m.Draw+f.Nodes[i].Draw(node.Power), m.AllOnDraw+f.Nodes[i].Watts
	}
	return m
}

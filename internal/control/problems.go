package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/notify"
	"github.com/napctl/napctl/internal/state"
)

// wholeRun is the subject of a failure that is no node's. No node's name has a space.
const wholeRun = "of the run"

// Notify tells each notify block what has changed since it was last told. Two calls at once would tell
// the same: cron holds the run lock, and a daemon has one goroutine for it.
func (s *Site) Notify(ctx context.Context, host string, round Round) error {
	if len(s.Notifiers) == 0 {
		return nil
	}
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		return err
	}
	_, isPartial := errors.AsType[*PausedError](round.Err)
	if round.Proposal != nil && round.Proposal.startsOnly {
		// Such a round can add a failure. Like a paused one, it has seen too little to settle any problem.
		round, isPartial = Round{Err: round.Failure()}, true
	}
	news := notify.News{
		Host: host, Dir: dir, Time: s.Now().Truncate(time.Second),
		Problems: slices.Concat(round.problems(), s.failedNodes(snapshot), s.endingLeases(snapshot.Ledger)),
		IsSettled: func(p notify.Problem) bool {
			if p.Kind == notify.Unmet || p.Kind == notify.Hazard {
				return round.Result != nil
			}
			if p.Subject != wholeRun && strings.HasPrefix(p.Subject, "of ") {
				return round.Observation != nil
			}
			return p.Subject != wholeRun || !isPartial
		},
	}
	var errs []error
	told := map[string][]string{}
	for _, notifier := range s.Notifiers {
		knows, err := notify.Tell(ctx, notifier, snapshot.Ledger.Told[notifier.Name], news)
		errs = append(errs, err)
		if len(knows) > 0 {
			told[notifier.Name] = knows
		}
	}
	if !maps.EqualFunc(told, snapshot.Ledger.Told, slices.Equal) {
		errs = append(errs, s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
			ledger.Told = told
			return nil, nil
		}))
	}
	return errors.Join(errs...)
}

func (round Round) problems() (problems []notify.Problem) {
	if round.Observation != nil {
		for _, trouble := range round.Observation.Troubles {
			problems = append(problems, notify.Problem{Kind: notify.Failure, Subject: "of " + trouble.Source, Detail: trouble.Detail})
		}
	}
	if round.Result != nil {
		for _, unmet := range round.Result.Final.Unmet {
			problems = append(problems, notify.Problem{Kind: notify.Unmet, Subject: unmet.Demand, Detail: unmet.Reason})
		}
		for _, name := range HazardNames() {
			if i := slices.IndexFunc(round.Proposal.Hazards, func(h Hazard) bool { return h.Name == name && h.Withheld }); i >= 0 {
				problems = append(problems, notify.Problem{Kind: notify.Hazard, Subject: string(name), Detail: round.Proposal.Hazards[i].Detail})
			}
		}
	}
	if err := round.Failure(); err != nil {
		problems = append(problems, notify.Problem{Kind: notify.Failure, Subject: wholeRun, Detail: err.Error()})
	}
	return problems
}

// failedNodes goes by the records, so that a failure lasts until the node works and not just until the run ends.
func (s *Site) failedNodes(snapshot state.Snapshot) (problems []notify.Problem) {
	for i, key := range recordKeys(s.Site, snapshot.Nodes) {
		problem := notify.Problem{Kind: notify.Failure, Subject: s.Fleet.Nodes[i].Name}
		if guests := snapshot.Nodes[key].Guests; guests != nil {
			for _, g := range filter(guests.List, func(g state.Guest) bool { return g.Failed.Count > 0 }) {
				problems = append(problems, notify.Problem{Kind: notify.Failure, Subject: g.Name + " on " + problem.Subject, Detail: "its step failed: " + g.Failed.Cause})
			}
		}
		switch record := snapshot.Nodes[key]; {
		case record.RefusedLogin.Count > 0:
			problem.Detail = record.RefusedLogin.Cause
		case record.FailedStop.Count > 0:
			problem.Detail = "its stop failed: " + record.FailedStop.Cause
		case record.FailedStart.Count > 0:
			problem.Detail = "its start failed: " + record.FailedStart.Cause
		default:
			continue
		}
		problems = append(problems, problem)
	}
	return problems
}

// endingLeases has the date in the subject, so that a lease which is extended is warned of again.
func (s *Site) endingLeases(ledger *state.Ledger) (problems []notify.Problem) {
	for _, lease := range ledger.Leases {
		if left := lease.Until.Sub(s.Now()); lease.Keeper == "" && left > 0 && left <= s.Settings.LeaseWarning {
			problems = append(problems, notify.Problem{
				Kind: notify.LeaseEnding, Subject: fmt.Sprintf("%d at %s", lease.ID, lease.Until.UTC().Format(time.RFC3339)), Owner: lease.Owner,
				Detail: fmt.Sprintf("%s is %s; the same `napctl request` extends it", fleet.FoldHosts(lease.Nodes), DescribeLease(&lease)),
			})
		}
	}
	return problems
}

package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

const (
	// takeoverPatience is ample for a run that is alive to notice and leave.
	takeoverPatience = 5 * time.Second
	// The wait for the lock, and the reading of the devices, each get one part in preparationShare of the time.
	preparationShare = 10
	// emergencyGrace is how long after its deadline an emergency that died still keeps other runs out.
	emergencyGrace = time.Minute
)

// EmergencyPatience is how long an emergency that must be over within some time waits for the state.
func EmergencyPatience(within time.Duration) time.Duration {
	return min(takeoverPatience, max(within/preparationShare/2, 100*time.Millisecond))
}

// MayTakeOver refuses a state that is a copy. On one that has never seen an apply, an emergency stops only what is adopted.
func (s *Site) MayTakeOver(ctx context.Context) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil || !ledger.Applied {
		return err
	}
	return s.wrongState(ledger)
}

// TakeOver makes any other run leave, pauses the site, and returns the run of an
// emergency. If the other is frozen it goes on without the lock: every run looks
// in the ledger before it sends a command.
func (s *Site) TakeOver(ctx context.Context, deadline time.Time) (*Run, error) {
	emergency := &state.Emergency{Run: rand.Text(), By: s.User, Until: deadline.Add(emergencyGrace)}
	if err := s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.Emergency = emergency
		if s.sender != nil {
			ledger.Epoch++
		}
		return []state.Change{s.pause(ledger, "apply --all-off --emergency", time.Time{})}, nil
	}); err != nil {
		return nil, err
	}
	unlock := func() {}
	locked, err := s.lock(ctx, min(takeoverPatience, deadline.Sub(s.Now())/preparationShare))
	if err == nil {
		unlock = locked.Unlock
	}
	run := &Run{Site: s, emergency: emergency.Run, epoch: s.newEpoch(true), Unlock: func() {
		// Should this fail, the entry runs out by itself.
		_ = s.store.Amend(context.WithoutCancel(ctx), func(ledger *state.Ledger) ([]state.Change, error) {
			if ledger.Emergency != nil && ledger.Emergency.Run == emergency.Run {
				ledger.Emergency.Until = time.Time{} // A clock that is set back must not bring it back.
			}
			return nil, nil
		})
		unlock()
	}}
	if err != nil && !isLocked(err) {
		run.Unlock()
		return nil, err
	}
	return run, nil
}

// ObserveBy is Observe for an emergency, which cannot wait for dead devices.
func (s *Site) ObserveBy(ctx context.Context, deadline time.Time) (*Observation, error) {
	probing, cancel := context.WithTimeout(ctx, deadline.Sub(s.Now())/preparationShare)
	defer cancel()
	return s.observe(ctx, probing, nil)
}

// takeover returns an error if an emergency other than own is going on, or
// has come since an earlier ledger. A run that was frozen may wake only after its end.
func (s *Site) takeover(ledger, earlier *state.Ledger, own string) error {
	switch e := ledger.Emergency; {
	case e == nil || e.Run == own:
		return nil
	case s.clock.wall().Before(e.Until):
		return fmt.Errorf("an emergency shutdown by %s has taken over, until %s at the latest", e.By, FormatTime(e.Until))
	case earlier.Emergency == nil || earlier.Emergency.Run != e.Run:
		return fmt.Errorf("an emergency shutdown by %s took over meanwhile", e.By)
	default:
		return nil
	}
}

// emergencyStatus takes all that may be running as running, and as free to be stopped.
func emergencyStatus(status planner.Status, node Node, applied bool) planner.Status {
	if node.isTwin {
		return planner.Status{Note: status.Note} // Its device may be that of a node which must stay on.
	}
	if node.Power == fleet.Off && (node.Assumed || !status.MayBeRunning) {
		return planner.Status{Power: fleet.Off, Adopted: true, Held: status.Held, Note: status.Note}
	}
	return planner.Status{Power: fleet.On, Adopted: applied || status.Adopted}
}

// selfLast makes the stop of napctl's own host wait for every step that can go
// first, since the run may not outlive it.
func selfLast(f *fleet.Fleet, host string, steps []planner.Step) []planner.Step {
	own := slices.IndexFunc(steps, func(step planner.Step) bool {
		return step.Action == planner.Stop && step.Reason.Cause != planner.UnderWay && isHost(f.Nodes[step.Node].Name, host)
	})
	if own < 0 {
		return steps
	}
	follows := map[int]bool{steps[own].ID: true}
	for _, step := range steps[own+1:] {
		follows[step.ID] = slices.ContainsFunc(step.After, func(id int) bool { return follows[id] })
	}
	ordered := filter(steps, func(step planner.Step) bool { return !follows[step.ID] })
	own = len(ordered)
	ordered = append(ordered, filter(steps, func(step planner.Step) bool { return follows[step.ID] })...)
	ordered[own].After = nil
	for _, step := range ordered[:own] {
		ordered[own].After = append(ordered[own].After, step.ID)
	}
	ids := make([]int, len(steps)+1)
	for i := range ordered {
		step := &ordered[i]
		ids[step.ID], step.ID, step.After = i+1, i+1, slices.Clone(step.After)
		for j, id := range step.After {
			step.After[j] = ids[id]
		}
	}
	return ordered
}

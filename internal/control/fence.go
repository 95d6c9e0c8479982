package control

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// FenceEnd is when a claim runs out.
func FenceEnd(site *config.Site, c *state.Claim) time.Time { return fence.End(site, c) }

func describeClaim(c *state.Claim) string {
	what := c.Action
	if c.VM != "" {
		what += " " + c.VM
	}
	return fmt.Sprintf("%s claimed the step %q on %s, and may yet send it", c.By, what, FormatTime(c.Since))
}

// applyFence leaves the planner the step that was claimed, and nothing that would be unsafe if it came late.
func applyFence(status *planner.Status, c *state.Claim) {
	reason := describeClaim(c)
	switch action := planner.Action(c.Action); {
	case status.Power == fleet.Unknown:
	case action.IsOfVM():
		status.Closed, status.Spared = reason, reason
	case action == planner.Stop && status.Power == fleet.Off:
		status.KeptOff = reason
	case action == planner.Start && status.Power == fleet.On && status.Phase != planner.Stopping:
		status.Spared = reason
	case action == planner.Stop && status.Phase == planner.Stopping:
	case action == planner.Start && status.Power == fleet.Off && !status.Held && !status.BackedOff:
		status.Phase = planner.Starting
	default:
		status.Power, status.Phase, status.Note = fleet.Unknown, planner.Steady, reason
	}
}

// markFences may be repeated.
func (o *Observation) markFences() {
	for id, fences := range o.claims.fences {
		for _, c := range fences {
			applyFence(&o.Statuses[id], c)
		}
		o.Nodes[id].Note = cmp.Or(o.Nodes[id].Note, describeClaim(fences[0]))
	}
}

// Unfence drops the fences of a member or of another process, on a person's word that it will send nothing. It returns their nodes.
func (s *Site) Unfence(ctx context.Context, by string) ([]string, error) {
	nodes, err := s.dropClaims(ctx, func(c state.Claim) bool { return c.By == by }, "cleared by hand")
	if err == nil && len(nodes) == 0 {
		err = fmt.Errorf("%.80q has no claim; `napctl status --members` lists the fences", by)
	}
	return nodes, err
}

func (s *Site) dropClaims(ctx context.Context, isOver func(state.Claim) bool, why string) (nodes []string, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		nodes = nil
		for _, c := range filter(ledger.Claims, isOver) {
			nodes, changes = append(nodes, c.Nodes...), append(changes, s.noteEach(c.Nodes, "unfence", withReason(c.By+"'s "+c.Action, why))...)
		}
		ledger.Claims = slices.DeleteFunc(ledger.Claims, isOver)
		return changes, nil
	})
	slices.SortFunc(nodes, fleet.CompareNames)
	return slices.Compact(nodes), err
}

// SettleClaims drops the claims that are known to be over: this site's own that it could not give up,
// those of processes on this machine that have died, and those that have run out.
func (s *Site) SettleClaims(ctx context.Context) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil || s.sender == nil {
		return err
	}
	if slices.ContainsFunc(ledger.Claims, s.sender.IsOver) {
		if _, err := s.dropClaims(ctx, s.sender.IsOver, "its sender has ended, or fence_after has passed"); err != nil {
			return err
		}
	}
	return s.sender.GiveUpAgain(ctx, ledger)
}

// claimant is the name under which this process claims its commands.
func (s *Site) claimant() string {
	if s.Crew != nil {
		return s.Crew.Name()
	}
	host, _ := os.Hostname() // Only to tell a person where to look.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

func (s *Site) newEpoch(isEmergency bool) *fence.Epoch {
	epoch := &fence.Epoch{IsEmergency: isEmergency}
	if s.sender != nil {
		epoch.Store = s.store
	}
	return epoch
}

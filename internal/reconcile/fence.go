package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// Devices take no fencing token. So each run has an epoch, a command is claimed in it just before it is sent, and a
// claim from an earlier epoch is a fence: its command may still come, from a process that was paused in between.

// epoch is a run's. It is zero where nothing is claimed.
type epoch struct {
	mu     sync.Mutex
	number int
	// broken is set once a command that was given up on could not be taken back. Nothing more is sent.
	broken error
}

func (e *epoch) get() (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.number, e.broken
}

// endEpoch refuses from now on every command of an epoch that has not been claimed yet. Zero is for a new run.
func (r *Run) endEpoch(ctx context.Context, number int) error {
	r.epoch.mu.Lock()
	defer r.epoch.mu.Unlock()
	if r.sender == nil || r.epoch.number != number || r.epoch.broken != nil {
		return r.epoch.broken
	}
	var next int
	r.epoch.broken = r.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if number != 0 && ledger.Epoch != number {
			return nil, errOldEpoch
		}
		ledger.Epoch++
		next = ledger.Epoch
		return nil, nil
	})
	if r.epoch.broken == nil {
		r.epoch.number = next
	}
	return r.epoch.broken
}

// FenceEnd is when a claim runs out. A step of a VM is one command, which lasts for as long as the step.
func FenceEnd(site *config.Site, c *state.Claim) time.Time {
	end := c.Since.Add(site.Cluster.FenceAfter)
	if c.VM != "" && site.Placement != nil {
		return end.Add(site.Placement.Timeout)
	}
	return end
}

func isInForce(site *config.Site, c *state.Claim, at time.Time) bool {
	return at.Before(FenceEnd(site, c))
}

func lateByNode(site *config.Site, claims []state.Claim, at time.Time) map[string][]*state.Claim {
	late := map[string][]*state.Claim{}
	for i := range claims {
		for _, node := range claims[i].Nodes {
			if isInForce(site, &claims[i], at) {
				late[node] = append(late[node], &claims[i])
			}
		}
	}
	return late
}

// Fences returns the claims whose commands may still come.
func Fences(site *config.Site, ledger *state.Ledger, at time.Time) []state.Claim {
	return filter(ledger.Claims, func(c state.Claim) bool { return c.Epoch < ledger.Epoch && isInForce(site, &c, at) })
}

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

package control

import (
	"context"
	"reflect"
	"slices"

	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// Triggers tells a daemon when there is cause for a round. One goroutine may use it.
type Triggers struct {
	workspace *workspace.Workspace
	schedules *schedule.Source
	caps      *caps.Source
	// The rest is how things were at the last look.
	ledger         *state.Ledger
	windows        []bool
	limits         []planner.Cap
	paused         bool
	leased, fences int
	endedHolds     int
}

// Trigger is what has changed between two looks.
type Trigger struct {
	Ledger *state.Ledger
	// Starts and Stops say that there may be something to start, or to stop.
	Starts, Stops bool
}

// NewTriggers begins to watch the site. The first look finds no change.
func NewTriggers(w *workspace.Workspace) *Triggers {
	return &Triggers{workspace: w, schedules: schedule.New(w.Config), caps: caps.New(w.Config)}
}

// Check says what has changed since its last call. It is cheap enough to call many times a second, so no schedule, lease or hold needs a timer.
func (c *Triggers) Check(ctx context.Context) (Trigger, error) {
	ledger, err := c.workspace.ReadLedger(ctx)
	if err != nil {
		return Trigger{}, err
	}
	before, now, trigger := *c, c.workspace.Now(), Trigger{Ledger: ledger}
	c.ledger, c.paused, c.leased = ledger, c.workspace.PauseReason(ledger) != "", 0
	c.windows = make([]bool, len(c.workspace.Config.Demands))
	for i := range c.windows {
		c.windows[i] = c.schedules.OpensWithin(i, ledger, c.workspace.Clock.Wall(), 0)
	}
	c.limits = c.caps.Limits(ledger, c.workspace.Clock.Wall())
	stillLeased := 0
	for _, lease := range ledger.Leases {
		if now.Before(lease.Until) {
			c.leased += len(lease.Nodes)
			if before.ledger != nil && lease.ID <= before.ledger.LastLease {
				stillLeased += len(lease.Nodes)
			}
		}
	}
	c.endedHolds = len(collect.Filter(ledger.Holds, func(hold state.Hold) bool { return hold.HasEnded(now) }))
	if before.ledger == nil {
		return trigger, nil
	}
	tighter, looser := caps.Compare(before.limits, c.limits)
	either := tighter != nil || looser != nil || ledger.Turn != before.ledger.Turn || !ledger.GiveWay.Equal(before.ledger.GiveWay) || c.paused != before.paused ||
		c.endedHolds != before.endedHolds || !slices.Equal(c.windows, before.windows) ||
		ledger != before.ledger && !reflect.DeepEqual(ledger.Holds, before.ledger.Holds)
	trigger.Starts, trigger.Stops = either || ledger.LastLease != before.ledger.LastLease, either || stillLeased < before.leased
	// What a fence held back may now be done.
	fences := len(fence.InForce(c.workspace.Config, ledger, now))
	trigger.Stops, c.fences = trigger.Stops || fences < before.fences, fences
	// No VM is started or stopped but on new readings.
	trigger.Stops = trigger.Stops || ledger != before.ledger && !reflect.DeepEqual(ledger.VMs, before.ledger.VMs)
	return trigger, nil
}

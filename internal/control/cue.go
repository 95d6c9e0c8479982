package control

import (
	"context"
	"reflect"
	"slices"

	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/state"
)

// Cues tells a daemon when there is cause for a round. One goroutine may use it.
type Cues struct {
	site  *Site
	leads *leads
	// The rest is how things were at the last look.
	ledger         *state.Ledger
	windows        []bool
	paused         bool
	leased, fences int
}

// Cue is what has changed between two looks.
type Cue struct {
	Ledger *state.Ledger
	// Starts and Stops say that there may be something to start, or to stop.
	Starts, Stops bool
}

// Cues begins to watch the site. The first look finds no change.
func (s *Site) Cues() *Cues { return &Cues{site: s, leads: newLeads(s.Site)} }

// Look is cheap enough to be called many times a second, so that no boundary needs a timer.
func (c *Cues) Look(ctx context.Context) (Cue, error) {
	ledger, err := c.site.ReadLedger(ctx)
	if err != nil {
		return Cue{}, err
	}
	before, now, cue := *c, c.site.Now(), Cue{Ledger: ledger}
	c.ledger, c.paused, c.leased = ledger, c.site.paused(ledger) != "", 0
	c.windows = make([]bool, len(c.site.Demands))
	for i := range c.windows {
		c.windows[i] = c.leads.opensWithin(i, c.site.clock.wall(), 0)
	}
	stillLeased := 0
	for _, lease := range ledger.Leases {
		if now.Before(lease.Until) {
			c.leased += len(lease.Nodes)
			if before.ledger != nil && lease.ID <= before.ledger.LastLease {
				stillLeased += len(lease.Nodes)
			}
		}
	}
	if before.ledger == nil {
		return cue, nil
	}
	either := ledger.Turn != before.ledger.Turn || !ledger.GiveWay.Equal(before.ledger.GiveWay) || c.paused != before.paused ||
		!slices.Equal(c.windows, before.windows) || ledger != before.ledger && !reflect.DeepEqual(ledger.Holds, before.ledger.Holds)
	cue.Starts, cue.Stops = either || ledger.LastLease != before.ledger.LastLease, either || stillLeased < before.leased
	// What a fence held back may now be done.
	fences := len(fence.InForce(c.site.Site, ledger, now))
	cue.Stops, c.fences = cue.Stops || fences < before.fences, fences
	// No VM is started or stopped but on new readings.
	cue.Stops = cue.Stops || ledger != before.ledger && !reflect.DeepEqual(ledger.VMs, before.ledger.VMs)
	return cue, nil
}

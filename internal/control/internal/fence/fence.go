// Package fence keeps a command that comes late from doing harm, where several machines share a state.
//
// Devices take no fencing token. So each run has an epoch, a command is claimed in it just before it is sent, and a
// claim from an earlier epoch is a fence: its command may still come, from a process that was paused in between.
package fence

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

// InForce returns the claims that are fences: those of earlier epochs whose commands may still come.
func InForce(site *config.Site, ledger *state.Ledger, at time.Time) []state.Claim {
	return collect.Filter(ledger.Claims, func(c state.Claim) bool { return c.Epoch < ledger.Epoch && at.Before(End(site, &c)) })
}

func lateByNode(site *config.Site, claims []state.Claim, at time.Time) map[string][]*state.Claim {
	late := map[string][]*state.Claim{}
	for i := range claims {
		for _, node := range claims[i].Nodes {
			if at.Before(End(site, &claims[i])) {
				late[node] = append(late[node], &claims[i])
			}
		}
	}
	return late
}

// End is when a claim runs out. A step of a VM is one command, which lasts for as long as the step.
func End(site *config.Site, c *state.Claim) time.Time {
	end := c.Since.Add(site.Cluster.FenceAfter)
	if c.VM != "" && site.Placement != nil {
		return end.Add(site.Placement.Timeout)
	}
	return end
}

// ErrOldEpoch refuses a command of a run that has lost the lock, or has taken the command back.
var ErrOldEpoch = errors.New("the run that asked for it has been overtaken")

// Epoch is the number under which one run claims its commands. It is safe for concurrent use.
type Epoch struct {
	// Store is nil where nothing is claimed. The number is then always zero.
	Store *state.Store
	// IsEmergency makes the number zero too, which no claim and no epoch holds back.
	IsEmergency bool

	mu     sync.Mutex
	number int
	// broken is set once a command that was given up on could not be taken back. Nothing more is sent.
	broken error
}

// Number returns the epoch to claim a command in, or why none may be sent any more.
func (e *Epoch) Number() (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.IsEmergency {
		return 0, e.broken
	}
	return e.number, e.broken
}

// End begins the next epoch. From then on, a command of the old one that has not been claimed yet is refused. A new run passes zero.
func (e *Epoch) End(ctx context.Context, number int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Store == nil || e.number != number || e.broken != nil {
		return e.broken
	}
	var next int
	e.broken = e.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if number != 0 && ledger.Epoch != number {
			return nil, ErrOldEpoch
		}
		ledger.Epoch++
		next = ledger.Epoch
		return nil, nil
	})
	if e.broken == nil {
		e.number = next
	}
	return e.broken
}

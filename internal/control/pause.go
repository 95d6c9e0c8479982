package control

import (
	"context"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// PausedError says that unattended switching is suspended, which is no fault.
type PausedError struct{ Reason string }

func (e *PausedError) Error() string { return e.Reason }

// Paused says why nothing is switched unattended at an instant, if that is so.
func Paused(site *config.Site, ledger *state.Ledger, at time.Time) string {
	if pause := ledger.Pause; pause != nil && (pause.Until.IsZero() || at.Before(pause.Until)) {
		return "unattended switching is " + DescribePause(pause)
	}
	for _, freeze := range site.Freezes {
		if freeze.During.IsOpen(at) {
			name := "a freeze block"
			if freeze.Name != "" {
				name = fmt.Sprintf("freeze %q", freeze.Name)
			}
			return withReason("unattended switching is frozen by "+name, freeze.Reason)
		}
	}
	return ""
}

func (s *Site) paused(ledger *state.Ledger) string { return Paused(s.Site, ledger, s.clock.wall()) }

// Pause stops all unattended switching for a term, or with none until Unpause.
func (s *Site) Pause(ctx context.Context, term time.Duration, reason string) (pause *state.Pause, err error) {
	var until time.Time
	if term > 0 {
		until = s.clock.wall().Add(term)
	}
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		// A short pause would otherwise cut short that of an --all-off, and cron would start everything.
		if earlier := ledger.Pause; earlier != nil && term > 0 && (earlier.Until.IsZero() || earlier.Until.After(until)) {
			return nil, fmt.Errorf("unattended switching is already %s. To shorten that, unpause first", DescribePause(earlier))
		}
		change := s.pause(ledger, reason, until)
		pause = ledger.Pause
		return []state.Change{change}, nil
	})
	return pause, err
}

func (s *Site) pause(ledger *state.Ledger, reason string, until time.Time) state.Change {
	ledger.Pause = &state.Pause{By: s.User, Reason: reason, Since: s.Now(), Until: until}
	if until.IsZero() {
		return s.note("", "pause", reason)
	}
	return s.note("", "pause", withReason("until "+until.Format(time.RFC3339), reason))
}

// Unpause ends the pause, and reports whether there was one. It also returns the freeze that still holds, if any does.
func (s *Site) Unpause(ctx context.Context) (wasPaused bool, frozen string, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := s.expire(ledger)
		wasPaused = ledger.Pause != nil
		if wasPaused {
			ledger.Pause, changes = nil, append(changes, s.note("", "unpause", ""))
		}
		frozen = s.paused(ledger)
		return changes, nil
	})
	return wasPaused, frozen, err
}

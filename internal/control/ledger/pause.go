package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Pause stops all unattended switching for a term, or with none until Unpause.
func Pause(ctx context.Context, w *workspace.Workspace, term time.Duration, reason string) (pause *state.Pause, err error) {
	var until time.Time
	if term > 0 {
		until = w.Clock.Wall().Add(term)
	}
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		// A short pause would otherwise cut short that of an --all-off, and cron would start everything.
		if earlier := ledger.Pause; earlier != nil && term > 0 && (earlier.Until.IsZero() || earlier.Until.After(until)) {
			return nil, fmt.Errorf("unattended switching is already %s. To shorten that, unpause first", earlier.Describe())
		}
		change := AddPause(w, ledger, reason, until)
		pause = ledger.Pause
		return []state.Change{change}, nil
	})
	return pause, err
}

func AddPause(w *workspace.Workspace, ledger *state.Ledger, reason string, until time.Time) state.Change {
	ledger.Pause = &state.Pause{By: w.User, Reason: reason, Since: w.Now(), Until: until}
	if until.IsZero() {
		return w.Entry("", state.ActionPause, reason)
	}
	return w.Entry("", state.ActionPause, phrase.WithReason("until "+until.Format(time.RFC3339), reason))
}

// Unpause ends the pause, and reports whether there was one. It also returns the freeze that still holds, if any does.
func Unpause(ctx context.Context, w *workspace.Workspace) (wasPaused bool, frozen string, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := Expire(w, ledger)
		wasPaused = ledger.Pause != nil
		if wasPaused {
			ledger.Pause, changes = nil, append(changes, w.Entry("", state.ActionUnpause, ""))
		}
		frozen = w.PauseReason(ledger)
		return changes, nil
	})
	return wasPaused, frozen, err
}

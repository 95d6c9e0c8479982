package workspace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// ErrNeverApplied guards against a wrong directory, whose state has none of the holds.
var ErrNeverApplied = errors.New("no apply has ever run on this state, so this may be the wrong directory. " +
	"If it is the right one, run `napctl apply` once")

// MayManage says why no daemon may run on the state, if none may.
func (w *Workspace) MayManage(ctx context.Context) error {
	ledger, err := w.Store.Ledger(ctx)
	if err != nil {
		return err
	}
	return w.CheckState(ledger)
}

// CheckState refuses a state that may lack holds and leases which the site has: a new one, a copy, or one that has moved. Only an apply
// of the whole site vouches for such a state.
func (w *Workspace) CheckState(ledger *state.Ledger) error {
	switch {
	case !ledger.Applied:
		return ErrNeverApplied
	case ledger.MovedTo != "":
		return accepted.MovedError(w.Location, ledger)
	case ledger.Home != state.Home{} && !ledger.Home.IsSameStore(w.Home):
		original := "one that was applied in " + ledger.Home.Place
		if ledger.Home.Place == w.Home.Place {
			original = "the one that was applied there, as after a restore from a backup"
		}
		return fmt.Errorf("the state in %s is a copy of %s. It switches nothing until `napctl apply` is run here, "+
			"which is right only if the site is to use it from now on", w.Location, original)
	case w.Source != nil && w.Source.IsAccepted && w.Source.HasMoved():
		return fmt.Errorf("an apply has turned from the state in %s to another, so this switches nothing. Start napctl again", w.Location)
	default:
		return nil
	}
}

// ErrSuperseded says that a site must be loaded again before it switches anything. For an unattended run it is no fault.
var ErrSuperseded error = &PausedError{"another configuration has been accepted since this one was loaded"}

// IsSuperseded reports whether an apply has accepted another configuration since this one was loaded.
func (w *Workspace) IsSuperseded(ledger *state.Ledger) bool {
	return w.Source != nil && ledger.Configuration != w.Source.Ledger.Configuration
}

// IsDraft is true of files that differ from the accepted configuration. Whatever they say of the nodes is not stored until they are accepted.
func (w *Workspace) IsDraft(ledger *state.Ledger) bool {
	return w.Source != nil && !w.Source.IsAccepted && ledger.Configuration != "" && ledger.Accepted != w.Digest()
}

// ReasonNotToStop says why unattended runs may only start nodes, if that is so.
func (w *Workspace) ReasonNotToStop(ledger *state.Ledger) string {
	switch {
	case w.Source != nil && ledger.Configuration == "":
		return "no apply has accepted the configuration yet"
	case w.Clock.Doubt() != "":
		return "the clock is in doubt"
	default:
		return ""
	}
}

// CheckUnattended says why nothing may be switched with nobody watching, by the ledger now and the one that was observed.
func (w *Workspace) CheckUnattended(ledger, observed *state.Ledger) error {
	if err := w.CheckState(ledger); err != nil {
		return err
	}
	if w.IsSuperseded(ledger) {
		return ErrSuperseded
	}
	if err := w.CheckEmergency(ledger, observed, ""); err != nil {
		return &PausedError{err.Error()}
	}
	if reason := w.PauseReason(ledger); reason != "" {
		return &PausedError{reason}
	}
	if w.Member != nil && ledger.Config != w.Digest() {
		return &PausedError{"this member's configuration is not the one in force"}
	}
	return nil
}

// CheckEmergency returns an error if an emergency other than own is going on, or has come since an earlier ledger. The second case is for
// a run that was frozen until after the emergency ended.
func (w *Workspace) CheckEmergency(ledger, earlier *state.Ledger, own string) error {
	switch e := ledger.Emergency; {
	case e == nil || e.Run == own:
		return nil
	case w.Clock.Wall().Before(e.Until):
		return fmt.Errorf("an emergency shutdown by %s has taken over, until %s at the latest", e.By, timetext.Short(e.Until))
	case earlier.Emergency == nil || earlier.Emergency.Run != e.Run:
		return fmt.Errorf("an emergency shutdown by %s took over meanwhile", e.By)
	default:
		return nil
	}
}

// MayTakeOver refuses a state that is a copy. On one that has never seen an apply, an emergency stops only what is adopted.
func (w *Workspace) MayTakeOver(ctx context.Context) error {
	ledger, err := w.Store.Ledger(ctx)
	if err != nil || !ledger.Applied {
		return err
	}
	return w.CheckState(ledger)
}

// PausedError says that unattended switching is suspended, which is no fault.
type PausedError struct{ Reason string }

func (e *PausedError) Error() string { return e.Reason }

// PauseReason says why nothing is switched unattended at an instant, if that is so.
func PauseReason(site *config.Site, ledger *state.Ledger, at time.Time) string {
	if pause := ledger.Pause; pause != nil && (pause.Until.IsZero() || at.Before(pause.Until)) {
		return "unattended switching is " + pause.Describe()
	}
	for _, freeze := range site.Freezes {
		if freeze.During.IsOpen(at) {
			name := "a freeze block"
			if freeze.Name != "" {
				name = fmt.Sprintf("freeze %q", freeze.Name)
			}
			return phrase.WithReason("unattended switching is frozen by "+name, freeze.Reason)
		}
	}
	return ""
}

// PauseReason says why nothing is switched unattended now, if that is so.
func (w *Workspace) PauseReason(ledger *state.Ledger) string {
	return PauseReason(w.Config, ledger, w.Clock.Wall())
}

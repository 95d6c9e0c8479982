package control

import (
	"context"
	"errors"
	"fmt"

	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/state"
)

// errNeverApplied guards against a wrong directory, whose state has none of the holds.
var errNeverApplied = errors.New("no apply has ever run on this state, so this may be the wrong directory. " +
	"If it is the right one, run `napctl apply` once")

// MayManage says why no daemon may run on the state, if none may.
func (s *Site) MayManage(ctx context.Context) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return err
	}
	return s.wrongState(ledger)
}

// MayRun says why a request may not be carried out, short of reading the devices.
func (r *Run) MayRun(ctx context.Context, request Request) error {
	ledger, err := r.store.Ledger(ctx)
	if err != nil {
		return err
	}
	return r.objectionToRun(ledger, ledger, request)
}

func (r *Run) objectionToRun(ledger, observed *state.Ledger, request Request) error {
	if r.Source != nil && (request.isAccepting() || r.isDraft(ledger)) {
		if err := r.State.MayChange(); err != nil {
			return err
		}
	}
	switch {
	case request.Unattended:
		return r.objectionToUnattended(ledger, observed)
	case request.isByHand() && r.isSuperseded(ledger):
		return ErrSuperseded
	case !request.isWhole() && ledger.Applied:
		if err := r.wrongState(ledger); err != nil {
			return err
		}
	}
	return r.takeover(ledger, observed, r.emergency)
}

// wrongState says why a state may lack holds and leases that the site has. Only a whole apply vouches for such a state.
func (s *Site) wrongState(ledger *state.Ledger) error {
	switch {
	case !ledger.Applied:
		return errNeverApplied
	case ledger.MovedTo != "":
		return accepted.MovedError(s.State, ledger)
	case ledger.Home != state.Home{} && !ledger.Home.IsSameStore(s.home):
		original := "one that was applied in " + ledger.Home.Place
		if ledger.Home.Place == s.home.Place {
			original = "the one that was applied there, as after a restore from a backup"
		}
		return fmt.Errorf("the state in %s is a copy of %s. It switches nothing until `napctl apply` is run here, "+
			"which is right only if the site is to use it from now on", s.State, original)
	case s.Source != nil && s.Source.IsAccepted && s.Source.HasMoved():
		return fmt.Errorf("an apply has turned from the state in %s to another, so this switches nothing. Start napctl again", s.State)
	default:
		return nil
	}
}

// ErrSuperseded says that a site must be loaded again before it switches anything. For an unattended run it is no fault.
var ErrSuperseded error = &PausedError{"another configuration has been accepted since this one was loaded"}

func (s *Site) isSuperseded(ledger *state.Ledger) bool {
	return s.Source != nil && ledger.Configuration != s.Source.Ledger.Configuration
}

// isDraft is true of files that differ from the accepted configuration. Whatever they say of the nodes is not stored until they are accepted.
func (s *Site) isDraft(ledger *state.Ledger) bool {
	return s.Source != nil && !s.Source.IsAccepted && ledger.Configuration != "" && ledger.Accepted != s.digest()
}

// objectionToStops says why unattended runs may only start nodes, if that is so.
func (s *Site) objectionToStops(ledger *state.Ledger) string {
	switch {
	case s.Source != nil && ledger.Configuration == "":
		return "no apply has accepted the configuration yet"
	case s.clock.doubt() != "":
		return "the clock is in doubt"
	default:
		return ""
	}
}

// objectionToUnattended says why nothing may be switched with nobody watching, by the ledger now and the one that was observed.
func (s *Site) objectionToUnattended(ledger, observed *state.Ledger) error {
	if err := s.wrongState(ledger); err != nil {
		return err
	}
	if s.isSuperseded(ledger) {
		return ErrSuperseded
	}
	if err := s.takeover(ledger, observed, ""); err != nil {
		return &PausedError{err.Error()}
	}
	if reason := s.paused(ledger); reason != "" {
		return &PausedError{reason}
	}
	if s.Crew != nil && ledger.Config != s.digest() {
		return &PausedError{"this member's configuration is not the one in force"}
	}
	return nil
}

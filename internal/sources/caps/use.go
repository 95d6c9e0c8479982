package caps

import (
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Use is a cap as a person is shown it. Its JSON form is part of a saved plan.
type Use struct {
	Name   string `json:"name"`
	Reason string `json:"reason,omitzero"`
	// Watts is the limit that plans obey, after Lowered has been taken off.
	Watts   fleet.Milliwatts `json:"milliwatts"`
	Lowered fleet.Milliwatts `json:"lowered_milliwatts,omitzero"`
	From    time.Time        `json:"from,omitzero"`
	Until   time.Time        `json:"until,omitzero"`
	// Binds is set for a window that plans do not obey yet, and IsOpen once the window has opened.
	Binds  time.Time `json:"binds,omitzero"`
	IsOpen bool      `json:"open,omitzero"`
	// Used is what its nodes count as now, and Planned what they do after a plan.
	Used    fleet.Milliwatts `json:"used_milliwatts"`
	Planned fleet.Milliwatts `json:"planned_milliwatts"`
	// HeldUpBy says which nodes keep the cap exceeded after the plan, and why, if any do.
	HeldUpBy string `json:"held_up_by,omitzero"`
}

// shownAhead is how long before it binds the window of a cap block is shown.
const shownAhead = 7 * 24 * time.Hour

// Shown returns each cap's window that binds at an instant, or else its next one. That includes all that people have set.
func (s *Source) Shown(ledger *state.Ledger, at time.Time) (shown []Window) {
	for _, w := range s.Windows(ledger, at, shownAhead) {
		if len(shown) == 0 || shown[len(shown)-1].Name != w.Name {
			shown = append(shown, w)
		}
	}
	for _, c := range ledger.Caps {
		if w := s.WindowOf(c); w.Binds.After(at.Add(shownAhead)) {
			shown = append(shown, w)
		}
	}
	return shown
}

// UseOf returns how much of a window's cap some statuses take.
func (s *Source) UseOf(w Window, at time.Time, statuses []planner.Status) Use {
	used := w.Use(s.Ratings(), statuses).Used
	use := Use{
		Name: w.Name, Reason: w.Reason, Watts: w.Limit().Watts, Lowered: w.Lowered, From: w.From, Until: w.Until, IsOpen: w.IsOpen(at), Used: used, Planned: used,
	}
	if w.Binds.After(at) {
		use.Binds = w.Binds
	}
	return use
}

// Subject names the cap in a message, as in cap "rack3".
func Subject(name string) string { return fmt.Sprintf("cap %q", name) }

// Excess is by how much the cap stays exceeded after the plan, or 0.
func (u Use) Excess() fleet.Milliwatts { return max(u.Planned-u.Watts, 0) }

// Problem is for a cap that has an Excess.
func (u Use) Problem() problem.Problem {
	return problem.New(problem.Cap, Subject(u.Name), fmt.Sprintf("its nodes count as %s, which is %s over its %s. It is held up by %s", u.Planned.Describe(), u.Excess().Describe(), u.Watts.Describe(), u.HeldUpBy))
}

package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/phrase"
)

// The JSON forms of these types are part of the stored format.

// Cap is a cap that a person has set, with `napctl cap` or through the API.
type Cap struct {
	ID    int              `json:"id"`
	Watts fleet.Milliwatts `json:"milliwatts"`
	// Nodes is a host list, or empty for the whole site.
	Nodes  string    `json:"nodes,omitzero"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitzero"`
	From   time.Time `json:"from"`
	// Until is zero for a cap that only uncap ends.
	Until time.Time `json:"until,omitzero"`
}

// Name is what plans call the cap.
func (c Cap) Name() string { return fmt.Sprint("manual ", c.ID) }

// Describe says what the cap is, as in `cap "manual 2": 60 kW on the whole site from Jan 5 2027 16:00 UTC`.
func (c Cap) Describe() string {
	// The year and the zone show a slip in the times that a person has typed.
	const layout = "Jan 2 2006 15:04 MST"
	text := fmt.Sprintf("cap %q: %s on %s from %s", c.Name(), c.Watts.Describe(), cmp.Or(c.Nodes, "the whole site"), c.From.Local().Format(layout))
	return text + phrase.If(!c.Until.IsZero(), " until "+c.Until.Local().Format(layout))
}

// HasEnded reports whether the cap's window has closed.
func (c Cap) HasEnded(at time.Time) bool { return !c.Until.IsZero() && !at.Before(c.Until) }

// StandingCap is the limit that a manager has set, or the lowest that a cap block's signals have given it lately.
type StandingCap struct {
	Watts fleet.Milliwatts `json:"milliwatts"`
	// Since is when the cap came into force, at whichever limit.
	Since time.Time `json:"since"`
	// RisenSince is the first of the readings, up to the last, that have all given a higher limit or none.
	RisenSince time.Time `json:"risen_since,omitzero"`
}

// Overdraw is a measurement above a cap.
type Overdraw struct {
	Measured fleet.Milliwatts `json:"measured_milliwatts"`
	At       time.Time        `json:"at"`
	// Doubt says why the measurement is not acted on, if it is not believed.
	Doubt string `json:"doubt,omitzero"`
	// The cap is lowered by Lowers, which last changed at LoweredAt, until Until.
	Lowers    fleet.Milliwatts `json:"lowers_milliwatts,omitzero"`
	LoweredAt time.Time        `json:"lowered_at,omitzero"`
	Until     time.Time        `json:"until"`
}

// Stretch is when a flexible demand applies within one of its windows.
type Stretch struct {
	// Window is when that window opens.
	Window time.Time `json:"window"`
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	// Mean is the mean rate for a kWh, or nil for a stretch that was taken for want of data.
	Mean *float64 `json:"mean,omitempty"`
	// Begun says that a run has seen the demand apply, after which the stretch stays put.
	Begun bool `json:"begun,omitzero"`
}

package state

import (
	"time"

	"github.com/napctl/napctl/internal/util/rolling"
)

// Signal is the last reading of a signal block. Its JSON form is part of the stored format.
type Signal struct {
	// Value is from the last read that worked, at At. At is zero if none has.
	Value float64   `json:"value,omitzero"`
	At    time.Time `json:"at,omitzero"`
	// Fault says why the last read failed, if it did.
	Fault string `json:"fault,omitzero"`
}

// Condition is what is remembered of a demand or a cap that follows signals. Its JSON form is part of the stored format.
type Condition struct {
	// Its `when` has held at each reading from Since until Until. Both are zero if it did not hold at the last reading.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Averages is keyed by a hash of each call of average.
	Averages map[string]rolling.Mean `json:"averages,omitempty"`
	// Cap is set while a cap is in force.
	Cap *StandingCap `json:"cap,omitempty"`
}

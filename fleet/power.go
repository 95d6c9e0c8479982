package fleet

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Power is what is known of a node's power. The zero value is Unknown, so that
// a reading that was never taken cannot pass for "off".
type Power uint8

// The power states.
const (
	Unknown Power = iota
	Off
	On
)

// String returns "on", "off" or "unknown".
func (p Power) String() string {
	switch p {
	case On:
		return "on"
	case Off:
		return "off"
	default:
		return "unknown"
	}
}

// ParsePower reads what String wrote, in any letter case. It matches whole
// values only: "connection lost" holds the letters of "on".
func ParsePower(text string) (Power, error) {
	for _, p := range []Power{On, Off, Unknown} {
		if strings.EqualFold(strings.TrimSpace(text), p.String()) {
			return p, nil
		}
	}
	return Unknown, fmt.Errorf(`%q is not a power state: use "on", "off" or "unknown"`, text)
}

// MarshalText writes the state as String does.
func (p Power) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads the state as ParsePower does.
func (p *Power) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePower(string(text))
	return err
}

// Milliwatts is a draw. It is an integer so that sums compare exactly.
type Milliwatts int64

// FromWatts rounds to the nearest milliwatt.
func FromWatts(watts float64) Milliwatts { return Milliwatts(math.Round(1000 * watts)) }

// Watts returns the draw in watts, for display.
func (m Milliwatts) Watts() float64 { return float64(m) / 1000 }

// Describe writes the draw for a person, as in "17.5 kW".
func (m Milliwatts) Describe() string {
	value, unit := m.Watts(), "W"
	if value >= 1e6 {
		value, unit = value/1e6, "MW"
	} else if value >= 1e3 {
		value, unit = value/1e3, "kW"
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 2, 64), "0"), ".") + " " + unit
}

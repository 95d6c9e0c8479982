package httpdevice

import (
	"github.com/napctl/napctl/fleet"
)

const maxWatts = 1e7

// Draw converts the watts that a device reports. It returns nil for a figure that no device draws, such as -1 or NaN.
func Draw(watts float64) *fleet.Milliwatts {
	if watts >= 0 && watts < maxWatts {
		return new(fleet.FromWatts(watts))
	}
	return nil
}

package signal

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// The range of a supply temperature that can be right, in °C.
const coldestSupply, warmestSupply = -20, 60

// Thermal returns the site's thermal model, with a measured supply as it was last read. With no usable reading the model
// is that of a room which declares no supply.
func Thermal(site *config.Site, ledger *state.Ledger) *fleet.Thermal {
	supply, isKnown := measuredSupply(site, ledger)
	if !isKnown || !isPlausibleSupply(supply) {
		return site.Thermal
	}
	measured := *site.Thermal
	measured.Supply = &supply
	return &measured
}

func measuredSupply(site *config.Site, ledger *state.Ledger) (celsius float64, isKnown bool) {
	if site.Supply == nil || site.Thermal.Supply != nil {
		return 0, false
	}
	celsius, err := values{site, ledger, time.Time{}}.eval(site.Supply, state.Condition{})
	return celsius, err == nil
}

func isPlausibleSupply(celsius float64) bool {
	return coldestSupply <= celsius && celsius <= warmestSupply
}

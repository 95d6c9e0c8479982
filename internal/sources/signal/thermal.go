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
	if site.Supply == nil || site.Thermal.Supply != nil {
		return site.Thermal
	}
	supply, err := values{site, ledger, time.Time{}}.eval(site.Supply, state.Condition{})
	if err != nil || supply < coldestSupply || supply > warmestSupply {
		return site.Thermal
	}
	measured := *site.Thermal
	measured.Supply = &supply
	return &measured
}

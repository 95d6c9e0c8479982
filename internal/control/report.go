package control

import (
	"context"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
)

// Rates reads the prices and the CO2 figures of the configuration in dir.
func Rates(site *config.Site, dir string) (energy.Rates, error) {
	inDir := func(path string) string {
		if path == "" {
			return ""
		}
		return startingAt(dir, path)
	}
	settings := site.Settings
	return energy.Tariff{
		Price:    energy.Source{Flat: settings.PricePerKWh.Amount(), SeriesPath: inDir(settings.PriceSeries)},
		CO2:      energy.Source{Flat: settings.CO2PerKWh, SeriesPath: inDir(settings.CO2Series)},
		Currency: settings.Currency, Zone: time.Local,
	}.Load()
}

// PriceWarnings says if the site's series of prices is implausible. One that cannot be read is the error of whatever needs it.
func PriceWarnings(site *config.Site, dir string) config.Diagnostics {
	if rates, _ := Rates(site, dir); rates.Warning != "" {
		return config.Diagnostics{{Warning: true, Summary: "Implausible price_series", Detail: rates.Warning}}
	}
	return nil
}

// Report adds up the energy of the nodes that are in the configuration now. It ends no later than now.
func (s *Site) Report(ctx context.Context, asked energy.Interval, every energy.Unit, byTag bool) (*energy.Report, error) {
	rates, err := Rates(s.Site, s.Dir)
	if err != nil {
		return nil, err
	}
	if now := s.Now(); asked.To.IsZero() || asked.To.After(now) {
		asked.To = now
	}
	nodes := make([]energy.Node, len(s.Fleet.Nodes))
	for i := range nodes {
		nodes[i].Node = &s.Fleet.Nodes[i]
	}
	for entry, err := range s.store.Entries(ctx, state.JournalQuery{Since: asked.From, Until: asked.To, WithPower: true, WithoutText: true}) {
		if err != nil {
			return nil, err
		}
		if id, found := resolve(s.Site, entry.Node); found {
			nodes[id].Add(energy.Change{Time: entry.Time, Power: entry.Power})
		}
	}
	return energy.NewReport(energy.Input{
		Nodes: nodes, Asked: asked, Rates: rates, Every: every, ByTag: byTag, Zone: time.Local, Cooling: coolingOf(s.Site),
	})
}

package history

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// PriceWarnings says if the site's series of prices is implausible, or if a flexible demand's series cannot be read. Otherwise
// a series that cannot be read is reported by whatever needs it.
func PriceWarnings(site *config.Site, dir string) config.Diagnostics {
	if rates, err := site.Settings.Rates(dir); err != nil && len(site.Flexible) > 0 {
		return config.Diagnostics{{Warning: true, Summary: "Unreadable series", Detail: "Flexible demands have no data to choose by: " + err.Error()}}
	} else if rates.Warning != "" {
		return config.Diagnostics{{Warning: true, Summary: "Implausible price_series", Detail: rates.Warning}}
	}
	return nil
}

// Sample is the fleet at an instant, by the journal and the configured watts.
type Sample struct {
	Time time.Time
	Draw fleet.Milliwatts
	On   int
}

// Samples takes n samples, two or more, over a span that ends now. It leaves out those from before the first reading.
func Samples(ctx context.Context, w *workspace.Workspace, span time.Duration, n int) ([]Sample, error) {
	var (
		now     = w.Now()
		samples []Sample
		sample  Sample
		left    = n
		hasRead bool
		powers  = make([]fleet.Power, len(w.Config.Fleet.Nodes))
	)
	for i := range w.Config.Fleet.Nodes {
		sample.Draw += w.Config.Fleet.Nodes[i].Draw(fleet.Unknown)
	}
	sampleBefore := func(end time.Time) {
		for ; left > 0; left-- {
			sample.Time = now.Add(-span / time.Duration(n-1) * time.Duration(left-1))
			if !sample.Time.Before(end) {
				return
			}
			if hasRead {
				samples = append(samples, sample)
			}
		}
	}
	end := now.Add(time.Nanosecond)
	for entry, err := range w.Store.Entries(ctx, state.JournalQuery{Since: now.Add(-span), Until: end, WithPower: true, WithoutText: true}) {
		if err != nil {
			return nil, err
		}
		sampleBefore(entry.Time)
		hasRead = true
		if id, found := w.Config.Resolve(entry.Node); found {
			sample.change(&w.Config.Fleet.Nodes[id], powers[id], entry.Power)
			powers[id] = entry.Power
		}
	}
	sampleBefore(end)
	return samples, nil
}

func (s *Sample) change(node *fleet.Node, from, to fleet.Power) {
	if from == fleet.On {
		s.On--
	}
	if to == fleet.On {
		s.On++
	}
	s.Draw += node.Draw(to) - node.Draw(from)
}

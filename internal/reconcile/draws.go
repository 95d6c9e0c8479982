package reconcile

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/state"
)

// Sample is the fleet at an instant, by the journal and the declared watts.
type Sample struct {
	Time time.Time
	Draw fleet.Milliwatts
	On   int
}

// Draws takes n samples, two or more, over a span that ends now. It leaves out those from before the first reading.
func (s *Site) Draws(ctx context.Context, span time.Duration, n int) ([]Sample, error) {
	now := s.Now()
	entries, err := s.store.Journal(ctx, state.JournalQuery{Since: now.Add(-span), WithPower: true})
	if err != nil {
		return nil, err
	}
	var (
		samples []Sample
		sample  Sample
		read    int
		powers  = make([]fleet.Power, len(s.Fleet.Nodes))
	)
	for i := range s.Fleet.Nodes {
		sample.Draw += s.Fleet.Nodes[i].Draw(fleet.Unknown)
	}
	for left := n - 1; left >= 0; left-- {
		sample.Time = now.Add(-span / time.Duration(n-1) * time.Duration(left))
		for ; read < len(entries) && !entries[read].Time.After(sample.Time); read++ {
			id, found := resolve(s.Site, entries[read].Node)
			power := entries[read].Power
			if !found || power == powers[id] {
				continue
			}
			if power == fleet.On {
				sample.On++
			} else if powers[id] == fleet.On {
				sample.On--
			}
			sample.Draw += s.Fleet.Nodes[id].Draw(power) - s.Fleet.Nodes[id].Draw(powers[id])
			powers[id] = power
		}
		if read > 0 {
			samples = append(samples, sample)
		}
	}
	return samples, nil
}

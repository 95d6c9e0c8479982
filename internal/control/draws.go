package control

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

// Sample is the fleet at an instant, by the journal and the declared watts.
type Sample struct {
	Time time.Time
	Draw fleet.Milliwatts
	On   int
}

// Draws takes n samples, two or more, over a span that ends now. It leaves out those from before the first reading.
func (s *Site) Draws(ctx context.Context, span time.Duration, n int) ([]Sample, error) {
	var (
		now     = s.Now()
		samples []Sample
		sample  Sample
		left    = n
		hasRead bool
		powers  = make([]fleet.Power, len(s.Fleet.Nodes))
	)
	for i := range s.Fleet.Nodes {
		sample.Draw += s.Fleet.Nodes[i].Draw(fleet.Unknown)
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
	for entry, err := range s.store.Entries(ctx, state.JournalQuery{Since: now.Add(-span), Until: end, WithPower: true, WithoutText: true}) {
		if err != nil {
			return nil, err
		}
		sampleBefore(entry.Time)
		hasRead = true
		if id, found := resolve(s.Site, entry.Node); found {
			sample.change(&s.Fleet.Nodes[id], powers[id], entry.Power)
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

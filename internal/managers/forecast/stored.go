package forecast

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// formatVersion changes when a field changes its meaning. A new field needs no new version.
	formatVersion = 1
	// maxTally is far above any real weight or count, and far below what would overflow in the forecast.
	maxTally = 1e12
)

// learned is the stored form. Its fractions are float32, which halves their text and is read back exactly.
type learned struct {
	Version int `json:"version"`
	// Seen is the time of the last step, in UTC, and Demand and Nodes are as they were then.
	Seen   time.Time `json:"seen"`
	Demand int       `json:"demand"`
	Nodes  int       `json:"nodes"`
	// Watched is the seconds observed, capped at longTerm.
	Watched    int        `json:"seconds_watched"`
	Week       week       `json:"week"`
	Predictors predictors `json:"cues"`
	Spares     []block    `json:"spares"`
}

// MarshalJSON writes what has been learned, in under 16 kB.
func (f *Forecaster) MarshalJSON() ([]byte, error) { return json.Marshal(&f.learned) }

// UnmarshalJSON refuses text that is damaged or of another format, and then leaves the Forecaster as it was.
func (f *Forecaster) UnmarshalJSON(text []byte) error {
	var l learned
	if err := json.Unmarshal(text, &l); err != nil {
		return err
	}
	if l.Version != formatVersion {
		return fmt.Errorf("the stored forecast has version %d, not %d", l.Version, formatVersion)
	}
	if !l.isValid() {
		return errors.New("the stored forecast is damaged")
	}
	l.Seen = l.Seen.UTC()
	f.learned = l
	return nil
}

func (l *learned) isValid() bool {
	if !within(l.Demand, 0, maxNodes) || !within(l.Nodes, 0, maxNodes) || !within(l.Watched, 0, longTerm) || len(l.Spares) > maxBlocks {
		return false
	}
	tallies := slices.Concat(l.Week.Arrivals[:], l.Week.Hours[:])
	for _, c := range l.Predictors.all() {
		tallies = append(tallies, c.Predicted, c.Credited)
		if !c.Histogram.isValid() {
			return false
		}
	}
	edge := l.Demand
	for _, b := range l.Spares {
		if !within(b.UpTo, edge+1, maxNodes) || b.Worth < 0 {
			return false
		}
		edge = b.UpTo
	}
	return slices.Min(tallies) >= 0 && slices.Max(tallies) <= maxTally
}

func (m histogram) isValid() bool {
	last := 0
	for _, each := range m {
		if !within(each.Nodes, last+1, maxNodes) || !within(each.Weight, minWeight, maxTally) {
			return false
		}
		last = each.Nodes
	}
	return len(m) <= maxBins
}

func within[T int | float32](value, low, high T) bool { return low <= value && value <= high }

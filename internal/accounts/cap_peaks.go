package accounts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

// CapPeak is the most that a cap's nodes were measured at in one of its windows. Its JSON form is part of the stored format.
type CapPeak struct {
	Cap string `json:"cap"`
	// From is zero for a cap with no window, and Until for one with no known end.
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Watts is the cap's limit when the peak was measured.
	Watts fleet.Milliwatts `json:"milliwatts"`
	// Peak is zero if nothing was measured.
	Peak fleet.Milliwatts `json:"peak_milliwatts,omitzero"`
	At   time.Time        `json:"at"`
}

// CapPeaks has one peak for each window of a cap. If the limit has changed, it is the one that came nearest to or most above
// the limit of its time.
type CapPeaks map[capWindow]CapPeak

type capWindow struct {
	name string
	from int64
}

func (p CapPeak) window() capWindow { return capWindow{p.Cap, p.From.Unix()} }

// Add takes the end of a window from a later measurement, and its peak if that is worse. It reports whether either has changed.
func (peaks CapPeaks) Add(peak CapPeak) bool {
	known, isKnown := peaks[peak.window()]
	if !isKnown || peak.Peak > 0 && (known.Peak == 0 || peak.Peak-peak.Watts > known.Peak-known.Watts) {
		peaks[peak.window()] = peak
		return true
	}
	hasMoved := !known.Until.Equal(peak.Until)
	known.Until = peak.Until
	peaks[peak.window()] = known
	return hasMoved
}

// EndedEarly returns, with now as their end, the peaks of the windows that are no longer open although their end has not come.
func (peaks CapPeaks) EndedEarly(open []CapPeak, now time.Time) (ended []CapPeak) {
	isOpen := collect.Set(collect.Map(open, CapPeak.window))
	for _, peak := range peaks.ByWindow() {
		if !isOpen[peak.window()] && !peak.From.IsZero() && (peak.Until.IsZero() || peak.Until.After(now)) {
			peak.Until = now.UTC()
			ended = append(ended, peak)
		}
	}
	return ended
}

// AddChunk adds the peaks that CapPeaksChunk has stored.
func (peaks CapPeaks) AddChunk(chunk state.Chunk) error {
	var stored []CapPeak
	if err := json.Unmarshal(chunk.Data, &stored); err != nil {
		return fmt.Errorf("the caps' peaks of %s are damaged: %w", chunk.Time.Format(time.RFC3339), err)
	}
	for _, peak := range stored {
		peaks.Add(peak)
	}
	return nil
}

// CapPeaksChunk encodes the peaks that were measured at one time.
func CapPeaksChunk(at time.Time, peaks []CapPeak) state.Chunk {
	data, _ := json.Marshal(peaks) // It fails only on a time that is out of range.
	return state.Chunk{Tier: state.CapPeaks, Time: at, Data: data}
}

// ByWindow returns the peaks by cap, and then in order of time.
func (peaks CapPeaks) ByWindow() []CapPeak {
	return slices.SortedFunc(maps.Values(peaks), func(a, b CapPeak) int { return cmp.Or(fleet.CompareNames(a.Cap, b.Cap), a.From.Compare(b.From)) })
}

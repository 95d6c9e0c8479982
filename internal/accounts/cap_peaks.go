package accounts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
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

// CapPeaks has one peak for each window of a cap, and each limit that the cap had in it.
type CapPeaks map[capWindow]CapPeak

type capWindow struct {
	name  string
	from  int64
	watts fleet.Milliwatts
}

// Add keeps a peak, and reports whether it is the highest of its window.
func (peaks CapPeaks) Add(peak CapPeak) bool {
	key := capWindow{peak.Cap, peak.From.Unix(), peak.Watts}
	if known, isKnown := peaks[key]; isKnown && known.Peak >= peak.Peak {
		return false
	}
	peaks[key] = peak
	return true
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

// ByWindow returns one peak for each window, in order. Of a window's limits, it is the one that the peak came nearest to or
// most above.
func (peaks CapPeaks) ByWindow() (list []CapPeak) {
	for _, peak := range peaks {
		list = append(list, peak)
	}
	slices.SortFunc(list, func(a, b CapPeak) int {
		return cmp.Or(fleet.CompareNames(a.Cap, b.Cap), a.From.Compare(b.From), cmp.Compare(a.Watts-a.Peak, b.Watts-b.Peak), a.At.Compare(b.At))
	})
	return slices.CompactFunc(list, func(a, b CapPeak) bool { return a.Cap == b.Cap && a.From.Equal(b.From) })
}

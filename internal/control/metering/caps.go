package metering

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	// loweredFor is how long a cap stays lowered after its last reading that was too high.
	loweredFor = 30 * time.Minute
	// meterLag is how long after a stop a meter may still show the node's draw, since many average over a minute.
	meterLag = time.Minute
)

// checkCaps compares the readings with each cap whose window is open. It stores the peaks, and lowers a cap that is overdrawn.
func (r *Recorder) checkCaps(ctx context.Context, o *observe.Observation, readings *Readings, samples *accounts.Samples) error {
	site, source := r.w.Config, caps.New(r.w.Config)
	windows := collect.Filter(source.InForce(o.Ledger, o.At), func(w caps.Window) bool { return w.IsOpen(o.At) })
	if len(windows) == 0 && len(o.Ledger.Overdraws) == 0 {
		return nil
	}
	measurements, overdraws := Measure(site, o, readings), maps.Clone(o.Ledger.Overdraws)
	maps.DeleteFunc(overdraws, func(_ string, overdraw state.Overdraw) bool { return !o.At.Before(overdraw.Until) })
	var peaks []accounts.CapPeak
	for _, w := range windows {
		peak := accounts.CapPeak{Cap: w.Name, From: w.From.UTC(), Until: w.Until.UTC(), Watts: w.Watts, At: o.At.UTC()}
		if isMeasured(site, samples, w.Nodes) {
			peak.Peak, _ = measurements.DrawOf(site, w.Nodes)
		}
		peaks = append(peaks, peak)
		if peak.Peak <= w.Watts {
			continue
		}
		overdraw := state.Overdraw{Measured: peak.Peak, At: o.At, Lowers: overdraws[w.Name].Lowers, Until: o.At.Add(loweredFor)}
		// While nodes are still to be shed, or have only just been, the reading says nothing against their ratings.
		if w.Use(source.Ratings(), o.Statuses).Used <= w.Watts && !hasRecentStop(o, w.Nodes) {
			overdraw.Lowers = max(overdraw.Lowers, peak.Peak-w.Watts)
		}
		if overdraws == nil {
			overdraws = map[string]state.Overdraw{}
		}
		overdraws[w.Name] = overdraw
	}
	if err := r.storeOverdraws(ctx, o.Ledger, overdraws); err != nil {
		return err
	}
	return r.storePeaks(ctx, o.At, peaks)
}

// isMeasured reports whether a device or a meter has given a reading for any of some nodes.
func isMeasured(site *config.Site, samples *accounts.Samples, ids []fleet.NodeID) bool {
	return slices.ContainsFunc(ids, func(id fleet.NodeID) bool { return samples.Milliwatts[id] > 0 }) ||
		slices.ContainsFunc(site.Meters, func(meter config.Meter) bool { return samples.Meters[meter.Name] > 0 && slices.Equal(meter.Nodes, ids) })
}

func hasRecentStop(o *observe.Observation, ids []fleet.NodeID) bool {
	return slices.ContainsFunc(ids, func(id fleet.NodeID) bool {
		record := &o.Records[id]
		return record.Stopping || record.LastSeen == fleet.Off && o.At.Sub(record.Since) < meterLag
	})
}

func (r *Recorder) storeOverdraws(ctx context.Context, seen *state.Ledger, overdraws map[string]state.Overdraw) error {
	if len(overdraws)+len(seen.Overdraws) == 0 || maps.Equal(overdraws, seen.Overdraws) {
		return nil
	}
	return r.w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !maps.EqualFunc(overdraws, ledger.Overdraws, func(a, b state.Overdraw) bool { return a.Lowers == b.Lowers }) {
			ledger.Turn++
		}
		ledger.Overdraws = overdraws
		return nil, nil
	})
}

// storePeaks begins anew each day, so that a report of some days has their peaks.
func (r *Recorder) storePeaks(ctx context.Context, now time.Time, peaks []accounts.CapPeak) (err error) {
	year, month, day := now.Local().Date()
	if today := time.Date(year, month, day, 0, 0, 0, 0, time.Local); !today.Equal(r.peaksSince) {
		if r.peaks, err = readCapPeaks(ctx, r.w, today, time.Time{}); err != nil {
			return err
		}
		if len(r.peaks) == 0 {
			err = r.w.Store.PruneChunks(ctx, state.CapPeaks, now.Add(-r.w.Config.Settings.HistoryRetention))
		}
		r.peaksSince = today
	}
	peaks = collect.Filter(peaks, r.peaks.Add)
	if err != nil || len(peaks) == 0 {
		return err
	}
	return r.w.Store.AddChunk(ctx, accounts.CapPeaksChunk(now, peaks))
}

func readCapPeaks(ctx context.Context, w *workspace.Workspace, since, until time.Time) (accounts.CapPeaks, error) {
	peaks := accounts.CapPeaks{}
	for chunk, err := range w.Store.Chunks(ctx, state.CapPeaks, since, until) {
		if err == nil {
			err = peaks.AddChunk(chunk)
		}
		if err != nil {
			return nil, err
		}
	}
	return peaks, nil
}

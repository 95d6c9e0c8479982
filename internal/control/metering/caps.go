package metering

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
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
	if len(site.Caps)+o.Ledger.LastCap+len(o.Ledger.Managers)+len(o.Ledger.Overdraws) == 0 {
		return nil
	}
	overdraws, measurements := map[string]state.Overdraw{}, sync.OnceValue(func() *Measurements { return Measure(site, o, readings) })
	maps.Copy(overdraws, o.Ledger.Overdraws)
	maps.DeleteFunc(overdraws, func(_ string, overdraw state.Overdraw) bool { return !o.At.Before(overdraw.Until) })
	var peaks []accounts.CapPeak
	for _, w := range collect.Filter(source.InForce(o.Ledger, o.At), func(w caps.Window) bool { return w.IsOpen(o.At) }) {
		peak := accounts.CapPeak{Cap: w.Name, From: w.From.UTC(), Until: w.Until.UTC(), Watts: w.Watts, At: o.At.UTC()}
		if isMeasured(site, samples, w.Nodes) {
			var unread []fleet.NodeID
			peak.Peak, unread = measurements().DrawOf(site, w.Nodes)
			for _, id := range unread {
				peak.Peak += site.Fleet.Nodes[id].Watts
			}
		}
		peaks = append(peaks, peak)
		if peak.Peak > w.Watts {
			reading := overdrawn{Window: w, at: o.At, measured: peak.Peak, counted: w.Use(source.Ratings(), o.Statuses).Used}
			reading.followsStop, reading.doubt = hasRecentStop(o, w.Nodes), doubtOf(site, readings, samples, w.Nodes)
			overdraws[w.Name] = reading.after(overdraws[w.Name])
		}
	}
	if err := r.storeOverdraws(ctx, o.Ledger, overdraws); err != nil {
		return err
	}
	return r.storePeaks(ctx, o.At, peaks)
}

// overdrawn is a reading above a cap.
type overdrawn struct {
	caps.Window
	at time.Time
	// counted is what the cap counts its nodes as.
	measured, counted fleet.Milliwatts
	followsStop       bool
	doubt             string
}

// after returns the record that takes the place of an earlier one, which may be zero.
func (d overdrawn) after(before state.Overdraw) state.Overdraw {
	next := state.Overdraw{Measured: d.measured, At: d.at, Doubt: d.doubt, Lowers: before.Lowers, LoweredAt: before.LoweredAt, Until: d.at.Add(loweredFor)}
	switch excess := d.measured - d.Watts; {
	case d.doubt != "" || d.followsStop || d.counted > d.Watts:
		// While nodes are still to be shed, or have only just been, the reading says nothing against their ratings.
	case d.counted <= d.Watts-before.Lowers && d.measured != before.Measured && d.at.Sub(before.LoweredAt) >= meterLag:
		// The earlier lowering has been obeyed, and was not enough. A meter that repeats itself may be stuck.
		next.Lowers += excess
	default:
		next.Lowers = max(next.Lowers, excess)
	}
	// No meter alone may switch a site off.
	next.Lowers = min(next.Lowers, d.Watts/2)
	if next.Lowers != before.Lowers {
		next.LoweredAt = d.at
	}
	return next
}

// doubtOf names a device or a meter, on some of the nodes, that reads more than twice what its own nodes are rated at.
func doubtOf(site *config.Site, readings *Readings, samples *accounts.Samples, ids []fleet.NodeID) string {
	for _, id := range ids {
		node, draw := &site.Fleet.Nodes[id], readings.Nodes[id].Draw
		if draw != nil && *draw == fleet.Milliwatts(samples.Milliwatts[id]) && *draw > 2*node.HighestWatts() {
			return fmt.Sprintf("%s reads more than twice the %s that it is rated at", node.Name, node.HighestWatts().Describe())
		}
	}
	for _, meter := range site.Meters {
		var rated fleet.Milliwatts
		for _, id := range meter.Nodes {
			rated += site.Fleet.Nodes[id].HighestWatts()
		}
		if samples.Meters[meter.Name] > 2*rated && slices.ContainsFunc(meter.Nodes, func(id fleet.NodeID) bool { return nodeset.Has(ids, id) }) {
			return fmt.Sprintf("%s reads more than twice the %s that its nodes are rated at", meter.Subject(), rated.Describe())
		}
	}
	return ""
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
	peaks = collect.Filter(append(r.peaks.EndedEarly(peaks, now), peaks...), r.peaks.Add)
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

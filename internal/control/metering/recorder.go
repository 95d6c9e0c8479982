package metering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

const (
	// closingLag is how long an hour stays open after its end. A reading is journalled under the time at which its observation began.
	closingLag = 30 * time.Minute
	// restsPerSettling keeps a daemon with a short interval from spending its time on adding the accounts up.
	restsPerSettling = 20
)

// The subjects of problems, besides the meters.
const ratesSubject, accountsSubject = "rates", "energy accounts"

// Recorder records in a site's accounts. It is safe for concurrent use.
type Recorder struct {
	w *workspace.Workspace

	mu sync.Mutex
	// These are from the last time that the accounts were added up. nextSettling is when that is next due.
	recorded     *accounts.Terms
	counters     accounts.Counters
	nextSettling time.Time
	// peaks has the caps' peaks that are stored since peaksSince.
	peaks      accounts.CapPeaks
	peaksSince time.Time
}

// NewRecorder reads nothing yet.
func NewRecorder(w *workspace.Workspace) *Recorder { return &Recorder{w: w} }

// Update is what a run has to record, apart from the nodes' last readings and the terms of its configuration.
type Update struct {
	// Began is when the run began, and so from when its configuration applies. The zero time is now.
	Began time.Time
	// Readings is nil if the sensors were not read. ShadowOff is set by a dry run.
	Readings  *Readings
	ShadowOff []bool
}

// Record stores a frame, and closes the hours that are due. It records nothing, and returns nil, for a configuration
// that is not the accepted one, or while the clock is in doubt. A failure is also stored as a problem, if that can be done.
func (r *Recorder) Record(ctx context.Context, update Update) (*metrics.Energy, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o, err := observe.LastReadings(ctx, r.w)
	if err != nil || o.Ledger.Configuration != "" && o.Ledger.Accepted != r.w.Digest() || r.w.Clock.Doubt() != "" {
		return nil, err
	}
	site, problems := r.w.Config, map[string]error{}
	frame := &accounts.Frame{At: o.At, Status: statusesOf(o), Cooling: coolingOf(site, o), ShadowOff: update.ShadowOff}
	energy := &metrics.Energy{}
	if update.Readings != nil {
		update.Readings.refuseMisfits(site, frame.Status)
		frame.Samples = samplesOf(site, update.Readings, frame.Status)
		frame.Samples.Signals = signalsOf(site, o)
		energy = gaugesOf(site.Fleet, frame.Samples)
		apportion(site, update.Readings, frame.Samples, frame.Status)
		for i, meter := range site.Meters {
			problems[meter.Subject()] = update.Readings.Meters[i].Err
		}
	}
	present := presentTerms{nodes: nodeTerms(site)}
	present.rates, problems[ratesSubject] = site.Settings.Rates(r.w.Dir)
	err = r.store(ctx, frame, present, cmp.Or(update.Began, o.At), problems[ratesSubject] == nil)
	if update.Readings != nil {
		err = errors.Join(err, r.checkCaps(ctx, o, update.Readings, frame.Samples))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	problems[accountsSubject] = err
	energy.MeasuredKWh, energy.EstimatedKWh, energy.SavedKWh = r.counters.Measured, r.counters.Estimated, r.counters.Saved
	problemsErr := r.storeProblems(ctx, o.Ledger, problems)
	if err := cmp.Or(err, problemsErr); err != nil {
		return nil, fmt.Errorf("cannot record the energy accounts: %w", err)
	}
	return energy, nil
}

// store keeps the last tariff unless hasRates is set.
func (r *Recorder) store(ctx context.Context, frame *accounts.Frame, present presentTerms, began time.Time, hasRates bool) error {
	terms := present.from(began)
	frame.Roster = terms.Roster()
	if hasRates && r.recorded != nil && r.recorded.AgreeFrom(began, &terms) && r.w.Clock.Wall().Before(r.nextSettling) {
		return r.w.Store.AddChunk(ctx, accounts.Recent{Frame: frame}.Chunk())
	}
	settlingBegan := r.w.Clock.Wall()
	open, err := loadOpen(ctx, r.w)
	if err != nil {
		return err
	}
	if open.book == nil {
		if err := open.begin(ctx, open.oldestKept(), present, frame.Cooling); err != nil {
			return err
		}
		// An older book is stored once it has taken its first stretch of the journal.
		if !open.book.Time().Before(closedUntil(frame.At)) {
			err = r.w.Store.AddChunk(ctx, accounts.Recent{Book: open.book}.Chunk())
		}
	} else if frame.At.Before(open.book.Time()) {
		err = fmt.Errorf("the last record is dated %s, which is in the future. Nothing is recorded until then. Check the clock", open.book.Time().Local().Format(time.DateTime))
	}
	if err != nil {
		return err
	}
	if !hasRates {
		terms.Tariff = open.lastTerms().Tariff
	}
	if err := r.recordTerms(ctx, open, terms, began); err != nil {
		return err
	}
	if err := r.closeHours(ctx, open, closedUntil(frame.At)); err != nil {
		return err
	}
	if err := open.advance(ctx, frame.At, func() error { return nil }); err != nil {
		return err
	}
	r.recorded, r.counters = &terms, open.book.Counters()
	r.nextSettling = r.w.Clock.Wall().Add(min(restsPerSettling*r.w.Clock.Wall().Sub(settlingBegan), closingLag))
	frame.Counters = new(r.counters)
	return r.w.Store.AddChunk(ctx, accounts.Recent{Frame: frame}.Chunk())
}

// closedUntil returns the end of the last hour that may be closed at an instant.
func closedUntil(now time.Time) time.Time { return now.Add(-closingLag).Truncate(time.Hour) }

// recordTerms stores terms that differ from the last, under the time from which they apply.
func (r *Recorder) recordTerms(ctx context.Context, open *openAccounts, terms accounts.Terms, from time.Time) error {
	if open.lastTerms().AgreeFrom(from, &terms) {
		return nil
	}
	// They must come after the terms that they replace, which a daemon may have recorded during this run.
	for _, replaced := range append([]*accounts.Frame{{At: open.book.Time(), Terms: &open.book.Terms}}, open.frames...) {
		if replaced.Terms != nil && replaced.At.After(from) {
			from = replaced.At
		}
	}
	frame := &accounts.Frame{At: from, Terms: &terms}
	open.frames = append(open.frames, frame)
	open.sortFrames()
	return r.w.Store.AddChunk(ctx, accounts.Recent{Frame: frame}.Chunk())
}

// closeHours stores each day before the book that has left it behind, and that book before the frames that it has taken are dropped.
func (r *Recorder) closeHours(ctx context.Context, open *openAccounts, until time.Time) error {
	return open.advance(ctx, until, func() error {
		ended := open.book.TakeEnded()
		for _, d := range ended {
			if err := r.w.Store.AddChunk(ctx, d.Chunk()); err != nil {
				return err
			}
		}
		if err := r.w.Store.AddChunk(ctx, accounts.Recent{Book: open.book}.Chunk()); err != nil {
			return err
		}
		if err := r.w.Store.PruneChunks(ctx, state.Recent, open.book.Time()); err != nil || len(ended) == 0 {
			return err
		}
		return r.w.Store.PruneChunks(ctx, state.Daily, open.oldestKept().Add(-24*time.Hour))
	})
}

// storeProblems sets or clears the problem of each subject in found. It also clears those of the meters that are gone.
func (r *Recorder) storeProblems(ctx context.Context, ledger *state.Ledger, found map[string]error) error {
	updated := func(stored map[string]string) map[string]string {
		problems := map[string]string{}
		for _, meter := range r.w.Config.Meters {
			if detail, isFailing := stored[meter.Subject()]; isFailing {
				problems[meter.Subject()] = detail
			}
		}
		for subject, err := range found {
			delete(problems, subject)
			if err != nil {
				problems[subject] = describeProblem(subject, err)
			}
		}
		return problems
	}
	if maps.Equal(updated(ledger.Unrecorded), ledger.Unrecorded) {
		return nil
	}
	return r.w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.Unrecorded = updated(ledger.Unrecorded)
		return nil, nil
	})
}

func describeProblem(subject string, err error) string {
	cause := strings.TrimSuffix(err.Error(), ".")
	switch subject {
	case ratesSubject:
		return "reports go on with the rates that were last recorded: " + cause
	case accountsSubject:
		return cause
	default:
		return "it gives no usable reading, so reports have a gap: " + cause
	}
}

// gaugesOf has what the devices and the meters themselves gave.
func gaugesOf(f *fleet.Fleet, samples *accounts.Samples) *metrics.Energy {
	energy := &metrics.Energy{NodeWatts: map[string]float64{}, Inlets: map[string]float64{}, MeterWatts: map[string]float64{}}
	for id := range f.Nodes {
		if draw := samples.Milliwatts[id]; draw != 0 {
			energy.NodeWatts[f.Nodes[id].Name] = fleet.Milliwatts(draw).Watts()
		}
		if inlet := samples.Inlets[id]; inlet != 0 {
			energy.Inlets[f.Nodes[id].Name] = float64(inlet) / 10
		}
	}
	for name, draw := range samples.Meters {
		energy.MeterWatts[name] = draw.Watts()
	}
	return energy
}

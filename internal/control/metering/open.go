// Package metering stores a site's energy accounts in its state, and reads them back for reports and calibrations.
//
// Each run adds a frame to the tier state.Recent. Once an hour, a run feeds the frames and the journal to the stored
// book, stores that again, and drops the frames. Each day that has ended by then goes to the tier state.Daily. None of
// this needs the run lock: two runs that close the same hour store the same thing twice, and readers take one copy.
package metering

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// openAccounts is the stored book, and what has yet to be fed to it.
type openAccounts struct {
	w *workspace.Workspace
	// book is nil until a run has stored one, or begin has made one.
	book *accounts.Book
	// frames is in order of time.
	frames []*accounts.Frame
	// journalFrom is where the next read of the journal begins. It is zero for a new book, which takes every earlier entry too.
	journalFrom time.Time
}

// loadOpen skips a chunk that is damaged. The time of a lost frame is then estimated, and a lost book is made again from the journal.
func loadOpen(ctx context.Context, w *workspace.Workspace) (*openAccounts, error) {
	open := &openAccounts{w: w}
	for chunk, err := range w.Store.Chunks(ctx, state.Recent, time.Time{}, time.Time{}) {
		if err != nil {
			return nil, err
		}
		switch recent, err := accounts.DecodeRecent(chunk); {
		case err != nil:
			w.Warn(err.Error())
		case recent.Frame != nil:
			open.frames = append(open.frames, recent.Frame)
		case open.book == nil || !recent.Book.Time().Before(open.book.Time()):
			open.book, open.journalFrom = recent.Book, recent.Book.Time()
		}
	}
	open.frames = slices.DeleteFunc(open.frames, func(f *accounts.Frame) bool { return f.At.Before(open.journalFrom) })
	open.sortFrames()
	return open, nil
}

func (open *openAccounts) sortFrames() {
	slices.SortStableFunc(open.frames, func(a, b *accounts.Frame) int { return a.At.Compare(b.At) })
}

// begin makes a book that reaches back to the journal's first entry, or to oldest if that is later.
// The present terms so apply to all earlier history.
func (open *openAccounts) begin(ctx context.Context, oldest time.Time, present presentTerms, cooling float64) error {
	from := open.w.Now()
	for entry, err := range open.w.Store.Entries(ctx, state.JournalQuery{WithPower: true, WithoutText: true}) {
		if err != nil {
			return err
		}
		from = earlier(from, entry.Time)
		break
	}
	if from.Before(oldest) {
		from = oldest
	}
	open.book = accounts.NewBook(from, present.from(from.Truncate(time.Millisecond)), cooling)
	return nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (open *openAccounts) oldestKept() time.Time {
	return open.w.Now().Add(-open.w.Config.Settings.HistoryRetention)
}

// lastTerms returns the terms that were recorded last.
func (open *openAccounts) lastTerms() *accounts.Terms {
	for _, frame := range slices.Backward(open.frames) {
		if frame.Terms != nil {
			return frame.Terms
		}
	}
	return new(open.book.Terms)
}

// stretch is how much of the journal is in memory at one time.
const stretch = 32 * 24 * time.Hour

// advance feeds the book all that lies before a time. It calls progress after each stretch, all but the last of which end on a whole hour.
func (open *openAccounts) advance(ctx context.Context, to time.Time, progress func() error) error {
	for open.book.Time().Before(to.Truncate(time.Millisecond)) {
		end := earlier(to, open.book.Time().Add(stretch).Truncate(time.Hour))
		entries, err := open.w.Store.Journal(ctx, state.JournalQuery{Since: open.journalFrom, Until: end, Actions: accounts.Actions})
		if err != nil {
			return err
		}
		slices.SortStableFunc(entries, func(a, b state.Entry) int { return a.Time.Compare(b.Time) })
		for _, entry := range entries {
			open.feedFramesBefore(entry.Time)
			open.book.AddEntry(entry)
		}
		open.feedFramesBefore(end)
		open.book.Advance(end)
		open.journalFrom = end
		if err := progress(); err != nil {
			return err
		}
	}
	return nil
}

func (open *openAccounts) feedFramesBefore(t time.Time) {
	for len(open.frames) > 0 && open.frames[0].At.Before(t) {
		open.book.AddFrame(open.frames[0])
		open.frames = open.frames[1:]
	}
}

// eachDay visits the days that reach into an interval, in order: first the stored ones, and then those that the book makes.
// A stored day that is damaged is skipped with a warning. The interval must not end in the future.
func (open *openAccounts) eachDay(ctx context.Context, from, to time.Time, withDetails bool, visit func(*accounts.Day) error) error {
	const day = 24 * time.Hour
	reached, openFrom := time.Time{}, open.book.Today.Interval().From
	for chunk, err := range open.w.Store.Chunks(ctx, state.Daily, from.Add(-day), earlier(to, openFrom)) {
		if err != nil {
			return err
		}
		if chunk.Time.Before(reached) {
			continue
		}
		d, err := accounts.DecodeDay(chunk, withDetails)
		if err != nil {
			open.w.Warn(err.Error() + ", so the day that begins then is left out")
			continue
		}
		reached = d.Interval().To
		if err := visit(d); err != nil {
			return err
		}
	}
	if !to.After(openFrom) {
		return nil
	}
	return open.eachOpenDay(ctx, from, to, visit)
}

// eachOpenDay rolls up an hour that has ended as a whole, just as it will be stored. The hour that is under way is cut at the interval's ends.
func (open *openAccounts) eachOpenDay(ctx context.Context, from, to time.Time, visit func(*accounts.Day) error) error {
	visitEnded := func() (err error) {
		for _, d := range open.book.TakeEnded() {
			err = cmp.Or(err, visit(d))
		}
		return err
	}
	thisHour := open.w.Now().Truncate(time.Hour)
	if from.After(thisHour) {
		if err := open.advance(ctx, from, visitEnded); err != nil {
			return err
		}
		open.book.EndBucket()
	}
	if to.Before(thisHour) {
		to = to.Add(time.Hour - time.Nanosecond).Truncate(time.Hour)
	}
	if err := open.advance(ctx, to, visitEnded); err != nil {
		return err
	}
	return visit(open.book.OpenDay())
}

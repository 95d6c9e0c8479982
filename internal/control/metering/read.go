package metering

import (
	"context"
	"time"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/energy"
)

// openForReading writes nothing. If no run has stored a book yet, it makes one in memory, and isRecorded is false.
func openForReading(ctx context.Context, w *workspace.Workspace, rates energy.Rates) (open *openAccounts, isRecorded bool, err error) {
	if open, err = loadOpen(ctx, w); err != nil || open.book != nil {
		return open, true, err
	}
	o, err := observe.LastReadings(ctx, w)
	if err != nil {
		return nil, false, err
	}
	return open, false, open.begin(ctx, time.Time{}, presentTerms{nodeTerms(w.Config), rates}, coolingOf(w.Config, o))
}

// untilNow ends an interval no later than now. A zero end is now.
func untilNow(w *workspace.Workspace, asked energy.Interval) energy.Interval {
	if now := w.Now(); asked.To.IsZero() || asked.To.After(now) {
		asked.To = now
	}
	return asked
}

// Report adds up the accounts. It ends no later than now.
func Report(ctx context.Context, w *workspace.Workspace, question accounts.Question) (*accounts.Report, error) {
	rates, err := w.Config.Settings.Rates(w.Dir)
	if err != nil {
		return nil, err
	}
	open, isRecorded, err := openForReading(ctx, w, rates)
	if err != nil {
		return nil, err
	}
	question.Asked, question.Zone = untilNow(w, question.Asked), time.Local
	reporter := accounts.NewReporter(question, open.book, rates)
	if err := open.eachDay(ctx, question.Asked.From, question.Asked.To, false, reporter.Add); err != nil {
		return nil, err
	}
	peaks, err := readCapPeaks(ctx, w, question.Asked.From, question.Asked.To)
	if err != nil {
		return nil, err
	}
	report := reporter.Report()
	report.CapPeaks = peaks.ByWindow()
	if !isRecorded && len(report.Rows) > 0 {
		report.Notes = append(report.Notes, "No run has recorded the watts and the rates yet, so the present configuration applies throughout. The next apply or reconcile records it.")
	}
	return report, nil
}

// Calibrate returns, by NodeID, what was measured on the days that reach into an interval.
func Calibrate(ctx context.Context, w *workspace.Workspace, asked energy.Interval) ([]accounts.Calibrated, error) {
	open, _, err := openForReading(ctx, w, energy.Rates{})
	if err != nil {
		return nil, err
	}
	asked = untilNow(w, asked)
	survey := accounts.NewSurvey(len(w.Config.Fleet.Nodes), w.Config.Resolve)
	err = open.eachDay(ctx, asked.From, asked.To, true, func(d *accounts.Day) error {
		if !d.Interval().Within(asked).IsEmpty() {
			survey.Add(d)
		}
		return nil
	})
	return survey.Calibrate(w.Config.Declared), err
}

package schedule

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
)

const (
	// chosenAhead is how long before a window opens a run chooses its stretch.
	chosenAhead = 36 * time.Hour
	// missedAfter is how long after a stretch was to begin a run may first come to it. After that, another is chosen if one fits.
	missedAfter = 15 * time.Minute
)

// stretches yields a flexible demand's stretch for each window that reaches into some time. Where the ledger has no choice,
// that is the earliest.
func (s *Source) stretches(demand int, ledger *state.Ledger, from, to time.Time) iter.Seq[state.Stretch] {
	d := &s.site.Demands[demand]
	return func(yield func(state.Stretch) bool) {
		for i := range d.During {
			for opens, closes := range d.During[i].Openings(from, to) {
				stretch, isChosen := chosenFor(ledger.Stretches[d.Name], opens)
				if !isChosen {
					stretch = earliest(opens, closes, s.site.Flexible[d.Name].RunFor)
				}
				if !yield(stretch) {
					return
				}
			}
		}
	}
}

func chosenFor(stretches []state.Stretch, window time.Time) (state.Stretch, bool) {
	if i := slices.IndexFunc(stretches, func(s state.Stretch) bool { return s.Window.Equal(window) }); i >= 0 {
		return stretches[i], true
	}
	return state.Stretch{}, false
}

// earliest is cut short where the clocks go forward, and leave the window too short.
func earliest(opens, closes time.Time, length time.Duration) state.Stretch {
	return state.Stretch{Window: opens.UTC(), From: opens.UTC(), Until: opens.Add(min(length, closes.Sub(opens))).UTC()}
}

// Choose returns the stretches of the flexible demands, for each window from now until some time after until. It keeps
// those of the earlier choices that have begun. If rates is nil, it keeps them all.
func Choose(site *config.Site, earlier map[string][]state.Stretch, rates *energy.Rates, now, until time.Time) (chosen map[string][]state.Stretch) {
	s := New(site)
	for i, demand := range site.Demands {
		flexible, isFlexible := site.Flexible[demand.Name]
		if !isFlexible {
			continue
		}
		if chosen == nil {
			chosen = map[string][]state.Stretch{}
		}
		ready := now.Add(s.lead(i)).Truncate(time.Second)
		for w := range demand.During {
			for opens, closes := range demand.During[w].Openings(now, until.Add(chosenAhead)) {
				stretch, wasChosen := chosenFor(earlier[demand.Name], opens)
				isDue, fitsAhead := !ready.Before(stretch.From), closes.Sub(ready) >= flexible.RunFor
				if !wasChosen || !stretch.Begun && rates != nil && (!isDue || now.Sub(stretch.From) > missedAfter && fitsAhead) {
					stretch = best(flexible, rates, energy.Interval{From: opens, To: closes}, ready)
				}
				stretch.Begun = stretch.Begun || !ready.Before(stretch.From)
				chosen[demand.Name] = append(chosen[demand.Name], stretch)
			}
		}
	}
	return chosen
}

// best chooses among the stretches of a window that begin at ready or later, or among them all if it is too late for any.
func best(flexible config.Flexible, rates *energy.Rates, window energy.Interval, ready time.Time) state.Stretch {
	within := window
	if ready.After(window.From) && window.To.Sub(ready) >= flexible.RunFor {
		within.From = ready
	}
	stretch := earliest(within.From, within.To, flexible.RunFor)
	stretch.Window = window.From.UTC()
	if rates != nil {
		if from, mean, found := rates.BestStretch(flexible.Minimise, within, flexible.RunFor); found {
			stretch.From, stretch.Until, stretch.Mean = from.UTC(), from.Add(flexible.RunFor).UTC(), &mean
		}
	}
	return stretch
}

// Choice is a flexible demand's stretch as a person is shown it. Its JSON form is part of a saved plan.
type Choice struct {
	Demand   string         `json:"demand"`
	Minimise energy.Measure `json:"minimise"`
	From     time.Time      `json:"from"`
	Until    time.Time      `json:"until"`
	// Mean is the mean price, or grams of CO2, for a kWh. It is nil for a stretch that was taken for want of data.
	Mean *float64 `json:"mean,omitempty"`
}

// Choices returns each flexible demand's stretches that reach into the time from from to to. With no such stretch, it
// gives the next, if that has been chosen.
func Choices(site *config.Site, ledger *state.Ledger, from, to time.Time) (choices []Choice) {
	s := New(site)
	for i, demand := range site.Demands {
		flexible, isFlexible := site.Flexible[demand.Name]
		if !isFlexible {
			continue
		}
		stretches := slices.SortedFunc(s.stretches(i, ledger, from, to.Add(chosenAhead)), func(a, b state.Stretch) int { return a.From.Compare(b.From) })
		for j, stretch := range slices.DeleteFunc(stretches, func(stretch state.Stretch) bool { return !from.Before(stretch.Until) }) {
			if j == 0 || stretch.From.Before(to) {
				choices = append(choices, Choice{demand.Name, flexible.Minimise, stretch.From, stretch.Until, stretch.Mean})
			}
		}
	}
	return choices
}

// chooser chooses the stretches during each observation. It is there without any flexible demand, to forget those that
// have been removed.
type chooser struct {
	site *config.Site
	dir  string
}

func (chooser) Demands(sources.Input) []fleet.Demand { return nil }
func (chooser) Name() string                         { return "" }
func (chooser) Nodes() []fleet.NodeID                { return nil }

// Poll reads the series. If they cannot be read, the stretches that were chosen stand.
func (c chooser) Poll(_ context.Context, in sources.PollInput, r *sources.Reading) error {
	var rates *energy.Rates
	var unread error
	if len(c.site.Flexible) > 0 {
		rates = new(energy.Rates)
		*rates, unread = c.site.Settings.Rates(c.dir)
		if unread != nil {
			rates = nil
		}
	}
	now := in.Workspace.Clock.Wall()
	r.Edits = append(r.Edits, func(ledger *state.Ledger) []state.Change {
		ledger.Stretches = Choose(c.site, ledger.Stretches, rates, now, now)
		return nil
	})
	chosen := Choose(c.site, in.Ledger.Stretches, rates, now, now)
	for _, demand := range c.site.Demands {
		flexible := c.site.Flexible[demand.Name]
		add := func(detail string) {
			r.Problems = append(r.Problems, problem.New(problem.Source, fmt.Sprintf("demand %q", demand.Name), detail))
		}
		if unread != nil && flexible.RunFor > 0 {
			add("no stretch can be chosen for it: " + strings.TrimSuffix(unread.Error(), "."))
		} else if slices.ContainsFunc(chosen[demand.Name], func(s state.Stretch) bool { return s.Begun && s.Mean == nil && now.Before(s.Until) }) {
			add("it runs in the earliest stretch of its window, since " + flexible.SeriesSetting() + " had no data to choose by")
		}
	}
	return nil
}

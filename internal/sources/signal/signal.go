// Package signal reads a site's signal blocks during each observation, and works out what they mean for the demand blocks
// and the caps that follow them. Package schedule states that demand, and package caps those caps.
package signal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/internal/util/wait"
)

const maxParallelReads = 32

type poller struct {
	site *config.Site
	dir  string
}

// Sources returns the one poller of a site's signals. It is there without any, to forget those that have been removed.
func Sources(site *config.Site, dir string) sources.Set { return sources.Set{poller{site, dir}} }

func (poller) Demands(sources.Input) []fleet.Demand { return nil }
func (poller) Name() string                         { return "" }
func (poller) Nodes() []fleet.NodeID                { return nil }

// Poll reads every signal. A failure is that signal's problem, and leaves its last value in place.
func (p poller) Poll(ctx context.Context, in sources.PollInput, r *sources.Reading) error {
	readings := make([]state.Signal, len(p.site.Signals))
	wait.All(len(readings), maxParallelReads, func(i int) {
		value, err := sensor.Read(ctx, p.site.Signals[i].Sensor, p.dir)
		readings[i] = state.Signal{Value: value, Fault: phrase.OfError(err)}
	})
	now := in.Workspace.Now()
	store := func(ledger *state.Ledger) []state.Change {
		Store(p.site, ledger, readings, now)
		return nil
	}
	after := *in.Ledger
	store(&after)
	r.Edits, r.Problems = append(r.Edits, store), append(r.Problems, problems(p.site, &after, now)...)
	return nil
}

// Store puts a reading of each of the site's signals into a ledger. It replaces the ledger's maps, and changes none.
func Store(site *config.Site, ledger *state.Ledger, readings []state.Signal, now time.Time) {
	before := *ledger
	ledger.Signals, ledger.Conditions = nil, nil
	if len(readings) == 0 {
		return
	}
	ledger.Signals, ledger.Conditions = map[string]state.Signal{}, map[string]state.Condition{}
	for i, reading := range readings {
		name := site.Signals[i].Name
		reading.At = now
		if reading.Fault != "" {
			reading.Value, reading.At = before.Signals[name].Value, before.Signals[name].At
		}
		ledger.Signals[name] = reading
	}
	hasChanged := false
	for name, condition := range site.Conditions {
		ledger.Conditions[name] = values{site, ledger, now}.advance(condition, before.Conditions[name])
		hasChanged = hasChanged || EffectOf(site, ledger, name, now) != EffectOf(site, &before, name, now)
	}
	for _, c := range site.Caps {
		if c.Condition != nil {
			ledger.Conditions[c.Subject()] = values{site, ledger, now}.advanceCap(c, before.Conditions[c.Subject()])
			hasChanged = hasChanged || !isSameLimit(StandingCap(ledger, c), StandingCap(&before, c))
		}
	}
	if hasChanged {
		ledger.Turn++
	}
}

func problems(site *config.Site, ledger *state.Ledger, now time.Time) (found []problem.Problem) {
	for _, signal := range site.Signals {
		stored := ledger.Signals[signal.Name]
		outcome := fmt.Sprintf("so its last value stands, which is %g from %s", stored.Value, timetext.Short(stored.At))
		if stored.At.IsZero() {
			outcome = "and has no value yet, so a demand that follows it starts and stops nothing"
		}
		if stored.Fault != "" {
			found = append(found, problem.New(problem.Source, signal.Subject(), "it cannot be read, "+outcome+": "+stored.Fault))
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(site.Conditions), fleet.CompareNames) {
		if _, err := (values{site, ledger, now}).effect(name); err != nil && !errors.Is(err, errNeverRead) {
			found = append(found, problem.New(problem.Source, fmt.Sprintf("demand %q", name), "it cannot be worked out, so it starts and stops nothing: "+err.Error()))
		}
	}
	for _, c := range collect.Filter(site.Caps, func(c config.Cap) bool { return c.Condition != nil }) {
		outcome := "so it is not in force"
		if standing := StandingCap(ledger, c); standing != nil {
			outcome = "so it stays at " + standing.Watts.Describe()
		}
		if _, _, err := (values{site, ledger, now}).presentLimit(c, ledger.Conditions[c.Subject()], true); err != nil {
			found = append(found, problem.New(problem.Source, c.Subject(), "it cannot be worked out, "+outcome+": "+err.Error()))
		}
	}
	if celsius, isKnown := measuredSupply(site, ledger); isKnown && !isPlausibleSupply(celsius) {
		found = append(found, problem.New(problem.Source, "supply_celsius", fmt.Sprintf(
			"it is %g, which is not from %d to %d °C, so the estimates do not use it. Check the cooler, and the signal's unit", celsius, coldestSupply, warmestSupply)))
	}
	return found
}

// PlannedBy returns the last readings of the signals that plans depend on, or nil if there are none.
func PlannedBy(site *config.Site, ledger *state.Ledger) (readings map[string]state.Signal) {
	for _, signal := range site.Signals {
		if !signal.IsPlannedBy {
			continue
		}
		if readings == nil {
			readings = map[string]state.Signal{}
		}
		readings[signal.Name] = ledger.Signals[signal.Name]
	}
	return readings
}

// Describe lists readings, as in "signal.queued = 9".
func Describe(readings map[string]state.Signal) string {
	return strings.Join(collect.Map(slices.SortedFunc(maps.Keys(readings), fleet.CompareNames), func(name string) string {
		if readings[name].At.IsZero() {
			return "no value yet for signal." + name
		}
		return fmt.Sprintf("signal.%s = %.10g", name, readings[name].Value) + phrase.If(readings[name].Fault != "", " when last read")
	}), ", ")
}

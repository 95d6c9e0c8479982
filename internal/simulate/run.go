// Package simulate replays workloads against a site's own managers, planner and
// executor, on a virtual clock. It stands in for the devices and the schedulers, and for nothing else.
//
// Time is a time.Duration from time 0, and jumps from one event to the next. The same input gives the same Result.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/virtual"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/sources"
)

// Baseline is a kind of reference run, which the other runs are compared with.
type Baseline string

// The baselines. Both keep every node on and migrate no VM. Floor charges a node that has no work as if it were off,
// and the VMs as if they were packed perfectly.
const (
	AlwaysOn Baseline = "always_on"
	Floor    Baseline = "floor"
)

// Input is one run.
type Input struct {
	Site *config.Site
	// Traces may be shared between runs.
	Traces *Traces
	// Baseline is empty for the site as it is configured.
	Baseline Baseline
	// Step is the length of each point of the series.
	Step time.Duration
	// Progress, if set, is told now and then what share of the work is done.
	Progress func(share float64)
	// Decided, if set, is told of each decision of a manager.
	Decided func(engine.Decision)

	planAlways bool
}

const (
	never = time.Duration(math.MaxInt64)
	// stallAfter outlasts a weekly schedule.
	stallAfter = 8 * 24 * time.Hour
	// maxRounds bounds the rounds of reactions at one instant. Policies that undo each other would otherwise go on for ever.
	maxRounds = 1000
)

// defaultStart is a Monday, because generated workloads begin on a Monday.
var defaultStart = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// system does work on some nodes.
type system interface {
	object
	// next is when it has its next event, or never.
	next() time.Duration
	// advance handles the events that are due, and puts work on the nodes that can take it.
	advance()
	// quotas is the demand that it makes by itself.
	quotas() []sources.Quota
	// progress counts units of work. Neither count ever falls.
	progress() (done, all int)
	isFinished() bool
	// isWaiting reports whether there is work to do, and none under way or still to arrive.
	isWaiting() bool
	report(*Result)
}

// run is the state of one simulation.
type run struct {
	input    Input
	config   *config.Site
	scenario *scenario.Scenario
	fleet    *fleet.Fleet
	start    time.Time
	now      time.Duration
	rates    energy.Rates

	machines   []machine
	devices    devices
	controller *virtual.Controller
	systems    []system
	guests     *guests
	feeds      *feeds
	// objects has each system and running application, by the name that its managed object has.
	objects      map[string]object
	engine       *engine.Engine
	nodeRequests []engine.NodeRequest
	meter        meter
	result       Result
	// systemsOutdated says that something has changed which the systems have yet to see. planOutdated says the same for the
	// managers and the planner.
	systemsOutdated, planOutdated bool
	// levelChanges counts the changes of frequency so far.
	levelChanges int
	// sightings is the machines as the controller reads them, and nodeStates is the machines as the managers see them.
	sightings  []virtual.Sighting
	nodeStates []engine.NodeState

	recirculation    []float64
	hasNotedObstacle bool
}

// Run simulates until the work is done, or the scenario's length has passed.
func Run(ctx context.Context, in Input) (*Result, error) {
	r, err := newRun(in)
	if err != nil {
		return nil, err
	}
	var lastWork time.Duration
	for instants := 1; ; instants++ {
		if err := r.settle(); err != nil {
			return nil, fmt.Errorf("at %s of simulated time: %w", r.now, err)
		}
		finished, stalled := r.checkWork()
		if !stalled {
			lastWork = r.now
		}
		if finished || r.now == r.scenario.Length && r.scenario.Length > 0 {
			break
		}
		if r.now-lastWork >= stallAfter {
			r.result.Stalled = true
			break
		}
		next := min(r.next(), lastWork+stallAfter, cmp.Or(r.scenario.Length, never))
		if err := r.meter.advance(next); err != nil {
			return nil, err
		}
		r.now = next
		if instants%4096 == 0 || r.now == r.guests.nextSample {
			if in.Progress != nil {
				in.Progress(r.shareDone())
			}
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
	}
	return r.finalResult(), nil
}

func newRun(in Input) (*run, error) {
	if in.Site.Simulation == nil {
		return nil, errors.New("there is no simulation block, to say what work the nodes do. examples/hpc-replay has one for a job log; " +
			"for what the schedules alone would save, run `napctl plan --timeline 7d`")
	}
	n := len(in.Site.Fleet.Nodes)
	r := &run{
		input: in, config: in.Site, scenario: in.Site.Simulation, fleet: in.Site.Fleet, start: in.Site.Simulation.Start, objects: map[string]object{},
		machines: make([]machine, n), sightings: make([]virtual.Sighting, n), nodeStates: make([]engine.NodeState, n), systemsOutdated: true, planOutdated: true,
	}
	if len(r.scenario.Systems) == 0 && r.scenario.Utilisation == nil && len(r.scenario.Feeds) == 0 && r.scenario.Length == 0 {
		return nil, errors.New("the simulation block has no system, no utilisation and no file of readings, and so needs a length")
	}
	var err error
	if r.rates, err = in.Site.Settings.Rates(in.Traces.Dir); err != nil {
		return nil, err
	}
	r.result.Baseline, r.result.Skipped = in.Baseline, map[string]int{}
	r.controller, r.meter = virtual.New(in.siteToRun(), in.planAlways), newMeter(r)
	r.controller.Rates = r.rates
	r.devices = devices{run: r, wake: never, random: rand.New(rand.NewPCG(r.scenario.Seed, 0))}
	r.devices.start()
	if r.guests, err = newGuests(r); err != nil {
		return nil, err
	}
	for i := range r.scenario.Systems {
		newSystem := newHosting
		switch r.scenario.Systems[i].Kind {
		case scenario.HPC:
			newSystem = newBatch
		case scenario.Leases:
			newSystem = newLeasing
		}
		s, err := newSystem(r, &r.scenario.Systems[i])
		if err != nil {
			return nil, fmt.Errorf("system %q: %w", r.scenario.Systems[i].Name, err)
		}
		r.systems = append(r.systems, s)
	}
	if r.feeds, err = newFeeds(r); err != nil {
		return nil, err
	}
	if r.start.IsZero() {
		r.start = defaultStart
	}
	r.startManagers()
	return r, nil
}

// siteToRun returns the configuration for the controller. In a baseline, every VM is pinned, and there is no cap.
func (in Input) siteToRun() *config.Site {
	site := *in.Site
	if in.Baseline != "" {
		site.Caps = nil
	}
	site.VMs = slices.Clone(site.VMs)
	for i := range site.VMs {
		site.VMs[i].Pinned = site.VMs[i].Pinned || in.Baseline != ""
	}
	return &site
}

func (r *run) clock() time.Time { return r.start.Add(r.now) }

// simulatedTime converts an instant to simulated time. The zero instant becomes never.
func (r *run) simulatedTime(t time.Time) time.Duration {
	if t.IsZero() {
		return never
	}
	return t.Sub(r.start)
}

func (r *run) next() time.Duration {
	next := min(r.devices.nextEvent(), r.devices.wake, r.guests.nextSample, r.feeds.nextRead, r.simulatedTime(r.engine.Wake()), r.simulatedTime(r.controller.Due))
	for _, s := range r.systems {
		next = min(next, s.next())
	}
	if r.now < r.feeds.length {
		next = min(next, r.feeds.length)
	}
	return next
}

// settle handles all that happens at this instant, and all that follows from it at once.
func (r *run) settle() error {
	r.devices.advance()
	r.feeds.readSignals()
	r.guests.sample()
	r.planOutdated = r.planOutdated || r.simulatedTime(r.controller.Due) <= r.now
	for range maxRounds {
		advanceAll := r.systemsOutdated
		r.systemsOutdated = false
		for _, s := range r.systems {
			if advanceAll || s.next() <= r.now {
				s.advance()
			}
		}
		if r.planOutdated {
			r.engine.Notice(r.clock())
		}
		r.engine.Step(r.clock())
		r.followManagers()
		if r.systemsOutdated {
			continue
		}
		if r.planOutdated || r.controller.Executor.NeedsPlan() {
			heldUp := r.controller.HeldUp
			r.planOutdated = false
			if err := r.controller.Reconsider(r.clock(), r.sightings, r.quotas()); err != nil {
				return err
			}
			r.systemsOutdated = r.systemsOutdated || !slices.Equal(heldUp, r.controller.HeldUp)
			r.noteObstacle()
		}
		r.devices.execute()
		if !r.systemsOutdated && !r.planOutdated && !r.controller.Executor.NeedsPlan() {
			return nil
		}
	}
	return errors.New("nodes are switched back and forth with no time passing. Look for policies that undo each other, or give the nodes a start_takes")
}

func (r *run) quotas() (quotas []sources.Quota) {
	if r.input.Baseline != "" {
		return []sources.Quota{{Name: "always on", Pool: r.meter.all, Count: len(r.meter.all)}}
	}
	for _, s := range r.systems {
		quotas = append(quotas, s.quotas()...)
	}
	for _, request := range r.nodeRequests {
		if request.Wants > 0 && !request.Blocked {
			quotas = append(quotas, sources.Quota{Name: "manager " + request.Name, Pool: request.Pool, Count: request.Wants, Priority: request.Priority})
		}
	}
	return quotas
}

// checkWork reports whether all work is finished, and whether the run is stalled. A run is stalled if all of the remaining
// work is waiting for nodes.
func (r *run) checkWork() (finished, stalled bool) {
	if r.now < r.guests.length || r.now < r.feeds.length && len(r.systems) == 0 {
		return false, false
	}
	finished, stalled = len(r.systems) > 0 || r.scenario.Length == 0, len(r.systems) > 0
	for _, s := range r.systems {
		if !s.isFinished() {
			finished, stalled = false, stalled && s.isWaiting()
		}
	}
	return finished, stalled
}

func (r *run) shareDone() (share float64) {
	for _, s := range r.systems {
		done, all := s.progress()
		share += float64(done) / float64(max(all, 1)) / float64(len(r.systems))
	}
	if r.guests.length > 0 && len(r.systems) == 0 && r.scenario.Length == 0 {
		share = r.now.Seconds() / r.guests.length.Seconds()
	}
	if r.scenario.Length > 0 {
		share = max(share, r.now.Seconds()/r.scenario.Length.Seconds())
	}
	return share
}

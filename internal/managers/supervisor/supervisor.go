// Package supervisor runs the managers' loop against a real site. It is the managers' clock, reads their sensors, runs
// their commands and stores their demand. In a cluster, it also divides the managers among the members.
//
// All of the I/O is here, so that package engine has none and a simulation can run the same engine.
package supervisor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

const (
	// maxConcurrent bounds the sensor reads and the commands that run at one time.
	maxConcurrent = 256
	// reloadRatesEvery is how often the files of prices and CO2 are read again.
	reloadRatesEvery = 10 * time.Minute
	// saveEvery lets the managers whose periods come together share one write.
	saveEvery = 100 * time.Millisecond
	// maxUnjournalled bounds the decisions that wait for a state which cannot be written. The log has the rest.
	maxUnjournalled = 10_000
)

// Supervisor runs an Engine against a real site and the clock. It is safe for concurrent use.
type Supervisor struct {
	workspace *workspace.Workspace
	dryRun    bool
	slots     *semaphore.Weighted
	updated   chan struct{}
	// saving keeps the writes in order.
	saving sync.Mutex
	// peers has work to do only on a member of a cluster.
	peers *peers

	mu    sync.Mutex
	world *liveWorld
	// engine is nil until the first observation, since a new manager starts by requesting the nodes that are running.
	engine *engine.Engine
	// saved is the state as it was at the start, and in a dry run as it would be now.
	saved   map[string]state.Manager
	unsaved map[string]*state.Manager
	decided []engine.Decision
	// unjournalled has the decisions that the next write adds to the journal.
	unjournalled []state.Change
	// commands has the engine's form of each command in actuations.
	actuations executor.Actuations
	commands   map[*executor.Actuation]engine.Command
	// owned is used only by a member of a cluster.
	owned ownership
}

// New loads the managers' stored state. With dryRun nothing is stored, and no command is run.
func New(ctx context.Context, w *workspace.Workspace, dryRun bool) (*Supervisor, error) {
	saved, err := ledger.SavedManagers(ctx, w)
	if err != nil {
		return nil, err
	}
	rates, err := w.Config.Settings.Rates(w.Dir)
	s := &Supervisor{
		workspace: w, dryRun: dryRun, slots: semaphore.NewWeighted(maxConcurrent), updated: make(chan struct{}, 1),
		world: newLiveWorld(w.Config, w.Now, rates, dryRun),
		saved: saved, unsaved: map[string]*state.Manager{},
		commands: map[*executor.Actuation]engine.Command{},
		owned:    ownership{terms: map[string]int{}},
	}
	s.peers = &peers{supervisor: s, workspace: w, outboxes: map[string]*outbox{}}
	return s, err
}

// update runs work while it holds mu, and then wakes Run to handle the consequences.
func (s *Supervisor) update(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
	select {
	case s.updated <- struct{}{}:
	default:
	}
}

// Observed gives the managers the fleet as it is now.
func (s *Supervisor) Observed(o *observe.Observation) {
	s.update(func() {
		s.world.observe(o)
		if s.workspace.Member != nil && o.Waiting != nil {
			s.peers.shareQueues(s.workspace.Member.View())
		}
		if s.engine != nil {
			s.engine.Notice(s.workspace.Now())
			return
		}
		if _, err := s.world.Nodes(); err != nil {
			return
		}
		site := s.workspace.Config
		s.engine = engine.New(engine.Config{
			Model: cmp.Or(site.Management, &policy.Model{}), Fleet: site.Fleet, Moves: site.Moves, World: s.world, IsShared: s.workspace.Member != nil,
			Zone: time.Local, Decided: s.noteDecision,
		}, s.saved, s.workspace.Now())
	})
}

// Measured gives the managers the readings of the devices' sensors and of the meters.
func (s *Supervisor) Measured(m *metering.Measurements) {
	s.update(func() {
		s.world.measure(m)
		if s.workspace.Member != nil {
			s.peers.shareMeasurements(m)
		}
	})
}

// noteDecision journals what a policy did and what failed, but not what a policy does again in each period. The caller holds mu.
func (s *Supervisor) noteDecision(d engine.Decision) {
	s.decided = append(s.decided, d)
	if (d.Policy != "" || d.Fault) && !d.IsRepeat && !s.dryRun && len(s.unjournalled) < maxUnjournalled {
		change := s.workspace.Entry("", state.ActionDecide, d.Describe())
		if d.Fault {
			change.Entry.Event = state.Failed
		}
		s.unjournalled = append(s.unjournalled, change)
	}
}

// Run returns when ctx ends, once the last changes are stored. It calls decided from one goroutine.
func (s *Supervisor) Run(ctx context.Context, decided func(engine.Decision)) error {
	var background sync.WaitGroup
	acting, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	stopServing := func() {}
	if s.workspace.Member != nil {
		stopServing = s.peers.serveMembers(ctx)
		background.Go(func() { s.keepOwnership(ctx) })
	}
	alarm, rates := time.NewTimer(0), time.NewTicker(reloadRatesEvery)
	defer alarm.Stop()
	defer rates.Stop()
	var (
		save      <-chan time.Time
		lastFault string
	)
	for {
		select {
		case <-ctx.Done():
			grace := time.AfterFunc(commandsGrace, func() { giveUp(errStopping) })
			stopServing()
			background.Wait()
			grace.Stop()
			s.reportDecisions(decided)
			return s.save(context.WithoutCancel(ctx))
		case <-rates.C:
			// A file that is being rewritten is read again next time.
			if fresh, err := s.workspace.Config.Settings.Rates(s.workspace.Dir); err == nil {
				s.update(func() { s.world.rates = fresh })
			}
		case <-save:
			save = nil
			err := s.save(ctx)
			if err != nil {
				save = time.After(time.Second)
			}
			if err != nil && err.Error() != lastFault && ctx.Err() == nil {
				decided(engine.Decision{Time: s.workspace.Now(), Text: "the managers' demand cannot be stored: " + err.Error(), Fault: true})
			}
			lastFault = phrase.OfError(err)
		case <-alarm.C:
		case <-s.updated:
		}
		wake, isChanged := s.advance(ctx, acting, &background)
		s.reportDecisions(decided)
		alarm.Stop()
		if !wake.IsZero() {
			alarm.Reset(wake.Sub(s.workspace.Now()))
		}
		if isChanged && save == nil {
			save = time.After(saveEvery)
		}
	}
}

// reportDecisions calls decided, without holding mu, for each decision since the last call.
func (s *Supervisor) reportDecisions(decided func(engine.Decision)) {
	s.mu.Lock()
	decisions := s.decided
	s.decided = nil
	s.mu.Unlock()
	for _, decision := range decisions {
		decided(decision)
	}
}

// advance starts all that is due, and returns when to call it next. Sensor reads end with ctx. Commands end with acting,
// which lasts a little longer.
func (s *Supervisor) advance(ctx, acting context.Context, background *sync.WaitGroup) (wake time.Time, isChanged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine == nil {
		return wake, false
	}
	now := s.workspace.Now()
	for _, name := range s.engine.Due(now) {
		if reads, errs := s.engine.SensorReads(name); len(reads) == 0 {
			s.engine.Cycle(now, name)
		} else {
			background.Go(func() { s.readAndCycle(ctx, name, reads, errs) })
		}
	}
	for _, command := range s.world.commands {
		s.startCommand(acting, background, command)
	}
	s.world.commands = nil
	if s.workspace.Member != nil {
		s.peers.sendBatches(ctx, background)
	}
	return s.engine.Wake(), s.engine.HasChanges() || len(s.unjournalled) > 0
}

// readAndCycle reads a manager's sensors, and then runs its cycle. It runs in the background, so a slow sensor delays only
// its own manager.
func (s *Supervisor) readAndCycle(ctx context.Context, name string, reads []*policy.Sensor, errs []error) {
	var reading sync.WaitGroup
	samples := make([]engine.Sample, len(reads))
	for i, read := range reads {
		if err := s.slots.Acquire(ctx, 1); err != nil {
			break
		}
		reading.Go(func() {
			defer s.slots.Release(1)
			samples[i].Err = errs[i]
			if errs[i] == nil {
				samples[i].Value, samples[i].Err = sensor.Read(ctx, read, s.workspace.Dir)
			}
			samples[i].At = s.workspace.Now()
		})
	}
	reading.Wait()
	s.update(func() {
		// A reading that was cut short says nothing of the object.
		if ctx.Err() != nil || !s.engine.Has(name) {
			return
		}
		for i, read := range reads {
			s.world.samples[sampleKey{name, read.Name}] = samples[i]
			s.peers.shareSample(name, read.Name, samples[i])
		}
		s.engine.Cycle(s.workspace.Now(), name)
	})
}

func (s *Supervisor) save(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	return s.store(ctx, "", "")
}

// store writes the changed managers to the state. If the write fails, the changes are kept for the next attempt. A summary
// goes into the history. The caller holds saving.
func (s *Supervisor) store(ctx context.Context, user, summary string) error {
	if s.dryRun {
		s.DryRunState()
		return nil
	}
	var givenUp []string
	s.mu.Lock()
	if s.engine != nil {
		maps.Copy(s.unsaved, s.engine.Changes())
		if s.workspace.Member != nil {
			givenUp = s.setOwners()
		}
	}
	decisions := len(s.unjournalled)
	entries := slices.Clone(s.unjournalled)
	s.mu.Unlock()
	if summary != "" {
		entries = append(entries, s.workspace.Entry("", state.ActionManage, summary))
		entries[decisions].Entry.User = user
	}
	if len(s.unsaved)+len(entries) > 0 {
		if err := ledger.SaveManagers(ctx, s.workspace, s.unsaved, s.owned.terms, entries); err != nil {
			return err
		}
	}
	clear(s.unsaved)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unjournalled = s.unjournalled[decisions:]
	for _, name := range givenUp {
		delete(s.owned.terms, name)
	}
	return nil
}

// DryRunState returns the managers as a dry run would have stored them by now.
func (s *Supervisor) DryRunState() map[string]state.Manager {
	s.mu.Lock()
	defer s.mu.Unlock()
	managers := map[string]state.Manager{}
	maps.Copy(managers, s.saved)
	if s.engine != nil {
		for name, m := range s.engine.Changes() {
			delete(managers, name)
			if m != nil {
				managers[name] = *m
			}
		}
	}
	s.saved = managers
	return managers
}

// Statuses returns the status of each manager, in order of name.
func (s *Supervisor) Statuses() []engine.Status {
	if s.workspace.Member != nil && s.workspace.Config.Management != nil {
		return s.peers.gatherStatuses()
	}
	return s.knownStatuses()
}

func (s *Supervisor) knownStatuses() []engine.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine == nil {
		return []engine.Status{}
	}
	statuses := s.engine.Statuses(s.workspace.Now())
	if s.workspace.Member == nil {
		return statuses
	}
	for i := range statuses {
		if name := statuses[i].Name; s.engine.Runs(name) {
			statuses[i].Member = s.workspace.Member.Name()
		} else if s.peers.canSendTo(s.engine.Holder(name)) {
			statuses[i].Member = s.engine.Holder(name)
		}
	}
	return statuses
}

// Heat estimates the room as the managers see it. It is false before the first observation.
func (s *Supervisor) Heat() (planner.Heat, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine == nil {
		return planner.Heat{}, false
	}
	return *s.world.estimate(s.engine.Levels()), true
}

// DryRunProblems returns the problems that a dry run's managers would have stored.
func (s *Supervisor) DryRunProblems() []problem.Problem {
	return manager.Problems(s.workspace.Config, s.DryRunState())
}

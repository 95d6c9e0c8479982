package daemon

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

const (
	keptDecisions = 200
	// eventBacklog is how far a subscriber may fall behind. It has room for a decision of each of a few thousand managers.
	eventBacklog = 4096
)

// Board holds what a daemon shows of its work. All of it is bounded by the size of the fleet.
type Board struct {
	mu     sync.Mutex
	health Health
	plan   plan
	// recorded has the problems that the last observation found in the state, and planned those of the last full round.
	recorded, planned []problem.Problem
	hazards           []Hazard
	// logged has the problems that have been logged, and still hold.
	logged      map[problem.Problem]bool
	decisions   []engine.Decision
	subscribers map[chan Event]bool
}

// Health is how the daemon is doing.
type Health struct {
	Started, Loaded time.Time
	// Observed is when the last observation began, and FullRound when a round that could stop nodes last ended.
	Observed, FullRound time.Time
	ObservationTook     time.Duration
	// Problems are the last observation's. Board.Problems has all.
	Problems    []problem.Problem
	ReloadError string
	// Energy is from the last reading of the sensors, or nil if that was not recorded.
	Energy *metrics.Energy
	// These count from the start. Discarded observations were overlapped, and so served no full round.
	Rounds, Discarded, StepsDone, StepsFailed, Decisions int

	observing, switching, managers, membership string
}

// Fault is why the last observation or round failed, the managers ended, or the member has no work.
func (h Health) Fault() string { return cmp.Or(h.membership, h.observing, h.switching, h.managers) }

// Event is something that has happened. Its Data is fit for JSON.
type Event struct {
	Name string
	Data any
}

// Health returns a copy.
func (b *Board) Health() Health {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.health
}

// Decisions returns the last ones, oldest first.
func (b *Board) Decisions() []engine.Decision {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]engine.Decision{}, b.decisions...)
}

// Subscribe gives the events from now until cancel. The channel is closed if its reader falls behind.
func (b *Board) Subscribe() (events <-chan Event, cancel func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[chan Event]bool{}
	}
	c := make(chan Event, eventBacklog)
	b.subscribers[c] = true
	return c, func() { b.update(func() { delete(b.subscribers, c) }) }
}

func (b *Board) update(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
}

func (b *Board) publish(name string, data any) { b.update(func() { b.send(name, data) }) }

func (b *Board) send(name string, data any) {
	for c := range b.subscribers {
		select {
		case c <- Event{name, data}:
		default:
			close(c)
			delete(b.subscribers, c)
		}
	}
}

// fail sets or clears one of the faults in Health, and logs it when it is new.
func (d *Daemon) fail(fault *string, err error) {
	isNew := false
	d.Board.update(func() { isNew, *fault = *fault != phrase.OfError(err), phrase.OfError(err) })
	if isNew && err != nil {
		d.Log.Error("failing", "error", err)
	}
}

func (b *Board) postReload(err error) {
	b.update(func() {
		b.health.ReloadError = phrase.OfError(err)
		if err == nil {
			b.health.Loaded = time.Now()
		}
		b.send("reload", map[string]string{"error": phrase.OfError(err)})
	})
}

func (b *Board) postObservation(o *observe.Observation, recorded []problem.Problem) {
	b.update(func() {
		b.health.Observed, b.health.ObservationTook, b.health.Problems, b.recorded = o.At, o.Took, o.Problems, recorded
	})
}

func (b *Board) postDiscarded() { b.update(func() { b.health.Discarded++ }) }

func (b *Board) postDecision(decision engine.Decision) {
	b.update(func() {
		b.health.Decisions++
		b.decisions = append(b.decisions[max(len(b.decisions)+1-keptDecisions, 0):], decision)
		b.send("decision", decision)
	})
}

// Problems returns all that the daemon knows of.
func (b *Board) Problems() []problem.Problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	problems := slices.Concat(b.health.Problems, b.planned, b.recorded)
	if fault := b.health.Fault(); fault != "" {
		problems = append(problems, problem.New(problem.Run, problem.TheRun, fault))
	}
	if b.health.ReloadError != "" {
		problems = append(problems, problem.New(problem.Run, "the reload", b.health.ReloadError))
	}
	return problems
}

// postRound returns what to log: the problems and the hazards that the last full round did not have.
func (b *Board) postRound(round control.Round, isFull bool) (news []problem.Problem) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.health.Rounds++
	if !isFull || round.Err != nil {
		return nil
	}
	isNoHazard := func(p problem.Problem) bool { return p.Kind != problem.Hazard }
	planned := collect.Filter(round.Problems(), func(p problem.Problem) bool { return p.Kind != problem.Run })
	toLog, hazards := collect.Filter(slices.Concat(planned, round.Observation.Problems), isNoHazard), []Hazard{}
	for _, h := range round.Proposal.Hazards {
		hazards = append(hazards, Hazard{string(h.Name), h.Detail, h.Withheld})
		toLog = append(toLog, problem.New(problem.Hazard, string(h.Name), h.Detail))
	}
	logged := collect.Set(toLog)
	if !maps.Equal(logged, b.logged) {
		b.sendProgress()
	}
	news = collect.Filter(toLog, func(p problem.Problem) bool { return !b.logged[p] })
	b.planned, b.hazards, b.logged, b.health.FullRound = planned, hazards, logged, time.Now()
	return news
}

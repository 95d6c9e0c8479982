package daemon

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/managers/engine"
)

const (
	keptDecisions = 200
	// eventBacklog is how far a subscriber may fall behind. It has room for a decision of each of a few thousand managers.
	eventBacklog = 4096
)

// Board holds what a daemon shows of its work. All of it is bounded by the size of the fleet.
type Board struct {
	posting     sync.Mutex
	health      Health
	plan        plan
	problems    []problem
	decisions   []engine.Decision
	subscribers map[chan Event]bool
}

// Health is how the daemon is doing.
type Health struct {
	Started, Loaded time.Time
	// Observed is when the last observation began, and FullRound when a round that could stop nodes last ended.
	Observed, FullRound time.Time
	ObservationTook     time.Duration
	Troubles            []control.Trouble
	ReloadError         string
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
	b.posting.Lock()
	defer b.posting.Unlock()
	return b.health
}

// Decisions returns the last ones, oldest first.
func (b *Board) Decisions() []engine.Decision {
	b.posting.Lock()
	defer b.posting.Unlock()
	return append([]engine.Decision{}, b.decisions...)
}

// Subscribe gives the events from now until cancel. The channel is closed if its reader falls behind.
func (b *Board) Subscribe() (events <-chan Event, cancel func()) {
	b.posting.Lock()
	defer b.posting.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[chan Event]bool{}
	}
	c := make(chan Event, eventBacklog)
	b.subscribers[c] = true
	return c, func() { b.post(func() { delete(b.subscribers, c) }) }
}

func (b *Board) post(edit func()) {
	b.posting.Lock()
	defer b.posting.Unlock()
	edit()
}

func (b *Board) publish(name string, data any) { b.post(func() { b.send(name, data) }) }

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

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// fail sets or clears one of the faults in Health, and logs it when it is new.
func (d *Daemon) fail(fault *string, err error) {
	isNew := false
	d.post(func() { isNew, *fault = *fault != text(err), text(err) })
	if isNew && err != nil {
		d.Log.Error("failing", "error", err)
	}
}

func (b *Board) postReload(err error) {
	b.post(func() {
		b.health.ReloadError = text(err)
		if err == nil {
			b.health.Loaded = time.Now()
		}
		b.send("reload", map[string]string{"error": text(err)})
	})
}

func (b *Board) postObservation(o *control.Observation) {
	b.post(func() { b.health.Observed, b.health.ObservationTook, b.health.Troubles = o.At, o.Took, o.Troubles })
}

func (b *Board) postDiscarded() { b.post(func() { b.health.Discarded++ }) }

func (b *Board) postDecision(decision engine.Decision) {
	b.post(func() {
		b.health.Decisions++
		b.decisions = append(b.decisions[max(len(b.decisions)+1-keptDecisions, 0):], decision)
		b.send("decision", decision)
	})
}

// problem is an unmet demand, a hazard or a trouble.
type problem struct {
	kind, name, reason string
	withheld           bool
}

const (
	unmetDemand = "unmet demand"
	hazard      = "hazard"
)

// postRound returns the problems that the last full round did not have.
func (b *Board) postRound(round control.Round, isFull bool) (news []problem) {
	b.posting.Lock()
	defer b.posting.Unlock()
	p := round.Proposal
	b.health.Rounds++
	if !isFull || round.Err != nil {
		return nil
	}
	var problems []problem
	unmet := p.Unmet
	if round.Result != nil {
		unmet = round.Result.Final.Unmet
	}
	for _, u := range unmet {
		problems = append(problems, problem{kind: unmetDemand, name: u.Demand, reason: u.Reason})
	}
	for _, h := range p.Hazards {
		problems = append(problems, problem{hazard, string(h.Name), h.Detail, h.Withheld})
	}
	for _, trouble := range round.Observation.Troubles {
		problems = append(problems, problem{kind: "trouble", name: trouble.Source, reason: trouble.Detail})
	}
	known := map[problem]bool{}
	for _, old := range b.problems {
		known[old] = true
	}
	if !slices.Equal(b.problems, problems) {
		b.sendProgress()
	}
	b.problems, b.health.FullRound = problems, time.Now()
	return slices.DeleteFunc(slices.Clone(problems), func(p problem) bool { return known[p] })
}

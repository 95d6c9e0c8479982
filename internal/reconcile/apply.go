package reconcile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// Run is a site whose run lock is held. Nothing else can switch a node.
type Run struct {
	*Site
	// Unlock ends the run. It may be called more than once.
	Unlock func()
}

// Lock takes the run lock for a command, and waits at most patience for it.
func (s *Site) Lock(ctx context.Context, command string, patience time.Duration) (*Run, error) {
	host, _ := os.Hostname() // Only to tell a person where to look.
	holder := fmt.Sprintf("%s by %s, pid %d on %s, since %s", command, s.User, os.Getpid(), host, formatTime(s.Now()))
	unlock, err := s.store.Lock(ctx, holder, patience)
	if err != nil {
		return nil, err
	}
	return &Run{s, sync.OnceFunc(func() { _ = unlock() })}, nil // It is freed on exit in any case.
}

// Watcher is told how an apply is going, from one goroutine.
type Watcher interface {
	// Planned is called for the first plan and for each that replaces it.
	Planned(*planner.Plan)
	Reported(executor.Report)
	// Draining is called when no more steps will begin.
	Draining(underWay int)
}

// Result is what an apply did.
type Result struct {
	// Ended has the last report of each step that began, in the order in which they ended.
	Ended []executor.Report
	// Final is the last plan, whose Why and Unmet tell how things were left.
	Final *planner.Plan
	// NotDone lists the approved steps that never began.
	NotDone []planner.Step
	// UnderWay lists the nodes whose steps were left to the next run.
	UnderWay []fleet.NodeID
	// LeftOn lists the nodes that the approved plan would not have left on, or
	// that were started in vain.
	LeftOn      []fleet.NodeID
	Interrupted bool
	// Draw is the fleet's, by the declared watts, with the nodes as they were left.
	Draw fleet.Milliwatts
	Took time.Duration
	// Err is what ended the apply early, such as a journal that cannot be written.
	Err error
}

// IsComplete reports whether every demand is met and nothing went wrong.
func (r *Result) IsComplete() bool {
	for _, report := range r.Ended {
		if report.Outcome == executor.Failed {
			return false
		}
	}
	return !r.Interrupted && r.Err == nil && len(r.Final.Unmet) == 0
}

// Apply carries out a proposal. Once drain is closed no more steps begin; once
// ctx ends it returns at once, and leaves the steps under way to the next run.
// An error means that nothing was switched.
func (r *Run) Apply(ctx context.Context, drain <-chan struct{}, p *Proposal, watcher Watcher) (*Result, error) {
	if err := r.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.Applied = true
		return r.abandonedStops(p), nil
	}); err != nil {
		return nil, err
	}
	d := &driver{
		Run: r, approved: p, watcher: watcher, replies: make(chan executor.Reply, len(r.Fleet.Nodes)),
		stops: approvedStops(p.Plan), started: map[fleet.NodeID]bool{},
		executor: executor.New(executor.Config{
			Fleet: r.Fleet, Nodes: p.Input.Nodes, Pace: p.pace(r.Site.Site), Poll: r.devices.polls(),
		}),
	}
	d.began = r.Now()
	d.load(p.Plan)
	d.loop(ctx, drain)
	d.commands.Wait()
	d.result.Took = r.Now().Sub(d.began)
	d.result.Err = errors.Join(d.result.Err, d.executor.Err())
	d.sumUp()
	return &d.result, nil
}

// driver runs the executor against the providers, the store and the clock.
type driver struct {
	*Run
	began    time.Time
	approved *Proposal
	watcher  Watcher
	executor *executor.Executor
	commands sync.WaitGroup
	// replies has room for one from each node, so that no command waits to give its own.
	replies chan executor.Reply
	// stops holds the approved stops, and started the nodes that this run brought up.
	stops, started map[fleet.NodeID]bool
	result         Result
}

// now is the executor's clock. It only ever runs on, whatever is done to the wall clock meanwhile.
func (d *driver) now() time.Time { return d.began.Round(0).Add(d.Now().Sub(d.began)) }

func (d *driver) load(plan *planner.Plan) {
	d.executor.Load(plan)
	d.result.Final = plan
	d.watcher.Planned(plan)
}

func (d *driver) loop(ctx context.Context, drain <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-drain:
			drain, d.result.Interrupted = nil, true
			d.executor.Drain()
			d.watcher.Draining(d.executor.UnderWay())
		default:
		}
		if d.executor.NeedsPlan() {
			d.replan()
		}
		commands, wake := d.executor.Next(d.now())
		for _, command := range commands {
			d.dispatch(ctx, command)
		}
		if timer.Stop(); !wake.IsZero() {
			timer.Reset(wake.Sub(d.now()))
		}
		if d.executor.IsFinished() {
			return
		}
		select {
		case reply := <-d.replies:
			d.executor.Handle(d.now(), reply)
			// Failures come in bursts, and one new plan does for all of them.
			for range len(d.replies) {
				d.executor.Handle(d.now(), <-d.replies)
			}
		case <-timer.C:
		case <-drain:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			d.result.Interrupted = true
			return
		}
	}
}

// replan goes round what has failed. It may start other nodes, but it stops
// none that the approved plan would have left on.
func (d *driver) replan() {
	in := d.approved.Input
	in.Nodes = d.executor.Statuses()
	for id := range in.Nodes {
		if !d.mayStop(fleet.NodeID(id)) {
			in.Nodes[id].Spared = "its stop was not approved"
		}
	}
	plan, err := planner.Make(in)
	if err != nil {
		d.result.Err = err
		d.executor.Drain()
		return
	}
	d.load(plan)
}

// mayStop reports whether the node's stop was approved, or it is on only
// because this run went beyond the approved plan.
func (d *driver) mayStop(id fleet.NodeID) bool {
	return d.stops[id] || d.started[id] && !d.approved.Keeps(id)
}

func (d *driver) sumUp() {
	type move struct {
		node   fleet.NodeID
		action planner.Action
	}
	began := map[move]bool{}
	for _, report := range d.result.Ended {
		began[move{report.Step.Node, report.Step.Action}] = true
	}
	statuses := d.executor.Statuses()
	for _, step := range d.approved.Steps {
		if step.Action != planner.Wait && !began[move{step.Node, step.Action}] && statuses[step.Node].Phase == planner.Steady {
			d.result.NotDone = append(d.result.NotDone, step)
		}
	}
	for i, status := range statuses {
		id, node := fleet.NodeID(i), &d.Fleet.Nodes[i]
		if status.Phase == planner.Starting || status.Phase == planner.Stopping && status.Power == fleet.On {
			d.result.UnderWay = append(d.result.UnderWay, id)
		}
		if d.result.Draw += node.Draw(status.Power); status.Power != fleet.On {
			continue
		}
		cause := d.result.Final.Why[id].Cause
		if d.mayStop(id) && cause != planner.Demanded && cause != planner.NeededToRun ||
			d.started[id] && cause == planner.Stuck {
			d.result.LeftOn = append(d.result.LeftOn, id)
		}
	}
}

// approvedStops returns the nodes that a plan stops.
func approvedStops(plan *planner.Plan) map[fleet.NodeID]bool {
	stops := map[fleet.NodeID]bool{}
	for _, step := range plan.Steps {
		if step.Action == planner.Stop {
			stops[step.Node] = true
		}
	}
	return stops
}

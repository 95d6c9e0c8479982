package simulate

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/pqueue"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

var (
	errInjected = errors.New("an injected failure")
	errHasWork  = errors.New("it has work")
)

// devices stands in for the power devices. It answers the executor's commands, and injects the scenario's failures.
type devices struct {
	run *run
	// events holds the end of each start, stop and migration, and the beginning and end of each failure.
	events pqueue.Queue[time.Duration, func()]
	// wake is when the executor next wants to be called.
	wake   time.Duration
	random *rand.Rand
}

// nextEvent returns the time of the first event, or never.
func (d *devices) nextEvent() time.Duration {
	if d.events.Len() == 0 {
		return never
	}
	at, _ := d.events.Peek()
	return at
}

// start gives each machine its state at time 0, and schedules the failures to read it.
func (d *devices) start() {
	r := d.run
	for i := range r.machines {
		state := providers.On
		if r.scenario.StartsOff && r.input.Baseline == "" && !r.fleet.Nodes[i].AlwaysOn {
			state = providers.Off
		}
		r.setState(fleet.NodeID(i), state)
	}
	for _, f := range r.scenario.Failures {
		for _, id := range f.Nodes {
			if f.Kind != scenario.FailsToRead || d.random.Float64() >= f.Chance {
				continue
			}
			d.events.Push(f.From, func() { r.addReadFailures(id, 1) })
			if f.Until > 0 {
				d.events.Push(f.Until, func() { r.addReadFailures(id, -1) })
			}
		}
	}
}

// drawFailure draws at random whether a command of some kind fails on one of the nodes.
func (d *devices) drawFailure(kind string, ids ...fleet.NodeID) bool {
	now := d.run.now
	return slices.ContainsFunc(d.run.scenario.Failures, func(f scenario.Failure) bool {
		hasNode := slices.ContainsFunc(ids, func(id fleet.NodeID) bool { return nodeset.Has(f.Nodes, id) })
		return f.Kind == kind && hasNode && now >= f.From && (f.Until == 0 || now < f.Until) && d.random.Float64() < f.Chance
	})
}

// advance handles the events that are due.
func (d *devices) advance() {
	for d.nextEvent() <= d.run.now {
		_, happen := d.events.Pop()
		happen()
	}
	// The executor ends its steps before anything else runs, so that the controller knows of each node that is up.
	d.execute()
}

// execute answers the executor's commands until the executor has to wait.
func (d *devices) execute() {
	r, e := d.run, d.run.controller.Executor
	for {
		commands, wake := e.Next(r.clock())
		d.wake = r.simulatedTime(wake)
		if len(commands) == 0 {
			return
		}
		for _, command := range commands {
			switch command.Kind {
			case executor.Send:
				d.send(command)
			case executor.Move:
				r.guests.move(command)
			default:
				e.Handle(r.clock(), d.answer(command))
			}
		}
	}
}

func (d *devices) answer(command executor.Command) executor.Reply {
	r, reply := d.run, executor.Reply{Node: command.Node, VM: command.VM}
	switch command.Kind {
	case executor.Read:
		reply.State = r.sightings[command.Node].State
		if reply.State == providers.Unknown {
			reply.Err = errInjected
		}
	case executor.Clear:
		if m := &r.machines[command.Node]; m.load > 0 || m.guests > 0 {
			reply.Err = errHasWork
		}
	case executor.Journal:
		r.controller.Journal(r.clock(), command.Report)
		if command.Report.Outcome == executor.Failed {
			r.result.FailedSteps++
			if command.Report.Step.Action == planner.Start {
				r.machines[command.Report.Step.Node].hasFailedToStart, r.systemsOutdated = true, true
			}
		}
		// The executor asks for a plan itself if a VM's step goes wrong.
		r.planOutdated = r.planOutdated || command.Report.Outcome.Ends() && command.VM == ""
	}
	return reply
}

// send carries out a power command. It replies once the machine has reached the new state, so the executor needs no polls
// and adds no delay. A command that would pass its deadline gets its reply at once, and then times out.
func (d *devices) send(command executor.Command) {
	r, id, node := d.run, command.Node, &d.run.fleet.Nodes[command.Node]
	reply := func(err error) { r.controller.Executor.Handle(r.clock(), executor.Reply{Node: id, Err: err}) }
	during, after, takes, failure := providers.Stopping, providers.Off, node.StopTakes, scenario.FailsToStop
	switch command.Operation {
	case fleet.PowerOn:
		during, after, takes, failure = providers.Starting, providers.On, node.StartTakes, scenario.FailsToStart
	case fleet.Cut:
		takes = 0
	}
	if r.machines[id].readFailures > 0 || d.drawFailure(failure, id) {
		reply(errInjected)
		return
	}
	r.setState(id, during)
	if after == providers.Off {
		r.result.Stops++
	} else {
		r.result.Starts++
	}
	if after == providers.On && d.drawFailure(scenario.FailsToBoot, id) {
		reply(nil)
		return
	}
	arrive := func() {
		// A cut may have come first.
		if r.machines[id].state == during {
			r.setState(id, after)
		}
	}
	switch {
	case takes == 0:
		arrive()
		reply(nil)
	case r.now+takes > r.simulatedTime(command.Deadline):
		d.events.Push(r.now+takes, arrive)
		reply(nil)
	default:
		d.events.Push(r.now+takes, func() {
			arrive()
			reply(nil)
		})
	}
}

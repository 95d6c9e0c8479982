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
	"github.com/napctl/napctl/providers"
)

var (
	errInjected = errors.New("an injected failure")
	errHasWork  = errors.New("it has work")
)

// devices answers the executor.
type devices struct {
	// events holds the ends of starts, stops and migrations, and the bounds of failures.
	events pqueue.Queue[time.Duration, func()]
	// wake is the executor's.
	wake   time.Duration
	random *rand.Rand
}

func (d *devices) next() time.Duration {
	if d.events.Len() == 0 {
		return d.wake
	}
	at, _ := d.events.Peek()
	return min(at, d.wake)
}

func (r *run) plugIn() {
	r.devices = devices{wake: never, random: rand.New(rand.NewPCG(r.Seed, 0))}
	for i := range r.machines {
		state := providers.On
		if r.StartsOff && r.Baseline == "" && !r.fleet.Nodes[i].AlwaysOn {
			state = providers.Off
		}
		r.setState(fleet.NodeID(i), state)
	}
	for _, f := range r.Failures {
		for _, id := range f.Nodes {
			if f.Kind != scenario.FailsToRead || r.devices.random.Float64() >= f.Chance {
				continue
			}
			r.devices.events.Push(f.From, func() { r.mute(id, 1) })
			if f.Until > 0 {
				r.devices.events.Push(f.Until, func() { r.mute(id, -1) })
			}
		}
	}
}

func (r *run) mute(id fleet.NodeID, by int) {
	r.machines[id].readFailures += by
	r.machineChanged(id)
}

func (r *run) fails(kind string, ids ...fleet.NodeID) bool {
	return slices.ContainsFunc(r.Failures, func(f scenario.Failure) bool {
		isOfIt := slices.ContainsFunc(ids, func(id fleet.NodeID) bool { return nodeset.Has(f.Nodes, id) })
		return f.Kind == kind && isOfIt && r.now >= f.From && (f.Until == 0 || r.now < f.Until) && r.devices.random.Float64() < f.Chance
	})
}

func (r *run) finishMoves() {
	for events := &r.devices.events; events.Len() > 0; {
		if at, _ := events.Peek(); at > r.now {
			break
		}
		_, happen := events.Pop()
		happen()
	}
	// The steps end before anything else looks, so that a node which is up is also known to be.
	r.execute()
}

// execute answers the executor until it has to wait.
func (r *run) execute() {
	for e := r.controller.Executor; ; {
		commands, wake := e.Next(r.clock())
		r.devices.wake = r.simulatedTime(wake)
		if len(commands) == 0 {
			return
		}
		for _, command := range commands {
			switch command.Kind {
			case executor.Send:
				r.send(command)
			case executor.Move:
				r.guests.move(command)
			default:
				e.Handle(r.clock(), r.answer(command))
			}
		}
	}
}

func (r *run) answer(command executor.Command) executor.Reply {
	reply := executor.Reply{Node: command.Node, VM: command.VM}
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
		}
		// The executor asks for a plan itself if a VM's step goes wrong.
		r.planOutdated = r.planOutdated || command.Report.Outcome.Ends() && command.VM == ""
	}
	return reply
}

// send replies once the machine has got there, which saves the polls and adds none of their delay.
func (r *run) send(command executor.Command) {
	id, node := command.Node, &r.fleet.Nodes[command.Node]
	reply := func(err error) { r.controller.Executor.Handle(r.clock(), executor.Reply{Node: id, Err: err}) }
	during, after, takes, failure := providers.Stopping, providers.Off, node.StopTakes, scenario.FailsToStop
	switch command.Operation {
	case fleet.PowerOn:
		during, after, takes, failure = providers.Starting, providers.On, node.StartTakes, scenario.FailsToStart
	case fleet.Cut:
		takes = 0
	}
	if r.machines[id].readFailures > 0 || r.fails(failure, id) {
		reply(errInjected)
		return
	}
	if after == providers.Off {
		r.result.Stops++
	} else if r.result.Starts++; r.fails(scenario.FailsToBoot, id) {
		r.setState(id, during)
		reply(nil)
		return
	}
	r.setState(id, during)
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
		r.devices.events.Push(r.now+takes, arrive)
		reply(nil)
	default:
		r.devices.events.Push(r.now+takes, func() {
			arrive()
			reply(nil)
		})
	}
}

package simulate

import (
	"errors"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

const bytesPerGB = 1 << 30

var (
	errNoAnswer = errors.New("the simulated hypervisor does not answer")
	errTimedOut = errors.New("migration_takes is longer than the placement's timeout")
)

func (g *guests) isReachable(id fleet.NodeID) bool {
	return id == fleet.Nowhere || g.run.machines[id].state == providers.On && g.run.machines[id].readFailures == 0
}

// list reports a host's VMs to the controller. Like a real hypervisor it reports counters of CPU time, and not the trace.
func (g *guests) list(id fleet.NodeID) {
	g.run.planOutdated = true
	if !g.isReachable(id) {
		g.run.controller.List(id, nil, errNoAnswer)
		return
	}
	h := &g.hosts[id]
	listed := make([]providers.Guest, 0, len(h.running)+len(h.arriving))
	for _, v := range h.running {
		seen := v.declared()
		seen.Running, seen.CPUTime = true, v.cpuTime
		listed = append(listed, seen)
	}
	for _, v := range h.arriving {
		listed = append(listed, v.declared())
	}
	g.run.controller.List(id, listed, nil)
}

func (v *guest) declared() providers.Guest {
	return providers.Guest{Name: v.Name, Active: true, CPUs: v.Size[fleet.Cores], Quota: v.quota, MemoryBytes: v.Size[fleet.MemoryGB] * bytesPerGB / fleet.Unit}
}

// move carries out a step of a VM. Only a migration takes time.
func (g *guests) move(command executor.Command) {
	r, step, v := g.run, command.Report.Step, g.byName[command.VM]
	reply := func(err error) {
		r.controller.Executor.Handle(r.clock(), executor.Reply{Node: command.Node, VM: command.VM, Err: err})
	}
	if !g.isReachable(step.Node) || !g.isReachable(v.host) {
		reply(errNoAnswer)
		return
	}
	switch step.Action {
	case planner.Migrate:
		g.migrate(v, step.Node, reply)
		return
	case planner.StopVM:
		g.put(v, fleet.Nowhere)
	case planner.StartVM:
		v.quota = step.Quota
		g.put(v, step.Node)
	default:
		g.change(v.host, func(*host) { v.quota = step.Quota })
	}
	reply(nil)
}

// migrate starts a migration. The VM runs on its source until the migration ends. A migration that fails takes as long as
// one that works.
func (g *guests) migrate(v *guest, to fleet.NodeID, reply func(error)) {
	r, placement := g.run, g.run.config.Placement
	var err error
	if placement.MigrationTakes > placement.Timeout {
		err = errTimedOut
	} else if r.devices.drawFailure(scenario.FailsToMigrate, v.host, to) {
		err = errInjected
	}
	g.counts.migrating++
	r.result.Earned.Penalties += placement.Penalty(v.VM).Amount()
	g.change(to, func(h *host) { h.arriving = append(h.arriving, v) })
	r.devices.events.Push(r.now+min(placement.MigrationTakes, placement.Timeout), func() {
		g.counts.migrating--
		g.change(to, func(h *host) { h.arriving = without(h.arriving, v) })
		if err == nil {
			r.result.VMs.Migrations++
			g.put(v, to)
		} else {
			r.result.VMs.FailedMigrations++
		}
		reply(err)
	})
}

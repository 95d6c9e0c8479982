// Package control is the road from a configuration to the hardware: it observes the fleet, gathers demand,
// plans, and drives the executor against the providers and the store. apply, cron, the daemon and the simulator all take it.
//
// # The road
//
// Read these in order. Each stage hands a value to the next.
//
//	[Site]         A configuration with its state and its devices, from [Open]. site.go
//	[Observation]  The devices are read (observe.go), the records brought up to date (remember.go), and
//	               each node is judged (judge.go). [Recall] and [WhatIf] make one without a device, and scope.go one of a few nodes.
//	[Request]      With the demand (demand*.go, queues.go, lead.go) it becomes the planner's input. request.go
//	[Proposal]     The plan, less what timers.go and hazard.go withhold. propose.go; byhand.go for a stop or a
//	               restart; refresh.go checks one that was saved or has waited at a prompt.
//	[Run]          Holds the run lock (lock.go), and begins (apply.go) if admit.go allows. driver.go feeds the executor, command.go
//	               carries out what it asks, journal.go records it, and replan.go goes round what fails.
//	[Result]       What was done, and what was left. result.go
//
// A [Round] is one pass with nobody watching: round.go for cron, and round_daemon.go, renew.go and cue.go for the
// daemon. [Virtual] is the same in memory, on the simulator's clock. emergency.go takes over from any of them.
//
// # What keeps the wrong node on
//
// The planner keeps the rules for the fleet as it is told it. So judge.go must call doubt unknown, request.go and
// replan.go say what may be switched, and veto.go looks again just before each command for what has changed since.
// clock.go doubts the time, machines.go which machine is at an address, and troubles.go tells people of such doubts.
//
// # Beside the road
//
//   - What people ask for goes into the ledger, and needs no lock: lease.go, kept.go, slurm.go, release.go, hold.go,
//     mark.go, pause.go, adopt.go, overlay.go and managers.go. claims.go indexes it by node, and steer*.go finds nodes of a kind.
//   - The state has names, and the configuration changes under it: renamed.go, vanished.go and discover.go.
//   - VMs have their part of each stage in vm_*.go.
//   - These only look: history.go, report.go, draws.go, estimate.go, timeline.go, select.go, connect.go, debug.go and members.go.
//
// # Below
//
// Three internal packages lead to the devices, so that no other package can reach one. crew has a piece of work done
// on the member that has the node, fence claims each command where machines share a state, and panel makes one
// device of a node's power blocks.
package control

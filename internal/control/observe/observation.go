// Package observe finds out how a fleet is: it reads the devices, polls the sources, brings the stored records up to
// date, and judges each node. Whatever is in doubt is judged unknown, which the planner leaves alone.
//
// [Observer.Observe] reads the devices. [LastReadings], [Recall] and [WhatIf] make an observation without them.
package observe

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// Observation is a fleet as it was found.
type Observation struct {
	// Statuses is what the planner is told, and Nodes what a person is. Both are by NodeID.
	Statuses []planner.Status
	Nodes    []Node
	// Guests has every VM that is wanted, or that takes room on a host.
	Guests []planner.Guest
	Ledger *state.Ledger
	// Vanished lists the nodes that left the configuration while they were in use.
	Vanished []Vanished
	Problems []problem.Problem
	// Warnings are for a person who is looking, and are no problem of the site's.
	Warnings []string
	// Waiting has, for each queue that could be read, the jobs that wait for nodes. It is nil if none was asked.
	Waiting map[string][]sources.Backlog
	// TakenOut says why somebody else has taken a node out of its scheduler's service.
	TakenOut map[fleet.NodeID]string
	At       time.Time
	Took     time.Duration
	// OnlyStarts says that the readings are too old to rest a stop on.
	OnlyStarts bool

	Index *workspace.LedgerIndex
	// UnlistedHosts says of each host that may have other guests why that is not known.
	UnlistedHosts map[fleet.NodeID]string
	// unlocated marks the VMs that no host is known to run, and that one may.
	unlocated map[string]bool
	// formerHosts has, by the name of a VM, the node that it was last seen on, if that is no host any more.
	formerHosts map[string]string
	// MovesUnderWay has the steps of VMs that a run under way has yet to end.
	MovesUnderWay []planner.Step
	// jobs has, by node, the jobs that run on it, or why they cannot be listed.
	jobs          map[fleet.NodeID][]string
	SharedDevices map[fleet.NodeID]error
	// avoided says why a manager keeps work off a node.
	avoided map[fleet.NodeID]string
	// notIdle has, by node, the idle check that failed, or why its source cannot vouch for it.
	notIdle []error
	// ClockJump is how far a clock that is in doubt is ahead of At, and noStops is why unattended runs only start nodes.
	ClockJump     time.Duration
	NoStopsReason string
	Lockouts      map[fleet.NodeID]devices.Lockout
	// shown has the nodes that a person has asked about, or is nil for all.
	shown []fleet.NodeID
	// Records, and the keys that they are stored under, are nil where there is no state.
	Records     []state.Record
	RecordNames []string
}

// Node is one node as it was found. Its Power is the device's word, which
// the planner may still treat as unknown.
type Node struct {
	Power fleet.Power
	// Assumed is set when Power rests on the last reading or on a mark, and not on a new reading.
	Assumed bool
	Ready   bool
	// Degraded nodes are on, and are unready, failed to stop or lack their run needs.
	Degraded bool
	// Note says what is out of the ordinary.
	Note string

	// Since is when the node came to have its power, if that is known.
	Since time.Time
	// Drift marks an adopted node that somebody else switched on.
	Drift  bool
	Hold   *state.Hold
	Leases []*state.Lease
	// SchedulerState is in the words of the node's scheduler, and Jobs describes what runs on it. Both come only with a new reading.
	SchedulerState string
	Jobs           []string
	// Measured is empty until Observer.Measure.
	Measured providers.Measurement

	// IsRunning says that its devices read as on, even if it is unknown for another reason. isTwin says that another node has its device.
	IsRunning, SharesDevice bool
	// LacksMember says that the node is unknown only because no member of the cluster had it.
	LacksMember bool
	// neverRead says that there is no reading of the node, new or old.
	neverRead bool
}

// NewObservation begins an observation from a snapshot of the state. No node has a status yet.
func NewObservation(site *config.Site, snapshot state.Snapshot, at time.Time) *Observation {
	n := len(site.Fleet.Nodes)
	o := &Observation{
		Statuses: make([]planner.Status, n), Nodes: make([]Node, n), Ledger: snapshot.Ledger, At: at,
		Vanished: findVanished(site, snapshot, at), Index: workspace.NewLedgerIndex(site, snapshot.Ledger, at),
		Records: make([]state.Record, n), RecordNames: nodestate.RecordKeys(site, snapshot.Nodes), Lockouts: map[fleet.NodeID]devices.Lockout{},
		notIdle: make([]error, n), avoided: manager.Avoided(site, snapshot.Ledger.Managers), Problems: interruptedMaintenance(snapshot.Ledger, at),
	}
	for i, key := range o.RecordNames {
		o.Records[i] = snapshot.Nodes[key]
		nodestate.AdoptByDiscovery(site, &site.Fleet.Nodes[i], &o.Records[i])
	}
	o.findFormerHosts(site, snapshot)
	return o
}

// addLockouts keeps napctl from the devices that have refused its login.
func addLockouts(w *workspace.Workspace, o *Observation) {
	for i, record := range o.Records {
		if nodestate.BackoffApplies(w, record.RefusedLogin, &w.Config.Fleet.Nodes[i]) {
			o.Lockouts[fleet.NodeID(i)] = devices.Lockout{Blocks: devices.Blocks(record.RefusedBlocks), Cause: errors.New(nodestate.DescribeBackoff(record.RefusedLogin))}
		}
	}
}

// Judged is the observation as a source sees it.
func (o *Observation) Judged() sources.Judged {
	return sources.Judged{At: o.At, Ledger: o.Index, Records: o.Records, Statuses: o.Statuses}
}

// Draw returns the fleet's power, by the configured watts.
func (o *Observation) Draw(f *fleet.Fleet) (draw fleet.Milliwatts) {
	for id, status := range o.Statuses {
		draw += f.Nodes[id].Draw(status.DrawsAs())
	}
	return draw
}

func (o *Observation) absentProbes() map[fleet.NodeID]devices.Probe {
	probes := map[fleet.NodeID]devices.Probe{}
	for id, hold := range o.Index.HoldOf {
		if hold.Absent {
			probes[id] = devices.ProbeOf(providers.Off)
		}
	}
	return probes
}

// MayBeWorking reports whether the node cannot be read, and was last seen on.
func (o *Observation) MayBeWorking(id fleet.NodeID) bool {
	return o.Nodes[id].Power == fleet.Unknown && o.Records != nil && o.Records[id].LastSeen == fleet.On
}

// IsStarting reports whether a start of the node was journalled, and has not been seen to end.
func (o *Observation) IsStarting(id fleet.NodeID) bool {
	return o.Records != nil && o.Records[id].Starting
}

// IsUnhealthy reports whether the node is unknown, backed off or degraded.
func (o *Observation) IsUnhealthy(id fleet.NodeID) bool {
	return o.Statuses[id].Power == fleet.Unknown || o.Statuses[id].BackedOff || o.Nodes[id].Degraded
}

// RoutedLease returns the newest running lease of a node that has a route, if there is one.
func (o *Observation) RoutedLease(id fleet.NodeID) *state.Lease {
	for _, lease := range slices.Backward(o.Index.LeasesOf[id]) {
		if lease.Route != nil {
			return lease
		}
	}
	return nil
}

// SharedDeviceError returns the error of the first of some nodes that shares its device.
func (o *Observation) SharedDeviceError(ids []fleet.NodeID) error {
	for _, id := range ids {
		if o.SharedDevices[id] != nil {
			return o.SharedDevices[id]
		}
	}
	return nil
}

// InParallel calls work with each index below n, and waits for them all.
func InParallel(n int, work func(i int)) { wait.All(n, devices.MaxChecks, work) }

// traceNodes reports what has been made of each node that was read.
func (o *Observation) traceNodes(ctx context.Context, w *workspace.Workspace, in scope) {
	if !trace.Enabled() {
		return
	}
	for _, id := range collect.Filter(nodeset.All(w.Config.Fleet), in.has) {
		node, status := o.Nodes[id], o.Statuses[id]
		trace.Printf(trace.WithNode(ctx, w.Config.Fleet.Nodes[id].Name), "observe", "%s", phrase.Join(
			"it counts as "+status.Power.String()+phrase.If(node.Ready, ", ready")+phrase.If(status.Busy, ", busy")+phrase.If(status.Held, ", held")+phrase.If(!status.Adopted, ", not adopted"),
			node.Note))
	}
}

// JobsOn describes the jobs on a node. For a node in no queue block, those are the ones that napctl's wrappers have submitted.
func (o *Observation) JobsOn(id fleet.NodeID) (jobs []string) {
	if len(o.jobs[id]) > 0 {
		return o.jobs[id]
	}
	for _, lease := range o.Index.LeasesOf[id] {
		if lease.Job != "" {
			jobs = append(jobs, queue.DescribeJob(lease.Job, lease.Owner))
		}
	}
	return jobs
}

// DescribeJobs says which jobs a stop of some nodes would kill.
func (o *Observation) DescribeJobs(ids []fleet.NodeID) string {
	var jobs []string
	for _, id := range ids {
		jobs = append(jobs, o.JobsOn(id)...)
	}
	slices.SortFunc(jobs, fleet.CompareNames)
	return "it would kill " + accepted.Summarise(slices.Compact(jobs))
}

// Estimate is the power and the heat of a site as it was observed.
type Estimate struct {
	planner.Heat
	Fleet *fleet.Fleet
	// Thermal is nil without a thermal block.
	Thermal *fleet.Thermal
	Load    float64
	// Draws is by NodeID. An unknown node counts as it was last seen, as in a plan.
	Draws       []fleet.Milliwatts
	On, Unknown []fleet.NodeID
}

// EstimateAt takes every running node at one load, from 0 to 1, and at its slowest level.
func EstimateAt(site *config.Site, o *Observation, load float64) *Estimate {
	e := &Estimate{Fleet: site.Fleet, Thermal: signal.Thermal(site, o.Ledger), Load: load, Draws: make([]fleet.Milliwatts, len(o.Nodes))}
	for _, id := range nodeset.All(site.Fleet) {
		node := &site.Fleet.Nodes[id]
		e.Draws[id] = node.StandbyWatts
		if o.Statuses[id].DrawsAs() == fleet.On {
			e.Draws[id] = node.DrawAt(0, load)
		}
		switch o.Nodes[id].Power {
		case fleet.On:
			e.On = append(e.On, id)
		case fleet.Unknown:
			e.Unknown = append(e.Unknown, id)
		}
	}
	e.Heat = planner.EstimateHeat(site.Fleet, e.Thermal, e.Draws)
	return e
}

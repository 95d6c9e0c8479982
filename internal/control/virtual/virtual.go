// Package virtual is the controller for a simulation: it judges, proposes and executes as the real one does, but in memory.
package virtual

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// Controller is an unattended site for a simulation. Its state is in memory, has seen an apply, and has
// every node adopted. The caller is its clock and its devices, and drives its Executor.
type Controller struct {
	Executor *executor.Executor
	// Due is when Reconsider must be called even if nothing changes, or the zero time.
	Due time.Time
	// Plans counts the runs of the planner.
	Plans int
	// Obstacle says what kept the last plan from meeting the demand or from a stop, if anything did.
	Obstacle string
	// HeldUp has, in order, the nodes under the caps that the last plan has left exceeded. A scheduler gives them no new job.
	HeldUp []fleet.NodeID
	// Rates is what the flexible demands choose by.
	Rates energy.Rates

	workspace   *workspace.Workspace
	gatherer    *propose.Gatherer
	now         time.Time
	o           observe.Observation
	probes      []devices.Probe
	shortcut    *shortcut
	chosenUntil time.Time
	// listings is by node, and nil once a round has taken it.
	listings []*devices.Listing
}

// Sighting is a simulated device's answer.
type Sighting struct {
	State providers.State
	Busy  bool
	// IsAvoided says that a manager keeps work off the node.
	IsAvoided bool
}

var (
	errSimulatedWork  = errors.New("it has work")
	errSimulatedFault = errors.New("the simulated device does not answer")
)

// New begins with no record of any node's power. With planAlways it takes no shortcut, which changes only its speed.
func New(site *config.Site, planAlways bool) *Controller {
	// The caller runs the managers and the schedulers, and hands in their demand as quotas.
	site = new(*site)
	site.Management, site.Queues = nil, nil
	standInForHypervisors(site)
	n := len(site.Fleet.Nodes)
	v := &Controller{gatherer: propose.NewGatherer(site), probes: make([]devices.Probe, n)}
	v.workspace = &workspace.Workspace{Config: site, Options: workspace.Options{Now: func() time.Time { return v.now }}}
	v.o = *observe.NewObservation(site, state.Snapshot{Ledger: &state.Ledger{Applied: true}}, time.Time{})
	poll := map[string]time.Duration{}
	for i := range site.Fleet.Nodes {
		nodestate.SetAdopted(&v.o.Records[i], &site.Fleet.Nodes[i], true)
		for _, device := range site.Fleet.Nodes[i].Devices {
			poll[device.Kind] = time.Second
		}
	}
	v.Executor = executor.New(executor.Config{Fleet: site.Fleet, Nodes: make([]planner.Status, n), Pace: propose.Request{}.Pace(site), Poll: poll})
	if !planAlways {
		v.shortcut = newShortcut(site)
	}
	return v
}

// Journal takes note of a step.
func (v *Controller) Journal(now time.Time, report executor.Report) {
	v.now = now
	if report.Step.Action.IsOfVM() {
		nodestate.EditsForMove(v.workspace, report, now, func(host fleet.NodeID, edit func(*state.Record)) { edit(&v.o.Records[host]) })
	} else {
		nodestate.EditFor(v.workspace, report, true, now)(&v.o.Records[report.Step.Node])
	}
	if report.FailedBoot {
		nodestate.NoteFailedBoot(&v.o.Records[report.Step.Node], &v.workspace.Config.Fleet.Nodes[report.Step.Node])
	}
}

// Reconsider is a full round, for whenever the demand or a node has changed. It leaves any steps with the Executor.
func (v *Controller) Reconsider(now time.Time, seen []Sighting, quotas []sources.Quota) error {
	v.now = now
	if v.Plans > 0 && v.shortcut != nil && v.needsNoPlan(seen, quotas) {
		return nil
	}
	v.observe(seen)
	v.chooseStretches()
	o, plan := &v.o, &planner.Plan{}
	v.Obstacle = workspace.PauseReason(v.workspace.Config, o.Ledger, now)
	if v.Obstacle == "" {
		p, err := v.propose(quotas)
		if err != nil {
			return err
		}
		plan = p.Plan
		v.Executor.Refresh(p.Input.Nodes)
		v.Executor.RefreshGuests(p.Input.Guests)
	}
	v.Executor.Load(plan)
	v.Plans, v.listings = v.Plans+1, nil
	v.Due = propose.NextChange(o, v.gatherer, now.Add(propose.MaxTimeline))
	for i := range o.Records {
		record := &o.Records[i]
		v.dueBy(record.FailedStart.Until)
		v.dueBy(record.FailedStop.Until)
	}
	return nil
}

// chooseStretches looks as far ahead as Due does.
func (v *Controller) chooseStretches() {
	if site := v.workspace.Config; len(site.Flexible) > 0 && !v.now.Before(v.chosenUntil) {
		v.chosenUntil = v.now.Add(propose.MaxTimeline)
		v.o.Ledger.Stretches = schedule.Choose(site, v.o.Ledger.Stretches, &v.Rates, v.now, v.chosenUntil.Add(propose.MaxTimeline))
	}
}

// SetManagersCaps gives the caps that the managers have set. The controller has no managers, and so holds them as a person's.
func (v *Controller) SetManagersCaps(limits []state.Cap) { v.o.Ledger.Caps = limits }

func (v *Controller) dueBy(t time.Time) {
	if t.After(v.now) && (v.Due.IsZero() || t.Before(v.Due)) {
		v.Due = t
	}
}

func (v *Controller) observe(seen []Sighting) {
	o := &v.o
	o.At = v.now
	for i, sighting := range seen {
		p := devices.ProbeOf(sighting.State)
		if sighting.State == providers.Unknown {
			p.Unreadable = errSimulatedFault
		}
		if sighting.Busy {
			p.Busy = errSimulatedWork
		}
		if v.listings != nil {
			p.Listing = v.listings[i]
		}
		v.probes[i] = p
		if !v.Executor.IsUnderWay(fleet.NodeID(i)) {
			nodestate.NoteProbe(v.workspace, &o.Records[i], &v.workspace.Config.Fleet.Nodes[i], p, v.now)
		}
	}
	o.Judge(v.workspace, v.probes, func(id fleet.NodeID, p *devices.Probe) { p.Busy = v.probes[id].Busy })
	o.TakeStepsUnderWay(v.Executor)
	for i, sighting := range seen {
		o.Statuses[i].Avoided = phrase.If(sighting.IsAvoided, "a manager avoids it")
	}
}

// ReadSignals takes a reading of each of the site's signals, and reports whether that has changed any demand.
func (v *Controller) ReadSignals(now time.Time, readings []state.Signal) (hasChanged bool) {
	before := v.o.Ledger.Turn
	signal.Store(v.workspace.Config, v.o.Ledger, readings, now)
	return v.o.Ledger.Turn != before
}

// Signal returns a signal's present value.
func (v *Controller) Signal(now time.Time, name string) (float64, error) {
	return signal.Value(v.workspace.Config, v.o.Ledger, name, now)
}

// Thermal returns the site's thermal model, with its supply as last read.
func (v *Controller) Thermal() *fleet.Thermal { return signal.Thermal(v.workspace.Config, v.o.Ledger) }

// SLAOf returns a VM's SLA at a use of its resources, and at the signals' last values.
func (v *Controller) SLAOf(vm *fleet.VM, use map[string]int64) *fleet.SLA {
	return signal.SLAOf(v.workspace.Config, v.o.Ledger, vm, use)
}

func (v *Controller) propose(quotas []sources.Quota) (*propose.Proposal, error) {
	request := propose.Request{Oversight: propose.Unattended, Simulated: quotas}
	p := &propose.Proposal{Request: request, Input: request.PlannerInput(v.gatherer, &v.o), Observation: &v.o, KeepsToMoves: v.listings == nil}
	if err := p.Solve(v.gatherer); err != nil {
		return nil, err
	}
	if !p.KeepsToMoves {
		p.NotePlacement(v.o.Ledger)
	}
	for i := range v.o.Records {
		if since, changes := p.LingerClock(fleet.NodeID(i)); changes {
			v.o.Records[i].UnneededSince = since
		}
	}
	v.HeldUp = nil
	for _, c := range p.Input.Caps {
		if c.Use(p.Input.Ratings, propose.StatusesAfter(p.Input.Nodes, p.Plan.Steps)).Used > c.Watts {
			v.HeldUp, v.Obstacle = nodeset.Of(v.HeldUp, c.Nodes), fmt.Sprintf("%s stays exceeded, since nodes that cannot be shed hold it up", caps.Subject(c.Name))
		}
	}
	if len(p.Plan.Unmet) > 0 {
		v.Obstacle = fmt.Sprintf("demand %q is unmet: %s", p.Plan.Unmet[0].Demand, p.Plan.Unmet[0].Reason)
	}
	for _, hazard := range collect.Filter(p.Hazards, func(h propose.Hazard) bool { return h.Withheld }) {
		v.Obstacle = fmt.Sprintf("stops are withheld for the hazard %s: %s", hazard.Name, hazard.Detail)
	}
	return p, nil
}

// standInForHypervisors lets any of its hosts start a VM, since no real one can be asked which definitions it has.
// With no VM declared, the hosts are nodes like any other.
func standInForHypervisors(site *config.Site) {
	site.VMs = slices.Clone(site.VMs)
	if len(site.VMs) == 0 {
		site.Placement = nil
	}
	for i := range site.VMs {
		site.VMs[i].HasDefinition = true
	}
}

// List hands the next Reconsider a hypervisor's answer. Only a round with listings looks for steps of VMs:
// those between carry on the steps that the Executor has, as a run does between two observations.
func (v *Controller) List(host fleet.NodeID, guests []providers.Guest, err error) {
	if v.listings == nil {
		v.listings = make([]*devices.Listing, len(v.probes))
	}
	v.listings[host] = &devices.Listing{Guests: guests, Err: err}
}

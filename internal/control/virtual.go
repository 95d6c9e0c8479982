package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// Virtual is an unattended site for a simulation. Its state is in memory, has seen an apply, and has
// every node adopted. The caller is its clock and its devices, and drives its Executor.
type Virtual struct {
	Executor *executor.Executor
	// Due is when Reconsider must be called even if nothing changes, or the zero time.
	Due time.Time
	// Plans counts the runs of the planner.
	Plans int
	// Obstacle says what kept the last plan from meeting the demand or from a stop, if anything did.
	Obstacle string

	site     *Site
	leads    *leads
	now      time.Time
	o        Observation
	probes   []panel.Probe
	shortcut *shortcut
	// listings is by node, and nil once a round has taken it.
	listings []*panel.Listing
}

// Quota is demand for some of a pool of nodes, which is in order.
type Quota struct {
	Name  string
	Pool  []fleet.NodeID
	Count int
}

// Sighting is a simulated device's answer.
type Sighting struct {
	State providers.State
	Busy  bool
}

var (
	errSimulatedWork  = errors.New("it has work")
	errSimulatedFault = errors.New("the simulated device does not answer")
)

// NewVirtual begins with no record of any node's power. With planAlways it takes no shortcut, which changes only its speed.
func NewVirtual(site *config.Site, planAlways bool) *Virtual {
	// The caller runs the managers and the schedulers, and hands in their demand as quotas.
	site = new(*site)
	site.Management, site.Queues = nil, nil
	standInForHypervisors(site)
	n := len(site.Fleet.Nodes)
	v := &Virtual{leads: newLeads(site), probes: make([]panel.Probe, n)}
	v.site = &Site{Site: site, Options: Options{Now: func() time.Time { return v.now }}}
	v.o = *newObservation(site, state.Snapshot{Ledger: &state.Ledger{Applied: true}}, time.Time{})
	poll := map[string]time.Duration{}
	for i := range site.Fleet.Nodes {
		setAdopted(&v.o.records[i], &site.Fleet.Nodes[i], true)
		for _, device := range site.Fleet.Nodes[i].Devices {
			poll[device.Kind] = time.Second
		}
	}
	v.Executor = executor.New(executor.Config{Fleet: site.Fleet, Nodes: make([]planner.Status, n), Pace: Request{}.pace(site), Poll: poll})
	if !planAlways {
		v.shortcut = newShortcut(site)
	}
	return v
}

// Journal takes note of a step.
func (v *Virtual) Journal(now time.Time, report executor.Report) {
	v.now = now
	if report.Step.Action.IsOfVM() {
		v.site.editsForMove(report, now, func(host fleet.NodeID, edit func(*state.Record)) { edit(&v.o.records[host]) })
	} else {
		v.site.editFor(report, true, now)(&v.o.records[report.Step.Node])
	}
}

// Reconsider is a full round, for whenever the demand or a node has changed. It leaves any steps with the Executor.
func (v *Virtual) Reconsider(now time.Time, seen []Sighting, quotas []Quota) error {
	v.now = now
	if v.Plans > 0 && v.shortcut != nil && v.needsNoPlan(seen, quotas) {
		return nil
	}
	v.observe(seen)
	o, plan := &v.o, &planner.Plan{}
	v.Obstacle = Paused(v.site.Site, o.Ledger, now)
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
	v.Due = o.nextChange(v.leads, now.Add(maxTimeline))
	for i := range o.records {
		record := &o.records[i]
		v.dueBy(record.FailedStart.Until)
		v.dueBy(record.FailedStop.Until)
	}
	return nil
}

func (v *Virtual) dueBy(t time.Time) {
	if t.After(v.now) && (v.Due.IsZero() || t.Before(v.Due)) {
		v.Due = t
	}
}

func (v *Virtual) observe(seen []Sighting) {
	o := &v.o
	o.At = v.now
	for i, sighting := range seen {
		p := panel.Finding(sighting.State)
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
			v.site.noteProbe(&o.records[i], &v.site.Fleet.Nodes[i], p, v.now)
		}
	}
	judge{
		fleet: v.site.Fleet, now: v.now, isInForce: v.site.isInForce,
		check: func(id fleet.NodeID, p *panel.Probe) { p.Busy = v.probes[id].Busy },
	}.judgeAll(o, v.probes)
	o.judgeGuests(v.site.Site, v.site.isInForce)
	o.takeStepsUnderWay(v.Executor)
}

func (v *Virtual) propose(quotas []Quota) (*Proposal, error) {
	request := Request{Unattended: true}
	for _, quota := range quotas {
		request.simulated = append(request.simulated, fleet.Demand{Name: quota.Name, Needs: fleet.AtLeast(quota.Count, fleet.Of(quota.Pool...)...)})
	}
	p := &Proposal{Request: request, Input: request.input(v.leads, &v.o), Observation: &v.o, keepsToMoves: v.listings == nil}
	if err := p.solve(v.leads); err != nil {
		return nil, err
	}
	if !p.keepsToMoves {
		p.notePlacement(v.o.Ledger)
	}
	for i := range v.o.records {
		if since, changes := p.lingerClock(fleet.NodeID(i)); changes {
			v.o.records[i].UnneededSince = since
		}
	}
	if len(p.Unmet) > 0 {
		v.Obstacle = fmt.Sprintf("demand %q is unmet: %s", p.Unmet[0].Demand, p.Unmet[0].Reason)
	}
	for _, hazard := range filter(p.Hazards, func(h Hazard) bool { return h.Withheld }) {
		v.Obstacle = fmt.Sprintf("stops are withheld for the hazard %s: %s", hazard.Name, hazard.Detail)
	}
	return p, nil
}

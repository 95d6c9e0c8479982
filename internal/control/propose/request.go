package propose

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/all"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/lease"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// Mode is what a plan is for.
type Mode uint8

// The modes.
const (
	// MeetDemand serves every source's demand on the least power.
	MeetDemand Mode = iota
	// MeetLeases serves only the leases, and stops no running node.
	MeetLeases
	// AllOn and AllOff replace the demand with every node, or with none.
	AllOn
	AllOff
	// Emergency is AllOff by a deadline. It overrides everything that protects a node.
	Emergency
	// Stop stops the named nodes whatever the demand, and holds them off. Restart starts them again instead.
	Stop
	Restart
)

// Oversight says who watches over a plan.
type Oversight uint8

// The kinds of oversight. Unless a plan is Reviewed, the stops of its hazards are withheld, except for those in Request.Allow.
const (
	// AutoApproved is a person's command that asks no question.
	AutoApproved Oversight = iota
	// Reviewed means that a person sees the plan and its hazards before anything is switched.
	Reviewed
	// Unattended is cron or the daemon. Such a run follows new demand, and ends at a pause or a freeze.
	Unattended
)

// Request is what a plan is asked for.
type Request struct {
	Mode      Mode
	Oversight Oversight
	Allow     []HazardName
	// At is the instant to plan for, if that is not the instant of the observation.
	At time.Time
	// Targets, if there are any, narrow the plan to those nodes and their needs.
	Targets []fleet.NodeID

	// Deadline is when an Emergency must be over.
	Deadline time.Time
	// Named has the nodes of a Stop or a Restart. Force cuts their power, and Reason goes into their hold.
	Named  []fleet.NodeID
	Force  bool
	Reason string
	// SkipsHooks leaves out the before_stop hooks of the Named nodes.
	SkipsHooks bool
	// HoldFor is how long the hold of a Stop lasts, or 0 for until it is ended.
	HoldFor time.Duration
	// WhenIdle marks a batch of a maintenance, which stops no node that has a job or fails an idle check, even a named one.
	// AsIfIdle plans such a batch as it would be once the jobs have ended. That plan is not for carrying out.
	WhenIdle, AsIfIdle bool
	// Rolling is the most nodes that a rolling restart has down at a time, or 0 for any other request.
	Rolling int

	// Host is the name of the machine that napctl runs on.
	Host string
	// Parallelism is the most steps under way at one time, or 0 for no bound. Effort multiplies the solver's budget.
	Parallelism, Effort int
	// Managers, if set, replaces the stored managers. It is for a dry run.
	Managers map[string]state.Manager
	// Simulated is the demand of a simulation's systems.
	Simulated sources.Quotas
}

// StopsNamedNodes reports whether the request is a stop or a restart.
func (r Request) StopsNamedNodes() bool { return r.Mode == Stop || r.Mode == Restart }

// OverridesHold reports whether a node is switched although it is held.
func (r Request) OverridesHold(id fleet.NodeID) bool {
	return r.Rolling == 0 && slices.Contains(r.Named, id)
}

// StopsAll reports whether the request is for --all-off, in an emergency or not.
func (r Request) StopsAll() bool { return r.Mode == AllOff || r.Mode == Emergency }

// IsUnattended reports whether nobody is watching.
func (r Request) IsUnattended() bool { return r.Oversight == Unattended }

// IsEmergency reports whether the request overrides all that protects a node.
func (r Request) IsEmergency() bool { return r.Mode == Emergency }

// IsWholeSite reports whether the plan is all that the configuration asks for.
func (r Request) IsWholeSite() bool { return r.Mode == MeetDemand && len(r.Targets) == 0 }

func (r Request) instant(o *observe.Observation) time.Time { return cmp.Or(r.At, o.At) }

// ForcedCuts returns the nodes whose power --force cuts.
func (r Request) ForcedCuts() map[fleet.NodeID]bool {
	if !r.Force {
		return nil
	}
	return collect.Set(r.Named)
}

// MarkCuts marks the stops that remove the power with no shutdown.
func (r Request) MarkCuts(f *fleet.Fleet, steps []planner.Step) {
	forced := r.ForcedCuts()
	for i, step := range steps {
		steps[i].Cut = step.Action == planner.Stop && (forced[step.Node] || f.Nodes[step.Node].StopOperation() == fleet.Cut)
	}
}

// ReasonNotToStop says why the request may only start nodes, if that is so.
func (r Request) ReasonNotToStop(o *observe.Observation) string {
	if r.IsUnattended() {
		return o.NoStopsReason
	}
	return ""
}

// Pace returns how many steps may be under way at once.
func (r Request) Pace(site *config.Site) executor.Pace {
	pace := executor.Pace{Limits: site.Limits, Parallelism: r.Parallelism, Placement: site.Placement}
	if r.IsEmergency() {
		// A queue of stops could outlast the deadline.
		pace.Limits = slices.Clone(pace.Limits)
		for i := range pace.Limits {
			pace.Limits[i].MaxStopping = 0
		}
	}
	return pace
}

// PlannerInput gathers the demand, and says what may be switched.
func (r Request) PlannerInput(gatherer *Gatherer, o *observe.Observation) planner.Input {
	site := gatherer.site
	in := planner.Input{
		Fleet: site.Fleet, Demands: r.Demands(gatherer, o.Index, o, r.instant(o)), Nodes: slices.Clone(o.Statuses), Effort: r.Effort,
		Objective: planner.Objective{
			MinimiseCost: site.Settings.MinimiseCost, PricePerKWh: site.Settings.PricePerKWh, MinSaving: site.Settings.MinSaving,
			Thermal: signal.Thermal(site, o.Ledger), MinimiseTotal: site.Settings.MinimiseTotal,
		},
	}
	r.SetCaps(&in, gatherer, o.Ledger, r.instant(o).Add(o.ClockJump))
	if r.Managers != nil {
		avoided := manager.Avoided(site, r.Managers)
		for id := range in.Nodes {
			in.Nodes[id].Avoided = avoided[fleet.NodeID(id)]
		}
	}
	if r.StopsAll() {
		in = planner.ToStopAll(in)
	}
	r.TimersFor(gatherer, o).keepOff(in.Nodes)
	for id := range in.Nodes {
		switch status := &in.Nodes[id]; {
		case r.IsEmergency():
			*status = emergencyStatus(*status, o.Nodes[id], o.Ledger.Applied)
		case r.ReasonNotToStop(o) != "":
			status.Spared = o.NoStopsReason
			if status.Phase == planner.Stopping {
				status.Power, status.Phase = fleet.Unknown, planner.Steady
			}
		case r.StopsNamedNodes() && (status.Phase == planner.Starting || status.Phase == planner.Stopping) && !slices.Contains(r.Named, fleet.NodeID(id)):
			// Its step may hang, and is not this run's to finish.
			status.Power, status.Phase = fleet.Unknown, planner.Steady
		case r.StopsUnadopted(o, fleet.NodeID(id)):
			status.Adopted = true
		case r.Mode == MeetLeases && status.Power == fleet.On && status.Phase != planner.Stopping:
			status.Spared = "a request only starts nodes"
		}
		LimitToBlocks(&in.Nodes[id], &site.Fleet.Nodes[id])
	}
	for _, id := range r.Named {
		// A node that hangs, or would not stop, is just what a person asks to have stopped.
		if status := &in.Nodes[id]; o.Nodes[id].IsRunning && (status.Power == fleet.Unknown || status.Phase == planner.Starting) ||
			r.Force && status.Phase == planner.Stopping {
			status.Power, status.Phase = fleet.On, planner.Unready
		}
	}
	r.addGuests(&in, site, o)
	if r.WhenIdle {
		r.markWorking(&in, o)
	}
	if r.ReasonNotToStop(o) != "" {
		in.Guests = nil
	}
	return in
}

// LimitToBlocks keeps the planner from a step that none of the node's power blocks offers.
func LimitToBlocks(status *planner.Status, node *fleet.Node) {
	if node.AlwaysOn {
		return
	}
	if !node.Offers(fleet.PowerOn) {
		status.KeptOff = "no power block can start it"
	}
	if !node.Offers(node.StopOperation()) {
		// Only a hold outlasts a stop by hand of what the node needs.
		status.Spared, status.Held = "no power block can stop it", status.Held || status.Power == fleet.On
		status.Note = cmp.Or(status.Note, status.Spared)
	}
}

// StopsUnadopted reports whether the request may stop a node that is not adopted. A stop or a restart may if it found the node running,
// and --all-off may unless the node has become another machine. Neither may on a state that has never seen an apply, which may be the
// wrong directory's.
func (r Request) StopsUnadopted(o *observe.Observation, id fleet.NodeID) bool {
	return o.Ledger.Applied && (r.StopsAll() && (o.Records == nil || o.Records[id].Replaced == "") || r.StopsNamedNodes() && o.Nodes[id].IsRunning)
}

// AcceptsConfiguration reports whether the run accepts the configuration, as only a person's apply of the whole site does.
func (r Request) AcceptsConfiguration() bool { return r.IsWholeSite() && !r.IsUnattended() }

// checkSharedDevices refuses a person's plan for nodes that share a device. Runs that must go on leave those nodes alone instead.
func (r Request) checkSharedDevices(site *config.Site, o *observe.Observation) error {
	switch {
	case len(o.SharedDevices) == 0 || r.IsUnattended() || r.IsEmergency():
		return nil
	case r.StopsNamedNodes():
		return o.SharedDeviceError(r.Named)
	default:
		return o.SharedDeviceError(nodeset.All(site.Fleet))
	}
}

// Gatherer collects a site's demand from its sources, and its caps. It caches what it works out, and is not safe for concurrent use.
type Gatherer struct {
	site      *config.Site
	sources   sources.Set
	schedules *schedule.Source
	caps      *caps.Source
}

// NewGatherer returns one for all the sources of a site.
func NewGatherer(site *config.Site) *Gatherer {
	set := all.Sources(site, "")
	return &Gatherer{site, set, sources.Of[*schedule.Source](set)[0], caps.New(site)}
}

const allOnDemand = "--all-on"

func sourcesInput(index *workspace.LedgerIndex, o *observe.Observation, at time.Time) sources.Input {
	isOn := func(id fleet.NodeID) bool { return o.Nodes[id].Power == fleet.On }
	return sources.Input{At: at, WallClock: at.Add(o.ClockJump), Ledger: index, IsOn: isOn, Records: o.Records}
}

// Demands returns what the request is to serve at an instant. The index may be newer than the observation's.
func (r Request) Demands(gatherer *Gatherer, index *workspace.LedgerIndex, o *observe.Observation, at time.Time) []fleet.Demand {
	if r.Managers != nil {
		index = new(*index)
		index.Ledger = r.withManagers(index.Ledger)
	}
	switch in := sourcesInput(index, o, at); r.Mode {
	case AllOn:
		return in.WithoutAbsent([]fleet.Demand{{Name: allOnDemand, Needs: nodeset.NeedAll(nodeset.All(gatherer.site.Fleet)), IsPool: true}})
	case AllOff, Emergency:
		return nil
	case MeetLeases:
		return lease.Sources(gatherer.site, "").Demands(in)
	default:
		return append(slices.Clip(gatherer.sources), r.Simulated).Demands(in)
	}
}

package propose

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/sources"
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

// StopsAll reports whether the request is for --all-off, in an emergency or not.
func (r Request) StopsAll() bool { return r.Mode == AllOff || r.Mode == Emergency }

// IsUnattended reports whether nobody is watching.
func (r Request) IsUnattended() bool { return r.Oversight == Unattended }

// IsEmergency reports whether the request overrides all that protects a node.
func (r Request) IsEmergency() bool { return r.Mode == Emergency }

// IsWholeSite reports whether the plan is all that the configuration asks for.
func (r Request) IsWholeSite() bool { return r.Mode == MeetDemand && len(r.Targets) == 0 }

func (r Request) instant(o *observe.Observation) time.Time { return cmp.Or(r.At, o.At) }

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
			// An emergency has no time for the longer search.
			Thermal: site.Thermal, MinimiseTotal: site.Settings.MinimiseTotal && !r.IsEmergency(),
		},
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

// StopsUnadopted is false on a state that has never seen an apply, which may be the wrong directory's.
// A stop by hand covers only the nodes that it found running, and --all-off none that has become another machine.
func (r Request) StopsUnadopted(o *observe.Observation, id fleet.NodeID) bool {
	return o.Ledger.Applied && (r.StopsAll() && (o.Records == nil || o.Records[id].Replaced == "") || r.StopsNamedNodes() && o.Nodes[id].IsRunning)
}

// AcceptsConfiguration reports whether the run accepts the configuration, as only a person's apply of the whole site does.
func (r Request) AcceptsConfiguration() bool { return r.IsWholeSite() && !r.IsUnattended() }

// objectionOfTwins refuses a person's plan for nodes that share a device. Runs that must go on leave those nodes alone instead.
func (r Request) objectionOfTwins(site *config.Site, o *observe.Observation) error {
	switch {
	case len(o.Twins) == 0 || r.IsUnattended() || r.IsEmergency():
		return nil
	case r.StopsNamedNodes():
		return o.FirstTwin(r.Named)
	default:
		return o.FirstTwin(nodeset.All(site.Fleet))
	}
}

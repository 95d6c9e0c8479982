package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Request is what a plan is asked for.
type Request struct {
	// AllOff and AllOn replace the demand.
	AllOff, AllOn bool
	// Deadline, with AllOff, makes it an emergency that must be over by then.
	Deadline time.Time
	// LeasesOnly serves the leases, and stops no running node.
	LeasesOnly bool
	// At is the instant to plan for, if not that of the observation.
	At time.Time
	// Targets, if there are any, narrow the plan to those nodes and their needs.
	Targets []fleet.NodeID

	// Stop names nodes to stop whatever the demand. They are then held with Reason,
	// or with Restart started again. Force cuts their power.
	Stop           []fleet.NodeID
	Restart, Force bool
	Reason         string

	// Reviewed says that a person sees the hazards before anything is switched.
	// Otherwise their stops are withheld, but for those in Allow.
	Reviewed bool
	Allow    []HazardName
	// Host is the name of the machine that napctl runs on.
	Host string
	// Unattended runs follow new leases, and end at a pause or a freeze.
	Unattended bool

	// Managers, if set, takes the place of the stored ones. It is for a dry run.
	Managers map[string]state.Manager

	// Parallelism is the most steps under way at one time, or 0 for no bound.
	Parallelism int
	// Effort multiplies the solver's budget.
	Effort int

	// simulated is demand that a simulation adds.
	simulated []fleet.Demand
}

func (r Request) isByHand() bool { return len(r.Stop) > 0 }

// IsEmergency reports whether the request overrides all that protects a node.
func (r Request) IsEmergency() bool { return !r.Deadline.IsZero() }

// isWhole reports whether the plan is all that the configuration asks for.
func (r Request) isWhole() bool {
	return !r.AllOff && !r.AllOn && !r.LeasesOnly && !r.isByHand() && len(r.Targets) == 0
}

func (r Request) instant(o *Observation) time.Time { return cmp.Or(r.At, o.At) }

func (r Request) cut() map[fleet.NodeID]bool {
	if !r.Force {
		return nil
	}
	return setOf(r.Stop)
}

// markCuts marks the stops that remove the power with no shutdown.
func (r Request) markCuts(f *fleet.Fleet, steps []planner.Step) {
	forced := r.cut()
	for i, step := range steps {
		steps[i].Cut = step.Action == planner.Stop && (forced[step.Node] || f.Nodes[step.Node].StopOperation() == fleet.Cut)
	}
}

// objectionToStops says why the request may only start nodes, if that is so.
func (r Request) objectionToStops(o *Observation) string {
	if r.Unattended {
		return o.noStops
	}
	return ""
}

func (r Request) pace(site *config.Site) executor.Pace {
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

const allOnDemand = "--all-on"

func (r Request) demands(leads *leads, c *claims, o *Observation, at time.Time) []fleet.Demand {
	switch {
	case r.AllOn:
		return withoutAbsent([]fleet.Demand{{Name: allOnDemand, Needs: allOf(AllNodes(leads.site.Fleet))}}, c)
	case r.AllOff:
		return nil
	case r.LeasesOnly:
		return withoutAbsent(leaseDemands(leads.site, c.Ledger, at), c)
	case r.Managers != nil:
		return demandsAt(leads, c.withManagers(r.Managers), o, at)
	default:
		return append(demandsAt(leads, c, o, at), r.simulated...)
	}
}

// input gathers the demand, and says what may be switched.
func (r Request) input(leads *leads, o *Observation) planner.Input {
	site := leads.site
	in := planner.Input{
		Fleet: site.Fleet, Demands: r.demands(leads, o.claims, o, r.instant(o)), Nodes: slices.Clone(o.Statuses), Effort: r.Effort,
		Objective: planner.Objective{
			MinimiseCost: site.Settings.MinimiseCost, PricePerKWh: site.Settings.PricePerKWh, MinSaving: site.Settings.MinSaving,
			// An emergency has no time for the longer search.
			Thermal: site.Thermal, MinimiseTotal: site.Settings.MinimiseTotal && !r.IsEmergency(),
		},
	}
	r.timersFor(leads, o).keepOff(in.Nodes)
	for id := range in.Nodes {
		switch status := &in.Nodes[id]; {
		case r.IsEmergency():
			*status = emergencyStatus(*status, o.Nodes[id], o.Ledger.Applied)
		case r.objectionToStops(o) != "":
			status.Spared = o.noStops
			if status.Phase == planner.Stopping {
				status.Power, status.Phase = fleet.Unknown, planner.Steady
			}
		case r.isByHand() && (status.Phase == planner.Starting || status.Phase == planner.Stopping) && !slices.Contains(r.Stop, fleet.NodeID(id)):
			// Its step may hang, and is not this run's to finish.
			status.Power, status.Phase = fleet.Unknown, planner.Steady
		case r.stopsUnadopted(o, fleet.NodeID(id)):
			status.Adopted = true
		case r.LeasesOnly && status.Power == fleet.On && status.Phase != planner.Stopping:
			status.Spared = "a request only starts nodes"
		}
		limitToBlocks(&in.Nodes[id], &site.Fleet.Nodes[id])
	}
	for _, id := range r.Stop {
		// A node that hangs, or would not stop, is just what a person asks to have stopped.
		if status := &in.Nodes[id]; o.Nodes[id].isRunning && (status.Power == fleet.Unknown || status.Phase == planner.Starting) ||
			r.Force && status.Phase == planner.Stopping {
			status.Power, status.Phase = fleet.On, planner.Unready
		}
	}
	r.addGuests(&in, site, o)
	if r.objectionToStops(o) != "" {
		in.Guests = nil
	}
	return in
}

// limitToBlocks keeps the planner from a step that none of the node's power blocks offers.
func limitToBlocks(status *planner.Status, node *fleet.Node) {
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

// stopsUnadopted is false on a state that has never seen an apply, which may be the wrong directory's.
// A stop by hand covers only the nodes that it found running, and --all-off none that has become another machine.
func (r Request) stopsUnadopted(o *Observation, id fleet.NodeID) bool {
	return o.Ledger.Applied && (r.AllOff && (o.records == nil || o.records[id].Replaced == "") || r.isByHand() && o.Nodes[id].isRunning)
}

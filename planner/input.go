package planner

import (
	"errors"
	"fmt"

	"github.com/napctl/napctl/fleet"
)

// Input is a fleet as it is now, and what is wanted of it.
type Input struct {
	Fleet   *fleet.Fleet
	Demands []fleet.Demand
	// Nodes has the status of each node, by NodeID.
	Nodes []Status

	// Guests has every VM that takes room on a host or is to be started, and requires a Placement.
	Guests    []Guest
	Placement *fleet.Placement
	// Moves has steps of VMs in a safe order. Those with the cause UnderWay have begun. Their IDs and edges are ignored, and
	// so are the moves that are no longer possible.
	Moves []Step
	// Relocate limits Place to the moves that cannot wait for a consolidation.
	Relocate bool

	// Caps require Ratings, which is by NodeID. Shortfalls is only for Verify, and has those of the plan that it checks.
	Caps       []Cap
	Ratings    []Rating
	Shortfalls []Shortfall

	Objective Objective
	// Effort multiplies the work that the search for a target may take. Zero means one.
	Effort int

	// surcharge is added to the price of having a node on. Only ToStop and ToStopAll set it.
	surcharge    map[fleet.NodeID]int64
	withoutWants bool
	// avoidance is added to the price of having an avoided node on.
	avoidance int64
	// prices, if set, replace what having each node on adds to the objective.
	prices []int64
	// wanted holds the nodes that routeWithWants has made goals.
	wanted map[fleet.NodeID]bool
	// placeBound is the lower bound that Place found, in the unit of the objective.
	placeBound int64
	// onlyLimitsStarts says that nothing is shed, however far a cap is exceeded.
	onlyLimitsStarts bool
	// sheds says that a Spared node which Yields is not pinned. otherNeeds are compiled beside those of the demands.
	sheds      bool
	otherNeeds []*fleet.Need
}

// MaxEffort is the highest Effort. It can take hours.
const MaxEffort = 10_000

// Status is what the planner is told of one node. The zero value is a node of
// which nothing is known, and which is therefore left alone.
type Status struct {
	Power fleet.Power
	// Phase is ignored for an unknown node.
	Phase Phase

	// Adopted nodes are the only running ones that may be stopped.
	Adopted bool
	// Held nodes are never switched.
	Held bool
	// Busy nodes are never stopped.
	Busy bool
	// Spared, if set, is a clause that says why the node is not stopped. Unlike for a busy node, nothing is started to keep
	// it working.
	Spared string
	// Yields says that a cap may have the node stopped although it is Spared, as when only a timer spares it.
	Yields bool
	// KeptOff, if set, is a clause that says why the node is not started.
	KeptOff string
	// Avoided, if set, is a clause that says why the node is used only where no other node will do.
	Avoided string
	// BackedOff nodes are not started.
	BackedOff bool
	// FailedBoot marks a node that did not come up when it was last started. While it is Unready or Stopping it
	// counts towards no need, so a demand that is not met does not keep it on.
	FailedBoot bool
	// MayBeRunning marks a node that is taken to be off on weak evidence. The
	// running nodes that it needs to run stay on.
	MayBeRunning bool
	// Unsettled marks a node that is taken to be off and may still draw power. A start must leave room for it under the caps.
	Unsettled bool

	// WasRunning marks a node that was on when it was last read. If it is unknown now, it still counts in every draw.
	WasRunning bool

	// Closed, if set, is a clause that says why the node takes no more VMs.
	Closed string
	// Evacuated nodes take no more VMs, and Place moves their VMs away.
	Evacuated bool

	// Note tells a person why the node is unknown, unready, backed off or busy.
	Note string
}

// DrawsAs returns the power at which the node's draw is counted, On or Off. Every figure of a site's draw goes by it.
func (s Status) DrawsAs() fleet.Power {
	if s.Power == fleet.On || s.isUnreadButRunning() {
		return fleet.On
	}
	return fleet.Off
}

func (s Status) isUnreadButRunning() bool { return s.Power == fleet.Unknown && s.WasRunning }

// isGivenUp reports whether a demand that names the node has no claim on it.
func (s Status) isGivenUp() bool { return s.FailedBoot && (s.Phase == Unready || s.Phase == Stopping) }

// Phase is how far a node is from a steady state.
type Phase uint8

// The phases.
const (
	// Steady nodes are off, or on and ready.
	Steady Phase = iota
	// Starting nodes have a start under way. The plan carries it on as a step.
	Starting
	// Stopping nodes have a stop under way, or one that was interrupted. The
	// plan carries it on as a step, if the rules still allow it.
	Stopping
	// Unready nodes are on but not ready, and are no longer waited for. They count towards no need.
	Unready
)

func (in Input) validate() error {
	if in.Fleet == nil {
		return errors.New("the input has no fleet")
	}
	if len(in.Nodes) != len(in.Fleet.Nodes) {
		return fmt.Errorf("the input has %d statuses for %d nodes", len(in.Nodes), len(in.Fleet.Nodes))
	}
	if in.Objective.MinimiseCost && in.Objective.MinimiseTotal {
		return errors.New("the objective is both the cost and the total draw")
	}
	if in.Effort < 0 || in.Effort > MaxEffort {
		return fmt.Errorf("the effort is %d, and must be from 1 to %d", in.Effort, MaxEffort)
	}
	if err := in.validateCaps(); err != nil {
		return err
	}
	return in.validateGuests()
}

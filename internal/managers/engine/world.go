package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/planner"
)

// World is all that the managers see and touch. No method may block.
type World interface {
	// Nodes returns each node's state by NodeID. With an error they are too old to act on.
	Nodes() ([]NodeState, error)
	// Gauge reads a built-in sensor other than a count of nodes, for an object's nodes.
	// levels has the frequency level of every node.
	Gauge(object, name string, nodes []fleet.NodeID, levels []int) (float64, error)
	// Sample returns the latest reading of one of a class's own sensors.
	Sample(object string, sensor *policy.Sensor, nodes []fleet.NodeID) Sample
	Signal(name string) (float64, error)
	// Do begins a command. If that is then under way, the Engine's Ended is called later.
	Do(Command) (isUnderWay bool)
	// HasTold reports whether every notify block has been told of one of a manager's alerts.
	HasTold(manager, alert string) bool
}

// NodeState is what a manager knows of a node.
type NodeState struct {
	Power             fleet.Power
	Ready, Busy, Held bool
	// CannotTellIdle marks a node that has no idle check, is in no queue and hosts no VMs.
	CannotTellIdle bool
	// Load is from 0 to 1.
	Load float64
}

// Sample has a Value or an Err.
type Sample struct {
	Value float64
	Err   error
	At    time.Time
}

// Command is the use of an actuator.
type Command struct {
	Manager, Actuator string
	// Command and Args are nil if the class has no such actuator.
	*policy.Command
	Args []string
	// The frequency actuator takes Node from the level Was to Level.
	Node       fleet.NodeID
	Was, Level int
	// Choice is for the scheduler and the allocator.
	Choice string

	attempt *attempt
}

// HeatGauge implements World.Gauge for inlet_celsius, supply_celsius and over_red_line.
func HeatGauge(name string, heat *planner.Heat, ids []fleet.NodeID) (float64, error) {
	switch {
	case !heat.HasSupply:
		return 0, errors.New("no thermal block gives temperatures")
	case name == "supply_celsius":
		return heat.SupplyCelsius, nil
	case name == policy.OverRedLine:
		return policy.Truth(heat.OverRedLine).Number, nil
	}
	var inlets []float64
	for _, id := range ids {
		if celsius, known := heat.InletOf(id); known {
			inlets = append(inlets, celsius)
		}
	}
	if len(inlets) == 0 {
		return 0, errors.New("none of its nodes is in a slot of the thermal block")
	}
	return slices.Max(inlets), nil
}

// RateGauge implements World.Gauge for price and carbon.
func RateGauge(name string, rates energy.Rates, now time.Time) (float64, error) {
	price, grams := rates.At(now)
	if rate := map[string]*float64{"price": price, "carbon": grams}[name]; rate != nil {
		return *rate, nil
	}
	return 0, errors.New("settings give no figure for now")
}

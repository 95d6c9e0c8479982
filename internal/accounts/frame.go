package accounts

import (
	"hash/fnv"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
)

// Frame is what a run records at one instant. A part that is nil leaves the accounts as they are.
type Frame struct {
	At time.Time
	// Terms is set where they differ from the last that were recorded.
	Terms *Terms

	// Roster is the digest of the nodes that the lists below are in the order of.
	Roster uint64
	Status []Status
	// Cooling comes with Status. It is the coolers' watts for each watt of the nodes'.
	Cooling float64
	// Samples comes with Status, if the sensors were read.
	Samples *Samples
	// ShadowOff comes from a dry run, and marks the running nodes that would be off.
	ShadowOff []bool

	// Counters is set by a run that has added the accounts up.
	Counters *Counters
}

// Samples is one reading of a site's sensors.
type Samples struct {
	// Milliwatts and Inlets are by node, and have 0 for a gap. Inlets is in tenths of a degree Celsius.
	Milliwatts, Inlets []int32
	// Meters has the meters that gave a reading, by name.
	Meters map[string]fleet.Milliwatts
	// Signals has the signals that have a present value, by name.
	Signals map[string]float64
}

// Status is a set of facts about a node, as a run found it.
type Status uint8

// The facts.
const (
	// IsOn and IsOff are both unset for a node that has never been read.
	IsOn Status = 1 << iota
	IsOff
	IsReady
	IsBusy
	IsHeld
	IsAbsent
	IsUnreadable
	// IsApportioned says that the node's watts are its share of a meter's, and so tell nothing about the node alone.
	IsApportioned
)

func (s Status) has(fact Status) bool { return s&fact != 0 }

// Counters is the energy since the accounts began, in kWh. None of the counters ever falls.
type Counters struct{ Measured, Estimated, Saved float64 }

// Terms is all that the accounts take from the configuration.
type Terms struct {
	Nodes []NodeTerms
	// Tariff has the prices from the time of recording on.
	Tariff []energy.Step
}

// NodeTerms is what the accounts take from a node's configuration.
type NodeTerms struct {
	Name string
	// FormerNames has the names that moved blocks give the node.
	FormerNames []string
	Labels
	Figures
}

// Figures is the part of a node's terms that has its draws, its cost and its times.
type Figures struct {
	Watts, PeakWatts, StandbyWatts fleet.Milliwatts
	CostPerHour                    fleet.Money
	StartTakes, StopTakes          time.Duration
	// TellsIdle says that napctl can tell when the node has no work, by an idle check or by its scheduler.
	TellsIdle bool
}

func (l Labels) equals(other Labels) bool {
	return l.Rack == other.Rack && slices.Equal(l.Tags, other.Tags)
}

// Roster returns the digest of the nodes' names, in their order.
func (t *Terms) Roster() uint64 {
	digest := fnv.New64a()
	for i := range t.Nodes {
		_, _ = digest.Write([]byte(t.Nodes[i].Name + "\n")) // A hash never fails.
	}
	return digest.Sum64()
}

// AgreeFrom reports whether two sets of terms are the same from an instant on.
func (t *Terms) AgreeFrom(at time.Time, other *Terms) bool {
	mine, theirs := stepsFrom(t.Tariff, at), stepsFrom(other.Tariff, at)
	return slices.EqualFunc(mine, theirs, func(a, b energy.Step) bool {
		return a.Prices == b.Prices && (a.From.Equal(b.From) || !a.From.After(at) && !b.From.After(at))
	}) && slices.EqualFunc(t.Nodes, other.Nodes, func(a, b NodeTerms) bool {
		return a.Name == b.Name && a.Figures == b.Figures && a.equals(b.Labels) && slices.Equal(a.FormerNames, b.FormerNames)
	})
}

// stepsFrom leaves out the steps that have ended by an instant.
func stepsFrom(steps []energy.Step, at time.Time) []energy.Step {
	next, isExact := slices.BinarySearchFunc(steps, at, func(step energy.Step, at time.Time) int { return step.From.Compare(at) })
	if isExact {
		return steps[next:]
	}
	return steps[max(next-1, 0):]
}

// Package sources says what a source of demand is: anything that wants nodes on, such as a schedule, a lease, a
// batch scheduler or a manager. Each source has a sub-package, and one line in sources/all.
//
// A source implements [Source]. It may also implement [Timed], [Poller], [Drainer] and [Scheduler].
package sources

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

// Source states demand.
type Source interface {
	// Demands does no I/O, since it also serves plans for other instants, and plans from an exported state.
	// A demand's name must stay the same from one run to the next.
	Demands(Input) []fleet.Demand
}

// Timed is a Source whose demand changes at instants that it knows beforehand.
type Timed interface {
	// Changes calls add with the next such instants after in.At. It need not look beyond limit.
	Changes(in Input, limit time.Time, add func(time.Time))
}

// Input is what a source may go by.
type Input struct {
	// At is the instant to plan for. WallClock differs from it only while the clock is in doubt.
	At, WallClock time.Time
	Ledger        *workspace.LedgerIndex
	IsOn          func(fleet.NodeID) bool
	// Records is by node, and is nil for a plan that has no state.
	Records []state.Record
}

// Quota is a demand for any Count of the nodes in Pool, which is sorted.
type Quota struct {
	Name  string
	Pool  []fleet.NodeID
	Count int
	// From and Until, if set, say when it applies. Obstacle, if set, says why nothing can serve it.
	From, Until time.Time
	Obstacle    string
	Priority    int
}

// Demand leaves out the nodes that are held off, and asks for no more nodes than are left.
func (in Input) Demand(q Quota) fleet.Demand {
	if q.Obstacle != "" {
		return fleet.Demand{Name: q.Name, Needs: fleet.AnyOf(), Obstacle: q.Obstacle, Priority: q.Priority}
	}
	pool := collect.Filter(q.Pool, func(id fleet.NodeID) bool { return in.Ledger.HoldOf[id] == nil || in.IsOn(id) })
	return fleet.Demand{Name: q.Name, Needs: fleet.AtLeast(min(q.Count, len(pool)), fleet.Of(pool...)...), Priority: q.Priority, IsPool: true}
}

// Quotas is a Source of fixed demand. The simulator's systems state theirs with it.
type Quotas []Quota

// Demands returns one for each quota.
func (quotas Quotas) Demands(Input) (demands []fleet.Demand) {
	for _, q := range quotas {
		demands = append(demands, fleet.Demand{Name: q.Name, Needs: fleet.AtLeast(q.Count, fleet.Of(q.Pool...)...), Priority: q.Priority, IsPool: true})
	}
	return demands
}

// Set is the sources of a site.
type Set []Source

// Of returns the sources of a set that are a T, such as a Poller.
func Of[T any](set Set) (found []T) {
	for _, source := range set {
		if t, is := source.(T); is {
			found = append(found, t)
		}
	}
	return found
}

// Demands gathers the demand of every source.
func (set Set) Demands(in Input) (demands []fleet.Demand) {
	for _, source := range set {
		demands = append(demands, source.Demands(in)...)
	}
	return in.WithoutAbsent(demands)
}

// WithoutAbsent edits demands so that they do not ask for the nodes that are held as absent.
func (in Input) WithoutAbsent(demands []fleet.Demand) []fleet.Demand {
	if slices.ContainsFunc(in.Ledger.Holds, func(hold state.Hold) bool { return hold.Absent }) {
		for i := range demands {
			demands[i].Needs = needWithout(demands[i].Needs, in.Ledger.IsAbsent)
		}
	}
	return demands
}

// needWithout leaves a choice as it is while it has a node to choose: any two
// of three still means two.
func needWithout(need *fleet.Need, isAbsent func(fleet.NodeID) bool) *fleet.Need {
	var present, absent bool
	for id := range need.Names() {
		present, absent = present || !isAbsent(id), absent || isAbsent(id)
	}
	switch {
	case absent && !present:
		return fleet.AllOf()
	case !absent || !need.NeedsAll():
		return need
	}
	var parts []fleet.Part
	for _, part := range need.Parts {
		if part.Need != nil {
			parts = append(parts, needWithout(part.Need, isAbsent).Part())
		} else if !isAbsent(part.Node) {
			parts = append(parts, fleet.Of(part.Node)...)
		}
	}
	return fleet.AllOf(parts...)
}

package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// leaseRoom finds out whether the caps have room for a lease, by the last readings. No cap sheds a lease, so one must
// also fit under each cap that is announced for its term.
type leaseRoom struct {
	// inputs has what a plan would be made from now, if a cap binds now, and at each later instant at which one begins to.
	inputs []planner.Input
	times  []time.Time
	now    time.Time
}

const (
	// requested names the demand of the lease. It comes last by name, so it takes no room from its equals.
	requested = "~request"
	// Only the first few windows of a long lease are looked at, since a schedule repeats itself.
	leaseRoomAhead, mostLeaseWindows = 8 * 24 * time.Hour, 16
)

// newLeaseRoom takes a snapshot whose ledger does not have the lease yet, or has it with its earlier term.
func newLeaseRoom(w *workspace.Workspace, snapshot state.Snapshot, term time.Duration) *leaseRoom {
	r := &leaseRoom{now: w.Clock.Wall()}
	for _, window := range caps.New(w.Config).Windows(snapshot.Ledger, r.now, min(term, leaseRoomAhead)) {
		r.times = append(r.times, slices.MaxFunc([]time.Time{window.Binds, r.now}, time.Time.Compare))
	}
	if len(r.times) == 0 {
		return r
	}
	r.times = slices.CompactFunc(slices.SortedFunc(slices.Values(r.times), time.Time.Compare), time.Time.Equal)
	r.times = r.times[:min(len(r.times), mostLeaseWindows)]
	o, gatherer := observe.Recall(w.Config, snapshot, w.Now(), w.Retry), propose.NewGatherer(w.Config)
	for _, at := range r.times {
		in := propose.InputAt(gatherer, o, at)
		if at.After(r.now) {
			// By then, all that can be shed will have been.
			in.Demands = collect.Filter(in.Demands, func(d fleet.Demand) bool { return d.IsFirm })
			for id := range in.Nodes {
				in.Nodes[id].Busy = false
			}
		}
		r.inputs = append(r.inputs, in)
	}
	return r
}

// check says why the caps have no room for a lease of some nodes, if they have none.
func (r *leaseRoom) check(ids []fleet.NodeID) error {
	for i, in := range r.inputs {
		reason, err := lackOfRoom(in, ids)
		switch {
		case err != nil:
			return err
		case reason == "":
		case r.times[i].After(r.now):
			return fmt.Errorf("%s cannot be leased beyond %s: %s. Ask for fewer nodes, or for a shorter time with --for. Nothing was requested",
				nodeset.Fold(in.Fleet, ids), timetext.Short(r.times[i]), reason)
		default:
			return fmt.Errorf("%s cannot be leased: %s. Nothing was requested", nodeset.Fold(in.Fleet, ids), reason)
		}
	}
	return nil
}

func lackOfRoom(in planner.Input, ids []fleet.NodeID) (string, error) {
	with, err := planWith(in, fleet.Demand{Name: requested, Needs: nodeset.NeedAll(ids), IsFirm: true})
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(with.Unmet, func(u planner.Unmet) bool { return u.Demand == requested && u.IsCapped }); i >= 0 {
		return with.Unmet[i].Reason, nil
	}
	// A lease of running nodes needs no start, and could still keep them from being shed.
	without, err := planner.Make(in)
	if err != nil {
		return "", err
	}
	isCapped := func(plan *planner.Plan, d fleet.Demand) bool {
		return slices.ContainsFunc(plan.Unmet, func(u planner.Unmet) bool { return u.Demand == d.Name && u.IsCapped })
	}
	for _, d := range in.Demands {
		if (d.IsFirm || d.Priority > 0) && isCapped(with, d) && !isCapped(without, d) {
			return "the caps would then have no room for " + d.Name, nil
		}
	}
	after, otherwise := propose.StatusesAfter(in.Nodes, with.Steps), propose.StatusesAfter(in.Nodes, without.Steps)
	for _, c := range in.Caps {
		if use := c.Use(in.Ratings, after).Used; use > c.Watts && use > c.Use(in.Ratings, otherwise).Used {
			return fmt.Sprintf("it would keep %s over its %s", caps.Subject(c.Name), c.Watts.Describe()), nil
		}
	}
	return "", nil
}

func planWith(in planner.Input, demand fleet.Demand) (*planner.Plan, error) {
	in.Demands = append(slices.Clip(in.Demands), demand)
	return planner.Make(in)
}

// pick returns some of the free nodes, which are in order of preference, that the caps have room for. If there are none, it
// returns the first ones.
func (r *leaseRoom) pick(free []fleet.NodeID, count int) []fleet.NodeID {
	first := nodeset.Of(free[:count])
	if r.check(first) == nil {
		return first
	}
	for _, in := range r.inputs {
		plan, err := planWith(in, fleet.Demand{Name: requested, Needs: fleet.AtLeast(count, fleet.Of(nodeset.Of(free)...)...)})
		if err != nil {
			break
		}
		fitting := collect.Filter(free, func(id fleet.NodeID) bool { return nodeset.Has(plan.Target, id) })
		if len(fitting) >= count && r.check(nodeset.Of(fitting[:count])) == nil {
			return nodeset.Of(fitting[:count])
		}
	}
	return first
}

package propose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// SetCaps gives an input the caps that bind the request at an instant. Only an emergency has none.
func (r Request) SetCaps(in *planner.Input, gatherer *Gatherer, ledger *state.Ledger, at time.Time) {
	in.Caps, in.Ratings = nil, nil
	if limits := gatherer.caps.Limits(r.withManagers(ledger), at); len(limits) > 0 && !r.IsEmergency() {
		in.Caps, in.Ratings = limits, gatherer.caps.Ratings()
	}
}

func (r Request) withManagers(ledger *state.Ledger) *state.Ledger {
	if r.Managers != nil {
		ledger = new(*ledger)
		ledger.Managers = r.Managers
	}
	return ledger
}

// noteCaps works out Caps, for the plan as it is.
func (p *Proposal) noteCaps(gatherer *Gatherer) {
	p.gatherer = gatherer
	p.Caps = p.CapsAfter(p.Input.Nodes, p.Plan)
}

// CapsAfter returns the use of each cap once a plan, which may be a later one of the run's, has been carried out from some statuses.
func (p *Proposal) CapsAfter(statuses []planner.Status, plan *planner.Plan) (uses []caps.Use) {
	if p.gatherer == nil || p.Request.IsEmergency() {
		return nil
	}
	source, at := p.gatherer.caps, p.Request.instant(p.Observation).Add(p.Observation.ClockJump)
	windows := source.Shown(p.Request.withManagers(p.Observation.Ledger), at)
	if len(windows) == 0 {
		return nil
	}
	after := StatusesAfter(statuses, plan.Steps)
	for _, w := range windows {
		use, left := source.UseOf(w, at, p.Input.Nodes), w.Use(source.Ratings(), after)
		use.Planned = left.Used
		if use.Excess() > 0 && use.Binds.IsZero() && p.sheds() {
			use.HeldUpBy = p.describeRunning(left.Running, plan)
		}
		uses = append(uses, use)
	}
	return uses
}

// sheds reports whether the plan does what it can to get under the caps.
func (p *Proposal) sheds() bool {
	return !p.Request.StopsNamedNodes() && p.Request.Mode != MeetLeases && len(p.Request.Targets) == 0
}

// describeRunning says why each of some nodes stays on. Those with jobs come first, and those that others need last.
func (p *Proposal) describeRunning(ids []fleet.NodeID, plan *planner.Plan) string {
	f, byReason, rank := p.Input.Fleet, map[string][]fleet.NodeID{}, map[string]int{}
	for _, id := range ids {
		why, jobs := plan.Why[id], p.Observation.JobsOn(id)
		reason, place := why.Describe(f), 1
		switch node, status := &p.Observation.Nodes[id], &p.Input.Nodes[id]; {
		case len(jobs) > 0:
			reason, place = accepted.Summarise(jobs), 0
		case f.Nodes[id].AlwaysOn:
			reason = "always_on"
		case node.Hold != nil:
			reason = node.Hold.Describe()
		case status.Power == fleet.Unknown:
			reason = "unknown, and last seen on"
		case status.Busy:
			reason = phrase.Join("busy", status.Note)
		case !status.Adopted:
			reason = "not adopted"
		case len(node.Leases) > 0:
			reason = node.Leases[0].Describe()
		case status.Spared != "" && !status.Yields && status.Spared != neededLater:
			reason = status.Spared
		case why.Cause.NamesNode():
			reason, place = "needed by nodes that stay on", 2
		}
		byReason[reason], rank[reason] = append(byReason[reason], id), place
	}
	reasons := slices.SortedFunc(maps.Keys(byReason), func(a, b string) int {
		return cmp.Or(rank[a]-rank[b], cmp.Compare(byReason[a][0], byReason[b][0]))
	})
	const most = 8
	clauses := collect.Map(reasons[:min(len(reasons), most)], func(reason string) string { return phrase.WithReason(nodeset.Fold(f, byReason[reason]), reason) })
	if len(reasons) > most {
		var rest []fleet.NodeID
		for _, reason := range reasons[most:] {
			rest = append(rest, byReason[reason]...)
		}
		clauses = append(clauses, "and "+nodeset.Fold(f, rest))
	}
	return cmp.Or(strings.Join(clauses, "; "), "what its nodes draw when they are off")
}

// ExceededCaps returns those of some uses whose window is open, and that stay exceeded.
func ExceededCaps(uses []caps.Use) []caps.Use {
	return collect.Filter(uses, func(use caps.Use) bool { return use.IsOpen && use.HeldUpBy != "" })
}

// Sheds lists the nodes that the plan stops for a cap.
func (p *Proposal) Sheds() (ids []fleet.NodeID) {
	for _, step := range p.Plan.Steps {
		if step.Reason.Cause == planner.Shed {
			ids = append(ids, step.Node)
		}
	}
	return nodeset.Of(ids)
}

// checkCapsStillBind refuses a plan that sheds for a cap which has since been raised or lifted.
func (p *Proposal) checkCapsStillBind(planned []caps.Use) error {
	for _, use := range collect.Filter(planned, func(use caps.Use) bool { return use.Binds.IsZero() && len(p.Sheds()) > 0 }) {
		if !slices.ContainsFunc(p.Input.Caps, func(c planner.Cap) bool { return c.Name == use.Name && c.Watts <= use.Watts }) {
			return fmt.Errorf("it sheds for %s at %s, which no longer binds", caps.Subject(use.Name), use.Watts.Describe())
		}
	}
	return nil
}

// InputAt returns what an unattended plan for a later instant would be made from, if the nodes stayed as they were observed.
// No timer applies.
func InputAt(gatherer *Gatherer, o *observe.Observation, at time.Time) planner.Input {
	o = new(*o.WithoutEndedHolds(at))
	o.Records = slices.Clone(o.Records)
	for i := range o.Records {
		o.Records[i].Since = time.Time{}
	}
	in := Request{At: at}.PlannerInput(gatherer, o)
	in.Guests, in.Moves = nil, nil
	for _, g := range o.Guests {
		if g.Host != fleet.Nowhere {
			in.Nodes[g.Host].Spared = "it has VMs"
		}
	}
	return in
}

// lacksRoom reports whether a cap would be exceeded if a node stayed on after a plan.
func lacksRoom(in planner.Input, plan *planner.Plan, id fleet.NodeID) bool {
	return slices.ContainsFunc(in.Caps, func(c planner.Cap) bool {
		if !nodeset.Has(c.Nodes, id) {
			return false
		}
		after := StatusesAfter(in.Nodes, plan.Steps)
		after[id].Power = fleet.On
		return c.Use(in.Ratings, after).Used > c.Watts
	})
}

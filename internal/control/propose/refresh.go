package propose

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/lease"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// Saved is what ties a plan in a file to a site, a configuration and a time.
type Saved struct {
	ID string
	// Site is empty for a plan made with no state, which cannot be applied.
	Site             string
	Config           config.Digest
	By               string
	Created, Expires time.Time
	// Leases has the IDs of those that were running. It is nil in a plan of format 1.
	Leases []int
}

// Stamp makes a proposal one that can be saved, and applied within a term.
func (p *Proposal) Stamp(site *config.Site, user string, term time.Duration) {
	now := p.Observation.At.Add(p.Observation.ClockJump)
	p.Saved = &Saved{
		ID: rand.Text()[:16], Site: p.Observation.Ledger.Site, Config: site.Digest(), By: user, Created: now.Truncate(time.Second), Expires: now.Add(term),
		Leases: []int{},
	}
	for _, lease := range p.Observation.Ledger.Leases {
		if p.Observation.At.Before(lease.Until) {
			p.Saved.Leases = append(p.Saved.Leases, lease.ID)
		}
	}
}

// CheckSaved says why a saved plan cannot be applied here and now, short of reading the devices.
func CheckSaved(ctx context.Context, w *workspace.Workspace, saved *Saved) error {
	ledger, err := w.Store.Ledger(ctx)
	if err != nil {
		return err
	}
	if err := saved.Check(ledger, w.Now()); err != nil {
		return err
	}
	if changes := w.Config.Digest().Changes(saved.Config); len(changes) > 0 {
		return fmt.Errorf("the configuration has changed since the plan was made: %s", accepted.Summarise(changes))
	}
	return nil
}

// Check says why the plan cannot be applied to a state at an instant, if it cannot.
func (saved *Saved) Check(ledger *state.Ledger, now time.Time) error {
	switch _, used := ledger.UsedPlans[saved.ID]; {
	case saved.Site == "":
		return errors.New("the plan was made with --observed, and such a plan cannot be applied")
	case saved.Site != ledger.Site:
		return errors.New("the plan was made for another state than this directory's")
	case used:
		return errors.New("the plan has been applied already, and is applied only once")
	case !now.Before(saved.Expires):
		return fmt.Errorf("the plan expired on %s", timetext.Short(saved.Expires))
	default:
		return nil
	}
}

// Refresh returns the same steps, verified against a newer observation and the demand as it is then. Unless the plan is Reviewed, it
// withholds the hazards again.
func (p *Proposal) Refresh(site *config.Site, o *observe.Observation) (*Proposal, error) {
	if !slices.EqualFunc(p.Input.Fleet.Nodes, site.Fleet.Nodes, func(a, b fleet.Node) bool { return a.Name == b.Name }) {
		return nil, errors.New("the plan is for other nodes")
	}
	if err := p.Request.checkSharedDevices(site, o); err != nil {
		return nil, err
	}
	fresh, gatherer := *p, NewGatherer(site)
	fresh.Request.At, fresh.Observation, fresh.Lingering = time.Time{}, o, nil
	fresh.Input = fresh.Request.PlannerInput(gatherer, o)
	if p.Request.StopsNamedNodes() {
		fresh.Input, _, _ = fresh.toStop(fresh.Input)
	}
	stage := *p.FirstStage()
	stage.Steps = selfLast(site.Fleet, p.Request.Host, stage.Steps)
	p.Request.MarkCuts(site.Fleet, stage.Steps)
	stage.CurrentDraw = o.Draw(site.Fleet)
	stage.Abandoned = collect.Filter(stage.Abandoned, func(id fleet.NodeID) bool { return o.Statuses[id].Phase == planner.Stopping })
	if p.firstStage != nil {
		fresh.firstStage = &stage
	} else {
		fresh.Plan = &stage
	}

	timers := fresh.Request.TimersFor(gatherer, o)
	// A saved plan has no observation, and goes by the IDs of the leases that it saw.
	seen := p
	if p.Saved != nil {
		seen = &fresh
	}
	for _, id := range fresh.runningStops() {
		status := &fresh.Input.Nodes[id]
		if status.Spared == "" {
			status.Spared, status.Yields = timers.objectionToStop(id, *status), true
		}
		if lease := seen.UnseenLease(o.Index, id); lease != nil {
			status.Spared, status.Yields = fmt.Sprintf("it is now in lease %d, %s", lease.ID, lease.Describe()), false
		}
	}
	if err := fresh.checkCapsStillBind(p.Caps); err != nil {
		return nil, err
	}
	fresh.Input.Shortfalls = stage.Shortfalls
	if err := planner.Verify(fresh.Input, stage.Steps); err != nil {
		return nil, err
	}
	if err := fresh.keepPlannedDemands(site); err != nil {
		return nil, err
	}
	err := fresh.recheckHazards(site, p.Hazards)
	fresh.noteCaps(gatherer)
	return &fresh, err
}

// keepPlannedDemands refuses steps that are still safe but no longer meet a demand that they were planned for. It then drops the demands
// that the plan never meant to serve, so that a new plan after a failure starts nothing for them.
func (p *Proposal) keepPlannedDemands(site *config.Site) error {
	planned, serves := collect.Set(p.Serves), collect.Set(served(p.Input, p.FirstStage().Steps))
	// Jobs, signals and managers' wants come and go, and are no more the plan's purpose than they were the reviewer's.
	lasting := map[string]bool{allOnDemand: true}
	for _, demand := range slices.Concat(site.Demands, lease.Demands(site, p.Observation.Ledger, p.Observation.At)) {
		lasting[demand.Name] = site.Conditions[demand.Name] == nil
	}
	for _, demand := range p.Input.Demands {
		if planned[demand.Name] && !serves[demand.Name] && lasting[demand.Name] {
			return fmt.Errorf("its steps would no longer meet demand %q%s", demand.Name, p.lostNodes(demand))
		}
	}
	for _, unmet := range p.Plan.Unmet {
		planned[unmet.Demand] = true
	}
	p.Input.Demands = slices.DeleteFunc(p.Input.Demands, func(d fleet.Demand) bool { return !planned[d.Name] && !serves[d.Name] })
	return nil
}

func (p *Proposal) lostNodes(demand fleet.Demand) string {
	named, after := nodeset.WithNeeds(p.Input.Fleet, demand.Needs), StatusesAfter(p.Input.Nodes, p.FirstStage().Steps)
	lost := collect.Filter(p.FirstStage().Target, func(id fleet.NodeID) bool {
		return named[id] && (after[id].Power != fleet.On || after[id].Phase != planner.Steady)
	})
	if len(lost) == 0 {
		return ""
	}
	return ": it counts on " + nodeset.Fold(p.Input.Fleet, lost) + ", no longer on and ready"
}

func (p *Proposal) recheckHazards(site *config.Site, seen []Hazard) error {
	if p.Request.IsEmergency() {
		return nil
	}
	p.Hazards = p.Request.FindHazards(site, p.Observation, p.Input, p.Plan.Steps)
	for _, hazard := range p.Hazards {
		if p.Request.Oversight == Reviewed && !slices.ContainsFunc(seen, func(h Hazard) bool { return h.Name == hazard.Name }) {
			return fmt.Errorf("it now has the hazard %s: %s", hazard.Name, hazard.Detail)
		}
	}
	withheld := p.Request.Withhold(p.Hazards)
	if len(withheld) == 0 {
		return nil
	}
	err := p.narrow(nil, withheld)
	p.Estimate = executor.Estimate(site.Fleet, p.Plan.Steps, p.Request.Pace(site))
	return err
}

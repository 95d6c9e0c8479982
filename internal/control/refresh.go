package control

import (
	"cmp"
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
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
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
	now := p.Observation.At.Add(p.Observation.jump)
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
func (s *Site) CheckSaved(ctx context.Context, saved *Saved) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return err
	}
	if err := saved.objection(ledger, s.Now()); err != nil {
		return err
	}
	if changes := s.Digest().Changes(saved.Config); len(changes) > 0 {
		return fmt.Errorf("the configuration has changed since the plan was made: %s", accepted.Summarise(changes))
	}
	return nil
}

func (saved *Saved) objection(ledger *state.Ledger, now time.Time) error {
	switch _, used := ledger.UsedPlans[saved.ID]; {
	case saved.Site == "":
		return errors.New("the plan was made with --observed, and such a plan cannot be applied")
	case saved.Site != ledger.Site:
		return errors.New("the plan was made for another state than this directory's")
	case used:
		return errors.New("the plan has been applied already, and is applied only once")
	case !now.Before(saved.Expires):
		return fmt.Errorf("the plan expired on %s", FormatTime(saved.Expires))
	default:
		return nil
	}
}

// Refresh returns the same steps, checked against a newer observation and the
// demand as it is then. Of a plan that is not Reviewed it withholds the hazards.
func (p *Proposal) Refresh(site *config.Site, o *Observation) (*Proposal, error) {
	if !slices.EqualFunc(p.Input.Fleet.Nodes, site.Fleet.Nodes, func(a, b fleet.Node) bool { return a.Name == b.Name }) {
		return nil, errors.New("the plan is for other nodes")
	}
	if err := p.objectionOfTwins(site, o); err != nil {
		return nil, err
	}
	fresh, leads := *p, newLeads(site)
	fresh.At, fresh.Observation, fresh.lingering = time.Time{}, o, nil
	fresh.Input = fresh.input(leads, o)
	if p.isByHand() {
		fresh.Input, _, _ = fresh.toStop(fresh.Input)
	}
	stage := *p.stage()
	stage.Steps = selfLast(site.Fleet, p.Host, stage.Steps)
	p.markCuts(site.Fleet, stage.Steps)
	stage.CurrentDraw = o.Draw(site.Fleet)
	stage.Abandoned = filter(stage.Abandoned, func(id fleet.NodeID) bool { return o.Statuses[id].Phase == planner.Stopping })
	if p.firstStage != nil {
		fresh.firstStage = &stage
	} else {
		fresh.Plan = &stage
	}

	timers := fresh.timersFor(leads, o)
	// A saved plan has no observation, and goes by the IDs of the leases that it saw.
	seen := p
	if p.Saved != nil {
		seen = &fresh
	}
	for _, id := range fresh.runningStops() {
		status := &fresh.Input.Nodes[id]
		status.Spared = cmp.Or(status.Spared, timers.objectionToStop(id, *status))
		if lease := seen.unseenLease(o.claims, id); lease != nil {
			status.Spared = fmt.Sprintf("it is now in lease %d, %s", lease.ID, DescribeLease(lease))
		}
	}
	if err := planner.Verify(fresh.Input, stage.Steps); err != nil {
		return nil, err
	}
	if err := fresh.keepPlannedDemands(site); err != nil {
		return nil, err
	}
	return &fresh, fresh.recheckHazards(site, p.Hazards)
}

// keepPlannedDemands catches steps that are safe and no longer do what they were
// for. It then leaves out the demands that the plan never meant to serve, so that
// going round a failure starts nothing for them.
func (p *Proposal) keepPlannedDemands(site *config.Site) error {
	planned, serves := setOf(p.Serves), setOf(served(p.Input, p.stage().Steps))
	// Jobs and managers' wants come and go, and are no more the plan's purpose than they were the reviewer's.
	lasting := map[string]bool{allOnDemand: true}
	for _, demand := range slices.Concat(site.Demands, leaseDemands(site, p.Observation.Ledger, p.Observation.At)) {
		lasting[demand.Name] = true
	}
	for _, demand := range p.Input.Demands {
		if planned[demand.Name] && !serves[demand.Name] && lasting[demand.Name] {
			return fmt.Errorf("its steps would no longer meet demand %q%s", demand.Name, p.lostNodes(demand))
		}
	}
	for _, unmet := range p.Unmet {
		planned[unmet.Demand] = true
	}
	p.Input.Demands = slices.DeleteFunc(p.Input.Demands, func(d fleet.Demand) bool { return !planned[d.Name] && !serves[d.Name] })
	return nil
}

func (p *Proposal) lostNodes(demand fleet.Demand) string {
	named, after := withNeeds(p.Input.Fleet, demand.Needs), statusesAfter(p.Input.Nodes, p.stage().Steps)
	lost := filter(p.stage().Target, func(id fleet.NodeID) bool {
		return named[id] && (after[id].Power != fleet.On || after[id].Phase != planner.Steady)
	})
	if len(lost) == 0 {
		return ""
	}
	return ": it counts on " + nodeset.Fold(p.Input.Fleet, lost) + ", no longer on and ready"
}

func (p *Proposal) recheckHazards(site *config.Site, seen []Hazard) error {
	if p.IsEmergency() {
		return nil
	}
	p.Hazards = p.findHazards(site, p.Observation, p.Input, p.Steps)
	for _, hazard := range p.Hazards {
		if p.Reviewed && !slices.ContainsFunc(seen, func(h Hazard) bool { return h.Name == hazard.Name }) {
			return fmt.Errorf("it now has the hazard %s: %s", hazard.Name, hazard.Detail)
		}
	}
	withheld := p.withhold(p.Hazards)
	if len(withheld) == 0 {
		return nil
	}
	err := p.narrow(nil, withheld)
	p.Estimate = executor.Estimate(site.Fleet, p.Steps, p.pace(site))
	return err
}

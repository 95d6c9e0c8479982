package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// errNeverApplied guards against a wrong directory, whose state has none of the holds.
var errNeverApplied = errors.New("no apply has ever run on this state, so this may be the wrong directory. " +
	"If it is the right one, run `napctl apply` once")

// solveByHand plans a stop or a restart. It stops all of the named nodes or
// none, but for those that a hazard keeps on.
func (p *Proposal) solveByHand(leads *leads) error {
	if err := p.checkNamed(); err != nil {
		return err
	}
	whole := p.Input
	if err := p.planStop(whole); err != nil {
		return err
	}
	for _, id := range p.Stop {
		if why := p.Why[id]; why.Cause == planner.InDoubt || p.Keeps(id) {
			return fmt.Errorf("%s cannot be stopped: %s", whole.Fleet.Nodes[id].Name, cmp.Or(p.describeStaying(id), why.Describe(whole.Fleet)))
		}
	}

	p.Hazards = slices.DeleteFunc(p.findHazards(leads.site, p.Observation, p.Input, p.Steps), func(h Hazard) bool { return len(h.Stops) == 0 })
	for withheld := p.withhold(p.Hazards); len(withheld) > 0; {
		if err := p.narrow(nil, withheld); err != nil {
			return err
		}
		// Nothing is taken down for the sake of a node that stays on.
		stoppable := filter(p.Stop, func(id fleet.NodeID) bool { return !p.Keeps(id) })
		if len(stoppable) == len(p.Stop) {
			break
		}
		if len(stoppable) == 0 {
			return p.stopNothing(whole, withheld)
		}
		p.Stop = stoppable
		if err := p.planStop(whole); err != nil {
			return err
		}
	}

	p.Breaks = broken(whole, p.Steps)
	if _, _, lost := p.toStop(whole); len(lost) > 0 {
		p.Breaks = append(p.Breaks, "VM "+fleet.FoldHosts(lost))
	}
	if p.Restart {
		return p.planRestart(whole)
	}
	return nil
}

// MayManage says why no daemon may run on the state, if none may.
func (s *Site) MayManage(ctx context.Context) error {
	ledger, err := s.store.Ledger(ctx)
	if err == nil && !ledger.Applied {
		return errNeverApplied
	}
	return err
}

// MayRun says why a request may not be carried out, short of reading the devices.
func (r *Run) MayRun(ctx context.Context, request Request) error {
	ledger, err := r.store.Ledger(ctx)
	if err != nil {
		return err
	}
	return r.objectionToRun(ledger, ledger, request)
}

func (r *Run) objectionToRun(ledger, observed *state.Ledger, request Request) error {
	if request.Unattended {
		return r.objectionToUnattended(ledger, observed)
	}
	return r.takeover(ledger, observed, r.emergency)
}

// objectionToUnattended says why nothing may be switched with nobody watching, by the ledger now and the one that was observed.
func (s *Site) objectionToUnattended(ledger, observed *state.Ledger) error {
	if !ledger.Applied {
		return errNeverApplied
	}
	if err := s.takeover(ledger, observed, ""); err != nil {
		return &PausedError{err.Error()}
	}
	if reason := Paused(s.Site, ledger, s.Now()); reason != "" {
		return &PausedError{reason}
	}
	if s.Crew != nil && ledger.Config != s.digest() {
		return &PausedError{"this member's configuration is not the one in force"}
	}
	if s.Etcd != nil && ledger.Config != "" && ledger.Config != s.digest() {
		return errors.New("the configuration is not the one that was last put in force on this state, which machines share. " +
			"Nothing is switched unattended from here until it is, or `napctl apply` has run")
	}
	// Accepted counts even without the setting, or taking the setting out would be a change that needs no apply.
	if (s.Settings.ChangesNeedApply || ledger.Accepted != "") && ledger.Accepted != s.digest() {
		return errors.New("the configuration is not the one that the last apply accepted, and changes_need_apply is set. " +
			"Nothing is switched unattended until `napctl apply` has run")
	}
	return nil
}

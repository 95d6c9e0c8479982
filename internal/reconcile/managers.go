package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/nodeset"
	"github.com/napctl/napctl/internal/reconcile/internal/crew"
	"github.com/napctl/napctl/state"
)

// managerDemands is what the managers last asked for, whether or not they are running now. An
// object that has left the configuration asks for nothing, and one that is blocked for none.
func managerDemands(site *config.Site, c *claims, o *Observation) (demands []fleet.Demand) {
	for _, name := range slices.SortedFunc(maps.Keys(c.Managers), fleet.CompareNames) {
		if m := c.Managers[name]; isManaged(site, name, m) && m.Wants > 0 && !m.Blocked {
			demands = append(demands, fleet.Demand{Name: "manager " + name, Needs: someOf(site, c, o, m.Pool, m.Wants, nil)})
		}
	}
	return append(demands, newcomerDemands(site, c, o)...)
}

// newcomerDemands keeps on the running nodes that the configuration has given to a manager which has not yet taken stock of them.
func newcomerDemands(site *config.Site, c *claims, o *Observation) (demands []fleet.Demand) {
	if site.Management == nil {
		return nil
	}
	counted := make([]bool, len(site.Fleet.Nodes))
	for name, m := range c.Managers {
		if !isManaged(site, name, m) {
			continue
		}
		object, declared := site.Management.Object(name), resolveList(site, m.Declared)
		for _, id := range resolveList(site, m.Pool) {
			counted[id] = counted[id] || object == nil || nodeset.Has(object.Nodes, id) || !nodeset.Has(declared, id)
		}
	}
	for _, object := range site.Management.Objects {
		running := filter(object.Nodes, func(id fleet.NodeID) bool { return !counted[id] && o.Nodes[id].Power == fleet.On })
		if len(running) > 0 && site.Management.Classes[object.Class].Manager != nil && !c.Managers[object.Name].Blocked {
			demands = append(demands, fleet.Demand{Name: "manager " + object.Name + ", for its new nodes", Needs: allOf(running)})
		}
	}
	return demands
}

// isManaged holds for an object that has arrived until it leaves, whatever has become of its class.
func isManaged(site *config.Site, name string, m state.Manager) bool {
	return m.Arrived || site.Management.Object(name) != nil
}

// someOf leaves out the nodes of a host list that are held off or barred, and asks for no more than are left.
func someOf(site *config.Site, c *claims, o *Observation, list string, count int, barred map[fleet.NodeID]bool) *fleet.Need {
	pool := filter(resolveList(site, list), func(id fleet.NodeID) bool {
		return !barred[id] && (c.holds[id] == nil || o.Nodes[id].Power == fleet.On)
	})
	return fleet.AtLeast(min(count, len(pool)), fleet.Of(pool...)...)
}

// blockedNodes are those that a waiting job must not wake.
func blockedNodes(site *config.Site, c *claims) map[fleet.NodeID]bool {
	blocked := map[fleet.NodeID]bool{}
	for name, m := range c.Managers {
		if m.Blocked && isManaged(site, name, m) {
			maps.Copy(blocked, setOf(resolveList(site, m.Has)))
		}
	}
	return blocked
}

// askingForMore names a manager that has the node in its pool, and wants more than it did in an earlier ledger.
func (c *claims) askingForMore(site *config.Site, id fleet.NodeID, earlier *state.Ledger) string {
	for name, m := range c.Managers {
		if before := earlier.Managers[name]; !m.Blocked && (m.Wants > before.Wants || before.Blocked && m.Wants > 0) {
			if nodeset.Has(resolveList(site, m.Pool), id) {
				return name
			}
		}
	}
	return ""
}

// withManagers leaves c as it is.
func (c *claims) withManagers(managers map[string]state.Manager) *claims {
	other, ledger := *c, *c.Ledger
	other.Ledger, ledger.Managers = &ledger, managers
	return &other
}

// MayBeWorking reports whether the node cannot be read, and was last seen on.
func (o *Observation) MayBeWorking(id fleet.NodeID) bool {
	return o.Nodes[id].Power == fleet.Unknown && o.records != nil && o.records[id].LastSeen == fleet.On
}

// LacksMember reports whether the node is unknown only because no member had it.
func (o *Observation) LacksMember(id fleet.NodeID) bool {
	return o.Nodes[id].Power == fleet.Unknown && strings.Contains(o.Nodes[id].Note, crew.ErrNoMember.Error())
}

// SavedManagers returns what SaveManagers has stored. The caller must not alter it.
func (s *Site) SavedManagers(ctx context.Context) (map[string]state.Manager, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Managers, nil
}

// SaveManagers stores the managers that have changed, and removes those that are nil. If a user
// has caused that, deed is for the history. A member stores nothing unless each is still in the term that it gives.
func (s *Site) SaveManagers(ctx context.Context, changes map[string]*state.Manager, terms map[string]int, user, deed string) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if ledger.Managers == nil {
			ledger.Managers = map[string]state.Manager{}
		}
		for name := range changes {
			if err := s.checkTerm(ledger, name, terms[name]); err != nil {
				return nil, err
			}
		}
		isNewDemand := false
		for name, m := range changes {
			before := ledger.Managers[name]
			if delete(ledger.Managers, name); m != nil {
				ledger.Managers[name] = *m
			}
			after := ledger.Managers[name]
			isNewDemand = isNewDemand || after.Wants != before.Wants || after.Pool != before.Pool || after.Blocked != before.Blocked
		}
		if isNewDemand {
			ledger.Turn++
		}
		if deed == "" {
			return nil, nil
		}
		change := s.note("", "manage", deed)
		change.Entry.User = user
		return []state.Change{change}, nil
	})
}

func (s *Site) checkTerm(ledger *state.Ledger, manager string, term int) error {
	if s.Crew != nil && ledger.Managers[manager].Term != term {
		return fmt.Errorf("another member has taken over the manager of %s", manager)
	}
	return nil
}

// TakeManagers begins a term of this member's for each manager, unless one has had a later term than is given. It returns what they go on from.
func (s *Site) TakeManagers(ctx context.Context, lastTerms map[string]int) (taken map[string]state.Manager, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !s.IsInForce(ledger) {
			return nil, errors.New("this member's configuration is not the one in force")
		}
		// Turn never falls, so no term comes twice, even for an object that leaves and arrives again.
		taken = map[string]state.Manager{}
		ledger.Turn++
		for name, term := range lastTerms {
			if err := s.checkTerm(ledger, name, term); err != nil {
				return nil, err
			}
			m := ledger.Managers[name]
			m.Member, m.Term = s.Crew.Name(), ledger.Turn
			taken[name] = m
		}
		if ledger.Managers == nil {
			ledger.Managers = map[string]state.Manager{}
		}
		maps.Copy(ledger.Managers, taken)
		return nil, nil
	})
	return taken, err
}

// Actuate runs a manager's command, for a node or with no node for its object, and journals it. It
// is held back by whatever would hold back an unattended step, and on a member by the end of the manager's term.
func (s *Site) Actuate(ctx context.Context, manager string, term int, node, detail string, do func() error) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.checkTerm(ledger, manager, term), (&Run{Site: s}).objectionToRun(ledger, ledger, Request{Unattended: true})); err != nil {
		return err
	}
	return s.journalled(ctx, node, "actuate", detail, do)
}

// journalled is for a change to a device that is no step.
func (s *Site) journalled(ctx context.Context, node, action, detail string, do func() error) error {
	begun := s.note(node, action, detail)
	begun.Entry.Event = state.Begun
	if err := s.store.Commit(ctx, begun); err != nil {
		return err
	}
	err := do()
	ended := s.note(node, action, errorText(err))
	if err != nil {
		ended.Entry.Event = state.Failed
	}
	return errors.Join(err, s.store.Commit(context.WithoutCancel(ctx), ended))
}

package control

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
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

// Package manager is the source of demand for the managers. Their demand is what they last stored, so it
// stands whether or not a daemon is running them now.
package manager

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

type source struct{ site *config.Site }

// Sources returns the one source of a site's managers.
func Sources(site *config.Site, _ string) sources.Set { return sources.Set{source{site}} }

// Demands has none for a manager that is blocked, or whose object has left the configuration.
func (s source) Demands(in sources.Input) (demands []fleet.Demand) {
	for _, name := range slices.SortedFunc(maps.Keys(in.Ledger.Managers), fleet.CompareNames) {
		if m := in.Ledger.Managers[name]; isManaged(s.site, name, m) && m.Wants > 0 && !m.Blocked {
			demands = append(demands, in.Demand(sources.Quota{Name: "manager " + name, Pool: s.site.ResolveList(m.Pool), Count: m.Wants}))
		}
	}
	return append(demands, s.forNewNodes(in)...)
}

// forNewNodes keeps on the running nodes that the configuration has given to a manager which has not counted them yet.
func (s source) forNewNodes(in sources.Input) (demands []fleet.Demand) {
	site := s.site
	if site.Management == nil {
		return nil
	}
	counted := make([]bool, len(site.Fleet.Nodes))
	for name, m := range in.Ledger.Managers {
		if !isManaged(site, name, m) {
			continue
		}
		object, declared := site.Management.Object(name), site.ResolveList(m.Declared)
		for _, id := range site.ResolveList(m.Pool) {
			counted[id] = counted[id] || object == nil || nodeset.Has(object.Nodes, id) || !nodeset.Has(declared, id)
		}
	}
	for _, object := range site.Management.Objects {
		running := collect.Filter(object.Nodes, func(id fleet.NodeID) bool { return !counted[id] && in.IsOn(id) })
		if len(running) > 0 && site.Management.Classes[object.Class].Manager != nil && !in.Ledger.Managers[object.Name].Blocked {
			demands = append(demands, fleet.Demand{Name: "manager " + object.Name + ", for its new nodes", Needs: nodeset.NeedAll(running)})
		}
	}
	return demands
}

func (source) Name() string          { return "" }
func (source) Nodes() []fleet.NodeID { return nil }

// Poll reports the managers that are lost.
func (s source) Poll(_ context.Context, in sources.PollInput, r *sources.Reading) error {
	for _, name := range slices.SortedFunc(maps.Keys(in.Ledger.Managers), fleet.CompareNames) {
		if m := in.Ledger.Managers[name]; isManaged(s.site, name, m) && m.Halted == state.ManagerLost {
			r.Problems = append(r.Problems, problem.New(problem.Manager, fmt.Sprintf("manager %q", name),
				"it is lost, since its sensors stopped answering, and its last demand stays. Mend them, and run `napctl manage start "+name+"`"))
		}
	}
	return nil
}

// isManaged is true of an object in the configuration, and of one that has arrived through the API and has not left.
func isManaged(site *config.Site, name string, m state.Manager) bool {
	return m.Arrived || site.Management.Object(name) != nil
}

// BlockedNodes returns the nodes of the blocked managers, which a waiting job must not wake.
func BlockedNodes(site *config.Site, ledger *state.Ledger) map[fleet.NodeID]bool {
	blocked := map[fleet.NodeID]bool{}
	for name, m := range ledger.Managers {
		if m.Blocked && isManaged(site, name, m) {
			maps.Copy(blocked, collect.Set(site.ResolveList(m.Has)))
		}
	}
	return blocked
}

// AskingForMore names a manager that has a node in its pool, and wants more nodes now than it did in an earlier ledger.
func AskingForMore(site *config.Site, now, earlier *state.Ledger, id fleet.NodeID) string {
	for name, m := range now.Managers {
		before := earlier.Managers[name]
		if !m.Blocked && (m.Wants > before.Wants || before.Blocked && m.Wants > 0) && nodeset.Has(site.ResolveList(m.Pool), id) {
			return name
		}
	}
	return ""
}

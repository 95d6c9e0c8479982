// Package manager is the source of demand for the managers. Their demand is what they last stored, so it
// stands whether or not a daemon is running them now.
package manager

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

type source struct{ site *config.Site }

// Sources returns the one source of a site's managers.
func Sources(site *config.Site, _ string) sources.Set { return sources.Set{source{site}} }

// Demands has none for a manager that is blocked, that only watches, or whose object has left the configuration.
func (s source) Demands(in sources.Input) (demands []fleet.Demand) {
	avoided := sync.OnceValue(func() map[fleet.NodeID]string { return Avoided(s.site, in.Ledger.Managers) })
	for _, name := range slices.SortedFunc(maps.Keys(in.Ledger.Managers), fleet.CompareNames) {
		m := in.Ledger.Managers[name]
		if !isManaged(s.site, name, m) || m.Wants == 0 || m.Blocked || s.onlyWatches(name, m) {
			continue
		}
		pool, priority := s.site.ResolveList(m.Pool), s.site.Management.PriorityOf(name, m.Class)
		demands = append(demands, in.Demand(sources.Quota{Name: "manager " + name, Pool: pool, Count: m.Wants, Priority: priority}))
		kept := collect.Filter(s.site.ResolveList(m.Keeps), func(id fleet.NodeID) bool { return in.IsOn(id) && nodeset.Has(pool, id) && avoided()[id] == "" })
		if len(kept) > 0 {
			demands = append(demands, fleet.Demand{
				Name: "manager " + name + ", for the nodes that may not be idle", Needs: nodeset.NeedAll(kept), Priority: priority, IsPool: true,
			})
		}
	}
	return append(demands, s.forNewNodes(in)...)
}

// onlyWatches goes by the configuration, so that a plan shows what a change of the policies will do. It is false of an
// object whose class has lost its manager, which keeps its demand.
func (s source) onlyWatches(name string, m state.Manager) bool {
	model := s.site.Management
	if model == nil {
		return false
	}
	if object := model.Object(name); object != nil {
		m.Class = object.Class
	}
	class := model.Classes[m.Class]
	return class != nil && class.Manager != nil && !model.DemandsNodes(class, m.Profile)
}

// forNewNodes keeps on the running nodes that the configuration has given to a manager which has not counted them yet.
func (s source) forNewNodes(in sources.Input) (demands []fleet.Demand) {
	site := s.site
	if site.Management == nil {
		return nil
	}
	counted := make([]bool, len(site.Fleet.Nodes))
	for name, m := range in.Ledger.Managers {
		if !isManaged(site, name, m) || m.OnlyWatches || s.onlyWatches(name, m) {
			continue
		}
		object, declared := site.Management.Object(name), site.ResolveList(m.Declared)
		for _, id := range site.ResolveList(m.Pool) {
			counted[id] = counted[id] || object == nil || nodeset.Has(object.Nodes, id) || !nodeset.Has(declared, id)
		}
	}
	// A parent does not ask for the nodes of a child, even of one that only watches.
	watched := map[string][]fleet.NodeID{}
	for name, m := range in.Ledger.Managers {
		if m.OnlyWatches && isManaged(site, name, m) {
			watched[m.Parent] = nodeset.Of(watched[m.Parent], site.ResolveList(m.Has))
		}
	}
	for _, object := range site.Management.Objects {
		running := collect.Filter(object.Nodes, func(id fleet.NodeID) bool {
			return !counted[id] && in.IsOn(id) && !nodeset.Has(watched[object.Name], id)
		})
		m := in.Ledger.Managers[object.Name]
		if len(running) > 0 && !m.Blocked && site.Management.DemandsNodes(site.Management.Classes[object.Class], m.Profile) {
			demands = append(demands, fleet.Demand{
				Name: "manager " + object.Name + ", for its new nodes", Needs: nodeset.NeedAll(running),
				Priority: site.Management.PriorityOf(object.Name, object.Class), IsPool: true,
			})
		}
	}
	return demands
}

func (source) Name() string          { return "" }
func (source) Nodes() []fleet.NodeID { return nil }

// Poll reports the problems that the managers have stored.
func (s source) Poll(_ context.Context, in sources.PollInput, r *sources.Reading) error {
	r.Problems = append(r.Problems, Problems(s.site, in.Ledger.Managers)...)
	return nil
}

// Problems returns the managers' failures and alerts.
func Problems(site *config.Site, managers map[string]state.Manager) (problems []problem.Problem) {
	for _, name := range slices.SortedFunc(maps.Keys(managers), fleet.CompareNames) {
		m := managers[name]
		if !isManaged(site, name, m) {
			continue
		}
		if m.Halted == state.ManagerLost {
			m.Problem = "its sensors stopped answering. Its last demand stays, and it resumes under `napctl manage`"
		}
		if m.Problem != "" {
			problems = append(problems, problem.New(problem.Manager, fmt.Sprintf("manager %q", name), m.Problem))
		}
		for _, alert := range slices.Sorted(maps.Keys(m.Alerts)) {
			problems = append(problems, Alert(name, alert, m.Alerts[alert]))
		}
	}
	return problems
}

// Alert returns one of a manager's alerts as a problem.
func Alert(manager, name, text string) problem.Problem {
	return problem.New(problem.Alert, fmt.Sprintf("manager %q, %s", manager, name), text)
}

// Avoided says of each node that a manager keeps work off which manager does.
func Avoided(site *config.Site, managers map[string]state.Manager) map[fleet.NodeID]string {
	avoided := map[fleet.NodeID]string{}
	for _, name := range slices.Backward(slices.SortedFunc(maps.Keys(managers), fleet.CompareNames)) {
		m := managers[name]
		if !isManaged(site, name, m) {
			continue
		}
		for _, id := range site.ResolveList(m.Avoids) {
			avoided[id] = "manager " + name + " avoids it"
		}
		for _, id := range site.ResolveList(phrase.If(m.Blocked, m.Has)) {
			avoided[id] = "manager " + name + " is blocked"
		}
	}
	return avoided
}

// SetsCap reports whether a manager's cap stands: it has set one, and its policies still may.
func SetsCap(site *config.Site, name string, m state.Manager) bool {
	if m.Cap == nil || site.Management == nil || !isManaged(site, name, m) {
		return false
	}
	if object := site.Management.Object(name); object != nil {
		m.Class = object.Class
	}
	class := site.Management.Classes[m.Class]
	return class != nil && class.Manager != nil && site.Management.MayCall(class, m.Profile, "cap")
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

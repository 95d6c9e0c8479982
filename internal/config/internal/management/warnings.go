package management

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/suggest"
)

func (m *modelDecoder) checkConflicts() {
	told := map[[2]*policy.Policy]bool{}
	for _, profile := range slices.Sorted(maps.Keys(m.Profiles)) {
		for i, second := range m.Profiles[profile] {
			for _, first := range m.Profiles[profile][:i] {
				if how := policy.Conflict(first, second); how != "" && !told[[2]*policy.Policy{first, second}] && !m.faulty[first] && !m.faulty[second] {
					told[[2]*policy.Policy{first, second}] = true
					m.Report.Warnf(m.places["policy"][second.Name], "Policies pull opposite ways",
						"It is in profile %q with policy %q. %s, and the one listed first then wins. Give one a priority, or conditions that exclude each other.",
						profile, first.Name, how)
				}
			}
		}
	}
}

// warnOfInertPolicies warns of each policy that can act for none of the classes that may run it.
func (m *modelDecoder) warnOfInertPolicies(factsOf func(*policy.Model, *policy.Class) policy.Facts) {
	facts := map[*policy.Class]policy.Facts{}
	for _, class := range m.Classes {
		if class.Manager != nil {
			facts[class] = factsOf(m.Model, class)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Policies)) {
		p, pos := m.Policies[name], m.places["policy"][name]
		why, tellsIdle := "no am_class has a profile that lists it", false
		for _, class := range m.classesThatMayRun(p) {
			if why != "" {
				why = m.WhyInert(p, class, facts[class])
			}
			tellsIdle = tellsIdle || facts[class].TellsIdle || facts[class].IsSimulated
		}
		if why != "" {
			m.Report.Warnf(pos, "Policy can never act", "Policy %q will never do anything: %s.", name, why)
		} else if !tellsIdle && p.HasCall("sleep", "keep_spares") {
			m.Report.Warnf(pos, "Policy can never stop a node", "Policy %q will never stop a node: %s. Add an idle block, or use keep_awake.", name, policy.NoIdleNode)
		}
	}
}

// classesThatMayRun returns the classes whose managers begin with a profile that lists a policy, or can be given one by
// their parent. If there are none, it returns those that an administrator could give such a profile.
func (m *modelDecoder) classesThatMayRun(p *policy.Policy) []*policy.Class {
	lists := func(profile string) bool { return slices.Contains(m.Profiles[profile], p) }
	var usual, possible []*policy.Class
	for _, name := range slices.Sorted(maps.Keys(m.Classes)) {
		switch class := m.Classes[name]; {
		case class.Manager == nil:
		case slices.ContainsFunc(m.ProfilesOf(class.Manager), lists):
			usual = append(usual, class)
		case len(m.CheckPolicy(p, class)) == 0 && slices.ContainsFunc(slices.Collect(maps.Keys(m.Profiles)), lists):
			possible = append(possible, class)
		}
	}
	if usual == nil {
		return possible
	}
	return usual
}

// checkBounds warns of a min_nodes or a max_nodes that is misspelt, since a manager would then run with no bound.
func (m *modelDecoder) checkBounds() {
	for _, name := range slices.Sorted(maps.Keys(m.Classes)) {
		properties, pos := m.Classes[name].Properties, m.places["mo_class"][name]
		for _, property := range slices.Sorted(maps.Keys(properties)) {
			bound, isClose := suggest.Closest(property, slices.Values([]string{"min_nodes", "max_nodes"}))
			if _, isDeclared := properties[bound]; isClose && !isDeclared {
				m.Report.Warnf(pos, "Property bounds nothing", "The property %.60q does not bound the manager's nodes. Did you mean %q?", property, bound)
			}
		}
		if most, hasMost := properties["max_nodes"]; hasMost && properties["min_nodes"] > most {
			m.Report.Warnf(pos, "Bounds conflict", "min_nodes is above max_nodes, so max_nodes has no effect. Correct one of them.")
		}
	}
}

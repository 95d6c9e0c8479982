package decode

import (
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/managers/policy"
)

func (m *modeller) checkObjects() {
	for _, o := range m.Objects {
		pos, path := m.places["mo"][o.Name], []string{o.Name}
		if o.Parent != "" && m.Object(o.Parent) == nil && !m.scope.Incomplete {
			m.report.Errorf(pos, "Unknown mo", "Its parent, %.60q, is no mo. %s", o.Parent, diag.Hint(o.Parent, maps.Keys(m.places["mo"]), "Declare it, or correct the name."))
		}
		for above := m.Object(o.Parent); above != nil && !slices.Contains(path[1:], above.Name); above = m.Object(above.Parent) {
			if above.Name == o.Name {
				if slices.Min(path) == o.Name {
					m.report.Errorf(pos, "Cycle of parents", "Each mo has the next as its parent: %s. Remove one parent.", diag.Cycle(path))
				}
				break
			}
			path = append(path, above.Name)
		}
	}
}

func (m *modeller) checkPolicies() {
	for _, f := range m.toFit {
		for e := range f.expr.All() {
			m.reportMisfit(f.pos, m.CheckExpr(e, f.class))
		}
	}
	used := map[*policy.Policy]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Managers)) {
		for _, profile := range m.ProfilesOf(m.Managers[name]) {
			for _, p := range m.Profiles[profile] {
				for _, class := range m.Managers[name].Manages {
					used[p] = true
					if !m.faulty[p] {
						m.reportMisfit(m.places["policy"][p.Name], strings.Join(m.CheckPolicy(p, m.Classes[class]), "; "))
					}
				}
			}
		}
	}
	// An administrator may give a manager any profile, so the other policies must at least fit some class.
	classes := slices.Sorted(maps.Keys(m.Classes))
	for _, name := range slices.Sorted(maps.Keys(m.Policies)) {
		p := m.Policies[name]
		if !used[p] && !m.faulty[p] && len(classes) > 0 && !slices.ContainsFunc(classes, func(class string) bool { return len(m.CheckPolicy(p, m.Classes[class])) == 0 }) {
			m.reportMisfit(m.places["policy"][name], "it fits no mo_class: "+m.CheckPolicy(p, m.Classes[classes[0]])[0])
		}
	}
	m.checkConflicts()
}

func (m *modeller) reportMisfit(pos diag.Pos, clause string) {
	if clause != "" && !m.scope.Incomplete {
		m.report.Errorf(pos, "Cannot run", "This could not run: %s.", clause)
	}
}

func (m *modeller) checkConflicts() {
	told := map[[2]*policy.Policy]bool{}
	for _, profile := range slices.Sorted(maps.Keys(m.Profiles)) {
		for i, second := range m.Profiles[profile] {
			for _, first := range m.Profiles[profile][:i] {
				if how := policy.Conflict(first, second); how != "" && !told[[2]*policy.Policy{first, second}] && !m.faulty[first] && !m.faulty[second] {
					told[[2]*policy.Policy{first, second}] = true
					m.report.Warnf(m.places["policy"][second.Name], "Policies pull opposite ways",
						"It is in profile %q with policy %q. %s, and the one listed first then wins. Give one a priority, or conditions that exclude each other.",
						profile, first.Name, how)
				}
			}
		}
	}
}

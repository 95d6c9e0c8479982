package engine

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
)

// Place says which member is to run each manager: the member that owns all the nodes of its family, or else the leader.
func (e *Engine) Place(ownerOf func(node string) string, leader string) map[string]string {
	places := make(map[string]string, len(e.managers))
	for _, family := range families(e) {
		member := cmp.Or(soleOwner(family, ownerOf), leader)
		for _, m := range family {
			places[m.Name] = member
		}
	}
	return places
}

// soleOwner uses the declared nodes, so that nothing that a policy does can move a manager to another member.
func soleOwner(family []*manager, ownerOf func(node string) string) (member string) {
	for _, m := range family {
		for _, id := range m.Nodes {
			owner := ownerOf(m.engine.Fleet.Nodes[id].Name)
			member = cmp.Or(member, owner)
			if owner == "" || owner != member {
				return ""
			}
		}
	}
	return member
}

// families groups the managers that could change one another's nodes, or block one another. Such a change must be one write
// to the state, since losing half of it would do harm. So a family always runs on one member.
func families(e *Engine) (families [][]*manager) {
	tied := map[*manager][]*manager{}
	for _, m := range e.inOrder() {
		for _, call := range m.possibleCalls() {
			for _, other := range changedBy(m, call) {
				tied[m], tied[other] = append(tied[m], other), append(tied[other], m)
			}
		}
	}
	isPlaced := map[*manager]bool{}
	for _, m := range e.inOrder() {
		var family []*manager
		for next := []*manager{m}; len(next) > 0; next = next[1:] {
			if !isPlaced[next[0]] {
				isPlaced[next[0]], family, next = true, append(family, next[0]), append(next, tied[next[0]]...)
			}
		}
		if family != nil {
			families = append(families, family)
		}
	}
	return families
}

// changedBy returns the other managers whose state a call could change.
func changedBy(m *manager, call *policy.Expr) []*manager {
	var candidates []*manager
	var may func(*manager) bool
	switch {
	case call.Name == "lend":
		candidates, may = m.engine.byParent[m.Parent], m.isPeerOf
	case slices.Contains([]string{"allocate", "release", "block", "unblock"}, call.Name) && len(call.Args) > 0:
		candidates, may = m.engine.byParent[m.Name], m.isOver
	default:
		return nil
	}
	target := call.Args[0]
	isAny := target.Op != policy.Constant || !policy.IsObjectName(target.Value.Text)
	return slices.DeleteFunc(slices.Clone(candidates), func(other *manager) bool { return !may(other) || !isAny && other.Name != target.Value.Text })
}

// possibleCalls returns the calls in every profile that the manager could be given.
func (m *manager) possibleCalls() []*policy.Expr {
	calls, isKnown := m.engine.callsOf[m.class]
	if isKnown {
		return calls
	}
	for profile, policies := range m.engine.Model.Profiles {
		if profile != m.class.Manager.Profile && m.checkProfile(profile) != nil {
			continue
		}
		for _, p := range policies {
			calls = slices.AppendSeq(calls, p.Calls())
		}
	}
	m.engine.callsOf[m.class] = calls
	return calls
}

// Turnover counts the managers that have come or gone. Place must be called again when it has grown.
func (e *Engine) Turnover() int { return e.turnover }

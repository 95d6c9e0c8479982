package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/internal/util/suggest"
)

// CheckPolicy returns the reasons why the managers of a class could not run a policy, each as a clause.
func (m *Model) CheckPolicy(p *Policy, c *Class) (clauses []string) {
	events := m.eventsOf(c)
	for _, event := range p.On {
		if !slices.Contains(events, event) {
			clauses = append(clauses, unknown("mo_class "+c.Name, "event", event, events))
		}
	}
	for e := range p.Parts() {
		if clause := m.CheckExpr(e, c); clause != "" && !slices.Contains(clauses, clause) {
			clauses = append(clauses, clause)
		}
	}
	return clauses
}

func unknown(owner, what, name string, known []string) string {
	if slices.Contains(known, name) {
		return ""
	}
	clause := fmt.Sprintf("%s has no %s %.60q", owner, what, name)
	if closest, found := suggest.Closest(name, slices.Values(known)); found {
		clause += fmt.Sprintf(" (did you mean %q?)", closest)
	}
	return clause
}

// CheckExpr is CheckPolicy for one part of an expression, without its arguments. It returns "" if there is no problem.
func (m *Model) CheckExpr(e *Expr, c *Class) string {
	owner := "mo_class " + c.Name
	fixed := func(i int) string { return e.Args[i].Value.Text }
	switch {
	case e.Op == SensorRef:
		return unknown(owner, "sensor", e.Name, c.sensorNames())
	case e.Op == PropertyRef:
		return unknown(owner, "property", e.Name, slices.Collect(maps.Keys(c.Properties)))
	case e.Op == MessageRef && e.Name != "from":
		return unknown("a message", "sensor", e.Name, m.SensorNames())
	case e.Op != Call || c.Manager == nil:
		return ""
	}
	isUnder := func(other *Class) bool { return other.Manager != nil && m.IsOver(c.Manager.Name, other.Manager.Name) }
	switch e.Name {
	case "set_property":
		return unknown(owner, "property", fixed(0), slices.Collect(maps.Keys(c.Properties)))
	case "run":
		return unknown(owner, "actuator", fixed(0), slices.Collect(maps.Keys(c.Actuators)))
	case "child", "children_sum", "children_min", "children_max":
		if clause := m.unprivileged(e, c); clause != "" {
			return clause
		}
		return unknown("a child of am_class "+c.Manager.Name, "sensor", fixed(len(e.Args)-1), m.sensorsOf(isUnder))
	case "set_profile":
		if m.Profiles[fixed(1)] == nil {
			return unknown("the configuration", "profile", fixed(1), slices.Collect(maps.Keys(m.Profiles)))
		}
		return m.unprivileged(e, c)
	case "allocate", "release":
		return m.unprivileged(e, c)
	case "block", "unblock":
		if len(e.Args) > 0 {
			return m.unprivileged(e, c)
		}
	case "send", "request_heartbeat", "lend":
		return m.unreachable(e, c.Manager.Name)
	}
	return ""
}

func (m *Model) sensorsOf(chosen func(*Class) bool) (names []string) {
	for _, c := range m.Classes {
		if chosen(c) {
			names = append(names, c.sensorNames()...)
		}
	}
	return names
}

func (m *Model) unprivileged(call *Expr, c *Class) string {
	own := c.Manager.Name
	if !slices.ContainsFunc(m.Over, func(pair [2]string) bool { return pair[0] == own }) {
		return fmt.Sprintf("%s needs privilege, and no hierarchy block has am_class %s over another", call.Name, own)
	}
	if len(call.Args) < 2 && call.Type != Action || call.Args[0].Op != Constant {
		return ""
	}
	// Any other name may be that of an object which arrives later.
	name := call.Args[0].Value.Text
	target := m.Object(name)
	if name == Parent || name == Peers || target != nil && !m.isManagedUnder(target, own) {
		return fmt.Sprintf("%s needs privilege, and am_class %s is not over %q", call.Name, own, name)
	}
	return ""
}

func (m *Model) isManagedUnder(o *Object, over string) bool {
	c := m.Classes[o.Class]
	return c != nil && c.Manager != nil && m.IsOver(over, c.Manager.Name)
}

func (m *Model) unreachable(call *Expr, own string) string {
	isIn := func(pairs [][2]string, sides ...int) bool {
		return slices.ContainsFunc(pairs, func(pair [2]string) bool {
			return slices.ContainsFunc(sides, func(side int) bool { return pair[side] == own })
		})
	}
	has := map[string]bool{Parent: isIn(m.Over, 1), Children: isIn(m.Over, 0), Peers: isIn(m.Peers, 0, 1)}
	target := call.Args[0].Value.Text
	if call.Name == "lend" {
		target = Peers
	}
	if reaches, isGroup := has[target]; isGroup && !reaches {
		return fmt.Sprintf("%s is for the %s, and the topology gives am_class %s none", call.Name, target, own)
	}
	return ""
}

// ProfilesOf returns the profiles that managers of a class begin with, or can be given by a policy.
func (m *Model) ProfilesOf(manager *ManagerClass) []string {
	found := map[string]bool{manager.Profile: true}
	for _, pair := range m.Over {
		if pair[1] != manager.Name || m.Managers[pair[0]] == nil {
			continue
		}
		for _, profile := range m.ProfilesOf(m.Managers[pair[0]]) {
			for _, p := range m.Profiles[profile] {
				for call := range p.Calls() {
					if call.Name == "set_profile" && m.mayTarget(call.Args[0], manager) {
						found[call.Args[1].Value.Text] = true
					}
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// mayTarget is false for a declared object of another class. It is also false for a target that is known only at run time,
// if its parent is over several classes. The profile is then checked at run time.
func (m *Model) mayTarget(target *Expr, manager *ManagerClass) bool {
	if o := m.Object(target.Value.Text); o != nil {
		return slices.Contains(manager.Manages, o.Class)
	}
	return !slices.ContainsFunc(m.Over, func(pair [2]string) bool { return pair[1] != manager.Name && m.IsOver(pair[0], manager.Name) })
}

// Cycle returns the classes of a cycle in the hierarchy, if there is one.
func (m *Model) Cycle() []string {
	cleared := map[string]bool{}
	var search func(path []string) []string
	search = func(path []string) []string {
		last := path[len(path)-1]
		if i := slices.Index(path, last); i < len(path)-1 {
			return path[i : len(path)-1]
		}
		for _, pair := range m.Over {
			if pair[0] == last && !cleared[pair[1]] {
				if cycle := search(append(slices.Clone(path), pair[1])); cycle != nil {
					return cycle
				}
			}
		}
		cleared[last] = true
		return nil
	}
	for _, pair := range m.Over {
		if cycle := search([]string{pair[0]}); cycle != nil {
			return cycle
		}
	}
	return nil
}

// SensorNames returns, in order, the names of the sensors that any class has. The model may be nil.
func (m *Model) SensorNames() []string {
	if m == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(m.sensorsOf(func(*Class) bool { return true }))))
}

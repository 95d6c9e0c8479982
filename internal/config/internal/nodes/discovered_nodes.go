package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
)

// isolate does some work for a node. An error of a discovered node becomes that node's fault, since
// whoever can tag an instance must not be able to break the whole configuration.
func (m *member) isolate(report *diag.Report, work func()) {
	if !m.Discovered {
		work()
		return
	}
	whole := *report
	*report = diag.Report{}
	work()
	problems := report.Diagnostics()
	*report = whole
	for _, p := range problems {
		if p.Warning {
			report.Add(p)
		} else {
			m.fault = cmp.Or(m.fault, fmt.Sprintf("%s: %s", p.Pos, strings.TrimSuffix(strings.TrimPrefix(p.Detail, "For "+m.Name+": "), ".")))
		}
	}
}

// decodeDiscovered gives a node that several blocks have found the needs and the checks of them all, and the more careful of their times.
func (l *Loader) decodeDiscovered(f *nodeFields, m *member) {
	node := &l.Inventory.Nodes[m.id]
	earlier := *node
	*node = fleet.Node{Name: node.Name, Tags: node.Tags, Capacity: node.Capacity}
	m.isolate(f.Report, func() { l.decodeNode(f, m) })
	node.Discoveries, node.Doubts = slices.Concat(earlier.Discoveries, []string{f.discovery.name}), earlier.Doubts
	node.Doubts.Fault = cmp.Or(node.Doubts.Fault, m.fault)
	if len(earlier.Discoveries) == 0 {
		return
	}
	if earlier.Watts >= node.Watts {
		node.Watts, node.StandbyWatts, node.PeakWatts, node.LoadWatts = earlier.Watts, earlier.StandbyWatts, earlier.PeakWatts, earlier.LoadWatts
	}
	node.CostPerHour, node.AlwaysOn, node.Devices = max(node.CostPerHour, earlier.CostPerHour), node.AlwaysOn || earlier.AlwaysOn, earlier.Devices
	node.Rack, node.Kind = cmp.Or(earlier.Rack, node.Rack), cmp.Or(earlier.Kind, node.Kind)
	node.Group, node.Site = cmp.Or(earlier.Group, node.Group), cmp.Or(earlier.Site, node.Site)
	node.RunNeeds, node.PoweredBy = l.needs.both(earlier.RunNeeds, node.RunNeeds), l.needs.both(earlier.PoweredBy, node.PoweredBy)
	node.OnNeeds, node.OffNeeds = l.needs.both(earlier.OnNeeds, node.OnNeeds), l.needs.both(earlier.OffNeeds, node.OffNeeds)
	node.Wants = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Wants, node.Wants))))
	node.Ready, node.Idle = slices.Concat(earlier.Ready, node.Ready), slices.Concat(earlier.Idle, node.Idle)
	node.StartTakes, node.StopTakes = max(earlier.StartTakes, node.StartTakes), max(earlier.StopTakes, node.StopTakes)
	node.MinOn, node.MinOff, node.Linger = max(earlier.MinOn, node.MinOn), max(earlier.MinOff, node.MinOff), max(earlier.Linger, node.Linger)
	node.Timeout, node.Settle = max(earlier.Timeout, node.Timeout), max(earlier.Settle, node.Settle)
	if node.ManualGrace == nil || earlier.ManualGrace != nil && *earlier.ManualGrace > *node.ManualGrace {
		node.ManualGrace = earlier.ManualGrace
	}
	if earlier.ForceAfter == 0 || node.ForceAfter != 0 && earlier.ForceAfter > node.ForceAfter {
		node.ForceAfter = earlier.ForceAfter
	}
}

// doubtNeeds marks the needs of a group's nodes that rest on a tag which nothing has, or whose listing has failed. As written,
// such a need would hold with none of its nodes on.
func (l *Loader) doubtNeeds(f *nodeFields) {
	for _, name := range []string{"run_needs", "powered_by", "on_needs", "off_needs"} {
		attribute := f.Attribute(name)
		if attribute == nil || l.Compiled(attribute) == nil {
			continue
		}
		expr, tag := l.Compiled(attribute), ""
		for ref := range l.Scope.Reach(expr) {
			if tagged, known := l.Host.Tagged[ref.Name]; ref.Kind == inputs.Tag && (!known || tagged.LengthInt() == 0 || slices.Contains(l.groups.unlistedTags, ref.Name)) {
				tag = max(tag, ref.Name)
			}
		}
		for i := 0; tag != "" && i < len(f.members); i++ {
			node := &l.Inventory.Nodes[f.members[i].id]
			need := map[string]**fleet.Need{"run_needs": &node.RunNeeds, "powered_by": &node.PoweredBy, "on_needs": &node.OnNeeds, "off_needs": &node.OffNeeds}[name]
			if !(*need).Holds(func(fleet.NodeID) bool { return true }) {
				*need = nil // The node would be taken as broken, or as off.
			} else if v, _ := expr.Value(&f.members[i].Each); isPlainChoice(funcs.NeedIn(v)) {
				continue // It is met by the nodes that there are.
			}
			doubt := fmt.Sprintf("its %s are unknown, since no instance is known to have the tag %q", name, tag)
			if name == "off_needs" {
				node.Doubts.Stop = doubt
			} else {
				node.Doubts.Start = doubt
			}
		}
	}
}

func isPlainChoice(need *funcs.Need) bool {
	return need != nil && need.Kind != funcs.AllOf &&
		!slices.ContainsFunc(need.Operands, func(o funcs.Operand) bool { return o.Need != nil && !isPlainChoice(o.Need) })
}

// breakCycles takes an error of fleet.New, and reports whether it has changed any node. In each cycle of needs that has
// a discovered node, that node becomes unknown. The nodes that its needs named stay on.
func (l *Loader) breakCycles(err error) (changed bool) {
	for _, err := range separate(err) {
		cycle, isCycle := errors.AsType[*fleet.CycleError](err)
		if !isCycle {
			continue
		}
		i := slices.IndexFunc(cycle.Nodes, func(name string) bool { return len(l.Inventory.Nodes[l.Inventory.IDs[name]].Discoveries) > 0 })
		if i < 0 {
			continue
		}
		id := l.Inventory.IDs[cycle.Nodes[i]]
		node := &l.Inventory.Nodes[id]
		var named []fleet.NodeID
		for _, need := range []*fleet.Need{node.RunNeeds, node.OnNeeds, node.OffNeeds} {
			named = slices.AppendSeq(named, need.Names())
		}
		slices.Sort(named)
		node.RunNeeds, node.PoweredBy, node.OnNeeds = nil, nil, nil
		node.OffNeeds = l.needs.allOf(slices.DeleteFunc(slices.Compact(named), func(other fleet.NodeID) bool { return other == id }))
		node.Doubts.Fault = "its tags put it in a cycle of needs: " + diag.Cycle(cycle.Nodes)
		changed = true
	}
	return changed
}

package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// discovery is the source of a discover block's nodes.
type discovery struct {
	name string
	kind fleet.ProviderKind
	// hasFailed says that the latest listing failed, so that the nodes are those of an earlier listing.
	hasFailed bool
}

func (s *groupSet) declareDiscoveries(blocks []*syntax.Block) {
	in := s.Source
	kinds := map[string]fleet.ProviderKind{}
	for _, kind := range in.Kinds {
		if kind.DiscoveredBy != "" {
			kinds[kind.Name] = kind
		}
	}
	seen := map[string]diag.Pos{}
	var groups []*group
	for _, block := range blocks {
		label, name, ok := s.KindAndName(block, slices.Sorted(maps.Keys(kinds)), seen)
		if !ok {
			s.Scope.Incomplete = true
			continue
		}
		kind := kinds[label]
		schema := decode.Schema{Attributes: append([]string{"match_tags", "adopt"}, nodeSchema.Attributes...), Blocks: []string{"ready", "idle", "before_stop", "after_start"}}
		schema.Attributes = append(schema.Attributes, listingAttributes(kind)...)
		g := &group{Body: s.Check(block, schema, "A discover block"), discovery: &discovery{name, kind, in.Listings[name].Failure != ""}, named: decode.Set}
		for i, found := range in.Listings[name].Found {
			g.members = append(g.members, member{Each: eachOf(found, i)})
		}
		groups, s.nameCount = append(groups, g), s.nameCount+len(g.members)
	}
	slices.SortFunc(groups, func(a, b *group) int { return fleet.CompareNames(a.discovery.name, b.discovery.name) })
	s.groups = append(s.groups, groups...)
}

// listingAttributes returns the provider's attributes that a discover block takes.
func listingAttributes(kind fleet.ProviderKind) (names []string) {
	for _, attribute := range kind.Attributes {
		if attribute.Name != kind.DiscoveredBy && !slices.Contains(nodeSchema.Attributes, attribute.Name) {
			names = append(names, attribute.Name)
		}
	}
	return names
}

func eachOf(found fleet.FoundDevice, index int) eval.Each {
	tags := map[string]cty.Value{}
	for key, value := range found.Tags {
		tags[key] = cty.StringVal(value)
	}
	return eval.Each{Host: fleet.Host{Name: found.ID}, Index: index, Discovered: true, Value: cty.ObjectVal(map[string]cty.Value{
		"id": cty.StringVal(found.ID), "type": cty.StringVal(found.Type), "tags": cty.ObjectVal(tags),
	})}
}

// discoveryTags tags a discover block's nodes with the block's name and tags, and reports whether it could. The tags
// exist even while the block finds nothing.
func (s *groupSet) discoveryTags(g *group, names map[string][]string) bool {
	tags := decode.Tags.Field(g.Body, "tags")
	known, status := tags.Get(nil)
	s.Environment.OpenTags = s.Environment.OpenTags || tags.Varies()
	for _, tag := range append([]string{g.discovery.name}, known...) {
		names[tag] = append([]string{}, names[tag]...)
		if g.discovery.hasFailed {
			s.unlistedTags = append(s.unlistedTags, tag)
		}
	}
	for i := range g.members {
		m := &g.members[i]
		m.isolate(g.Report, func() { m.tags = tags.Value(&m.Each) })
		m.tags = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(m.tags), g.discovery.name))))
		for _, tag := range m.tags {
			names[tag] = append(names[tag], m.Name)
		}
	}
	return !g.Misspells("tags") && (status != decode.Invalid || tags.Varies())
}

// declareDiscoveredPower returns the implicit power block of a discover block's nodes.
func (d *deviceDecoder) declareDiscoveredPower(g *group) *powerBlock {
	p := d.providers[g.discovery.kind.Name]
	power := &powerBlock{provider: p, block: g.Block, own: make(settingFields, len(p.Attributes)), misspelt: g.HasUnknownNames(), discovered: true}
	for i, attribute := range p.Attributes {
		if slices.Contains(listingAttributes(g.discovery.kind), attribute.Name) {
			power.own[i] = settingTypes[attribute.Type].Constant(g.Body, attribute.Name)
		}
	}
	return power
}

// isolate runs work for a node. For a discovered node, an error becomes a fault of that node alone, since whoever can
// tag an instance must not be able to break the whole configuration.
func (m *member) isolate(report *diag.Report, work func()) {
	if !m.Discovered {
		work()
		return
	}
	whole := *report
	*report = diag.Report{}
	work()
	diagnostics := report.Diagnostics()
	*report = whole
	for _, p := range diagnostics {
		if p.Warning {
			report.Add(p)
		} else {
			m.fault = cmp.Or(m.fault, fmt.Sprintf("%s: %s", p.Pos, strings.TrimSuffix(strings.TrimPrefix(p.Detail, "For "+m.Name+": "), ".")))
		}
	}
}

// decodeDiscovered decodes a discovered node. A node that several blocks have found gets the needs and checks of all of
// them, and the more cautious of their durations.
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
	node.Wants = nodeset.Of(earlier.Wants, node.Wants)
	node.Ready, node.Idle = slices.Concat(earlier.Ready, node.Ready), slices.Concat(earlier.Idle, node.Idle)
	node.BeforeStop, node.AfterStart = slices.Concat(earlier.BeforeStop, node.BeforeStop), slices.Concat(earlier.AfterStart, node.AfterStart)
	if max(len(node.BeforeStop), len(node.AfterStart)) > fleet.MaxHooks {
		node.Doubts.Fault = fmt.Sprintf("its discover blocks give it more than %d hooks of one kind", fleet.MaxHooks)
	}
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

// markUnknownNeeds marks the needs that use a tag which no node has, or whose listing has failed. Otherwise such a need
// would hold with none of its nodes on.
func (l *Loader) markUnknownNeeds(f *nodeFields) {
	for _, name := range []string{"run_needs", "powered_by", "on_needs", "off_needs"} {
		attribute := f.Attribute(name)
		if attribute == nil || l.Compiled(attribute) == nil {
			continue
		}
		expr, tag := l.Compiled(attribute), ""
		for ref := range l.Scope.Reach(expr) {
			if tagged, known := l.Environment.Tagged[ref.Name]; ref.Kind == inputs.Tag && (!known || tagged.LengthInt() == 0 || slices.Contains(l.groups.unlistedTags, ref.Name)) {
				tag = max(tag, ref.Name)
			}
		}
		for i := 0; tag != "" && i < len(f.members); i++ {
			node := &l.Inventory.Nodes[f.members[i].id]
			need := map[string]**fleet.Need{"run_needs": &node.RunNeeds, "powered_by": &node.PoweredBy, "on_needs": &node.OnNeeds, "off_needs": &node.OffNeeds}[name]
			if !(*need).Holds(func(fleet.NodeID) bool { return true }) {
				*need = nil // With a need that can never hold, the node would count as broken or as off.
			} else if v, _ := expr.Value(&f.members[i].Each); isPlainChoice(funcs.NeedIn(v)) {
				continue // The nodes that are known can meet the need.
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
	for _, err := range unjoin(err) {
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
		node.RunNeeds, node.PoweredBy, node.OnNeeds = nil, nil, nil
		node.OffNeeds = l.needs.allOf(slices.DeleteFunc(nodeset.Of(named), func(other fleet.NodeID) bool { return other == id }))
		node.Doubts.Fault = "its tags put it in a cycle of needs: " + diag.Cycle(cycle.Nodes)
		changed = true
	}
	return changed
}

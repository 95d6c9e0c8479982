package config

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
)

var managementBlock = blockType{
	names: management.BlockTypes,
	decode: func(l *loader, blocks []*syntax.Block) {
		l.site.Management = management.Decode(l.expressions, l.nodes, blocks, l.factsOf)
	},
	digest: digestManagement,
}

// factsOf says what the other blocks offer to the managers of a class.
func (l *loader) factsOf(model *policy.Model, class *policy.Class) policy.Facts {
	s := l.site
	ids, areKnown := model.NodesOf(class)
	has := collect.Set(ids)
	// A discovered node may be anything.
	hasAny := func(nodes []fleet.NodeID) bool {
		return len(s.Discoveries) > 0 || slices.ContainsFunc(nodes, func(id fleet.NodeID) bool { return has[id] || !areKnown })
	}
	var inSlots, inQueues, tellIdle, withLevels []fleet.NodeID
	for _, slot := range cmp.Or(s.Thermal, &fleet.Thermal{}).Slots {
		inSlots = append(inSlots, slot.Nodes...)
	}
	for _, queue := range s.Queues {
		tellIdle = append(tellIdle, queue.Nodes...)
		if !queue.PowerSave {
			inQueues = append(inQueues, queue.Nodes...)
		}
	}
	for id, node := range l.inventory.Nodes {
		if len(node.Idle) > 0 || node.Hypervisor != nil {
			tellIdle = append(tellIdle, fleet.NodeID(id))
		}
		if len(node.Levels) > 1 {
			withLevels = append(withLevels, fleet.NodeID(id))
		}
	}
	return policy.Facts{
		HasNodes: model.MayHaveNodes(class) || len(s.Discoveries) > 0, IsInSlot: hasAny(inSlots), IsInQueue: hasAny(inQueues), TellsIdle: hasAny(tellIdle), HasLevels: hasAny(withLevels),
		HasTemperatures: s.Thermal != nil && s.Thermal.PUE == 0, IsSimulated: len(syntax.BlocksOf(l.blocks, "simulation")) > 0,
		HasPrice: l.hasSetting("price_per_kwh", "price_series"), HasCarbon: l.hasSetting("co2_grams_per_kwh", "co2_series"),
	}
}

func (l *loader) hasSetting(names ...string) bool {
	return slices.ContainsFunc(syntax.BlocksOf(l.blocks, "settings"), func(block *syntax.Block) bool {
		return slices.ContainsFunc(names, func(name string) bool { return block.Attribute(name) != nil })
	})
}

// digestManagement adds the managers' blocks as JSON, which has no secrets. Digests are stored, so no field of the
// model may be renamed, and a new field must be omitzero.
func digestManagement(d *digester, s *Site) {
	m := s.Management
	if m == nil {
		return
	}
	addEach(d, "mo_class", m.Classes)
	addEach(d, "am_class", m.Managers)
	addEach(d, "policy", m.Policies)
	for name, policies := range m.Profiles {
		var r record
		for _, p := range policies {
			r = r.always("policy", p.Name)
		}
		d.addNamed("profile", name, r)
	}
	for _, o := range m.Objects {
		d.addNamed("mo", o.Name, jsonRecord(o).list("nodes", s.Fleet.Names(o.Nodes)))
	}
	d.add("the topology", jsonRecord([][][2]string{m.Over, m.Peers}))
}

func addEach[T any](d *digester, typeName string, blocks map[string]T) {
	for name, block := range blocks {
		d.addNamed(typeName, name, jsonRecord(block))
	}
}

func jsonRecord[T any](value T) record {
	text, _ := json.Marshal(value) // The model holds only finite numbers.
	return record{}.always("json", string(text))
}

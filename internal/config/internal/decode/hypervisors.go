package decode

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

func (l *loader) addHypervisor(f *nodeFields, block *syntax.Block) {
	if f.hypervisor != nil {
		l.report.Errorf(block.Pos, "Duplicate hypervisor", "There is already a hypervisor block at %s. Remove one.", f.hypervisor.block.Pos)
		return
	}
	kind, ok := l.label(block, "KIND")
	if !ok {
		return
	}
	if known := l.providers[kind]; known == nil || known.Hypervisor == nil {
		kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(l.providers)), func(name string) bool { return l.providers[name].Hypervisor == nil })
		l.reportUnknown(block.Pos, "The hypervisor block", "kind", kind, kinds)
		return
	}
	// A provider block is for guests that are nodes, so none of its defaults apply.
	p := newProvider(*l.providers[kind].Hypervisor)
	f.hypervisor = &powerBlock{provider: p, block: block}
	f.hypervisor.own, f.hypervisor.misspelt = l.declareSettings(p, block, p.schema)
}

func (l *loader) decodeHypervisor(f *nodeFields, m *member) {
	if device, ok := l.decodeDevice(f.hypervisor, &m.Each); ok {
		l.claimDevice(f.hypervisor, device, m.id)
		l.nodes[m.id].Hypervisor = &device
	}
}

// impliedHypervisor is for a host that is not real, and so needs no block to say how its guests are reached.
func (l *loader) impliedHypervisor(node *fleet.Node) *fleet.Device {
	if len(node.Devices) != 1 || !l.providers[node.Devices[0].Kind].ImpliesHypervisor {
		return nil
	}
	return &fleet.Device{Node: node.Name, Kind: node.Devices[0].Kind, Settings: fleet.Settings{}}
}

// Package nodes decodes the node, nodes, discover and provider blocks of a configuration into a fleet.
// Other blocks use it to look up the nodes that they name.
package nodes

import (
	"errors"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Loader decodes the nodes of one configuration. Call Declare, then Decode, then BuildFleet.
type Loader struct {
	*decode.Decoder
	Inventory *Inventory
	// NeedType reads a need, and NamesType reads node names, host lists and tagged(). Use them after Decode.
	NeedType  *decode.Type[*fleet.Need]
	NamesType *decode.Type[[]fleet.NodeID]
	// DemandType is NeedType for the needs of a demand.
	DemandType *decode.Type[fleet.Demand]
	// DiscoverBlocks is in order of name.
	DiscoverBlocks []DiscoverBlock
	// Declared is by NodeID.
	Declared []calibration.Declared

	calibrator calibrator
	groups     groupSet
	needs      *needBuilder
	devices    deviceDecoder
	// unrated has the nodes that can be switched, and that have neither watts nor a cost.
	unrated map[fleet.NodeID]bool
}

// DiscoverBlock is a discover block whose node attributes have been decoded.
type DiscoverBlock struct {
	Name string
	Body decode.Body
	// Example has the settings of the devices that the block finds, with an example ID.
	Example fleet.Device
}

// Declare works out the tags of the nodes among the top-level blocks, and with them resolves the locals of d.
func Declare(d *decode.Decoder, blocks []*syntax.Block) *Loader {
	inventory := &Inventory{CapacityUnknown: map[fleet.NodeID]bool{}, hostLists: map[string][]fleet.NodeID{}, hints: map[string]string{}}
	discover := syntax.BlocksOf(blocks, "discover")
	needs := &needBuilder{
		inventory: inventory, dynamic: len(discover) > 0,
		resolved: map[*funcs.Need]resolvedNeed{}, interned: map[string]*fleet.Need{},
		choices: map[*fleet.Need]bool{}, facts: map[*fleet.Need]needFacts{},
	}
	l := &Loader{
		Decoder: d, Inventory: inventory, needs: needs, unrated: map[fleet.NodeID]bool{},
		NeedType:   &decode.Type[*fleet.Need]{Decode: needs.decode, Expensive: true, NamesNodes: true},
		NamesType:  &decode.Type[[]fleet.NodeID]{Decode: needs.decodeNames, NamesNodes: true},
		DemandType: &decode.Type[fleet.Demand]{Decode: needs.decodeDemand, Expensive: true, NamesNodes: true},
		groups:     groupSet{Decoder: d, inventory: inventory},
		devices:    deviceDecoder{Decoder: d, inventory: inventory, needs: needs},
	}
	for _, block := range syntax.BlocksOf(blocks, "node", "nodes") {
		l.groups.declareGroup(block)
	}
	l.groups.declareDiscoveries(discover)
	d.Resolve(blocks, l.groups.collectTags)
	return l
}

// Decode fills the inventory. It takes the provider blocks, and the settings blocks for their calibration.
func (l *Loader) Decode(providers, settings []*syntax.Block) {
	l.devices.declareProviders(providers)
	// Needs refer to the names and capacities of all nodes, so those are decoded first.
	l.groups.fillInventory()
	l.groups.offerSelectors()
	l.Secrets.NodeIDs = l.Inventory.IDs
	l.needs.lastSeen = make([]int, len(l.Inventory.Nodes))
	l.devices.identities = make(map[string]fleet.NodeID, len(l.Inventory.Nodes))
	for _, g := range l.groups.groups {
		l.decodeCapacity(g)
	}
	l.calibrator.load(l.Decoder, settings)
	l.Declared = make([]calibration.Declared, len(l.Inventory.Nodes))
	for _, g := range l.groups.groups {
		l.decodeNodes(g)
		for i := range g.members {
			l.Declared[g.members[i].id].Block = g.members[0].id
		}
	}
	if len(l.DiscoverBlocks) == 0 {
		l.calibrator.warnOfStrangers(&l.Report, l.Inventory)
	}
}

// Members returns the names that a vm or vms block declares. They are written as in node and nodes blocks.
func (l *Loader) Members(body decode.Body) (members []*eval.Each) {
	g := &group{Body: body}
	l.groups.resolveNames(g)
	for i := range g.members {
		members = append(members, &g.members[i].Each)
	}
	return members
}

// IsAttribute reports whether a node block may have an attribute.
func IsAttribute(name string) bool { return slices.Contains(nodeSchema.Attributes, name) }

// ImpliedHypervisor returns the hypervisor of a simulated host, which needs no hypervisor block, or nil.
func (l *Loader) ImpliedHypervisor(node *fleet.Node) *fleet.Device {
	if len(node.Devices) != 1 || !l.devices.providers[node.Devices[0].Kind].ImpliesHypervisor {
		return nil
	}
	return &fleet.Device{Node: node.Name, Kind: node.Devices[0].Kind, Settings: fleet.Settings{}}
}

// OwnNodes returns the nodes that draw the site's own power: all but cloud instances and VMs. A node that has a cost and no
// watts is taken for a cloud instance, whatever its power block.
func (l *Loader) OwnNodes() (ids []fleet.NodeID) {
	for id := range l.Inventory.Nodes {
		node := &l.Inventory.Nodes[id]
		isVirtual := slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return l.devices.providers[d.Kind].IsVirtual })
		if !isVirtual && len(node.Discoveries) == 0 && (node.CostPerHour == 0 || node.HighestWatts() > 0) {
			ids = append(ids, fleet.NodeID(id))
		}
	}
	return ids
}

// WarnOfUnratedNodes warns of nodes that have no watts in a pool whose other nodes do, since plans would choose them as
// if they drew nothing. It checks the given pools, and those in needs.
func (l *Loader) WarnOfUnratedNodes(pools [][]fleet.NodeID) {
	for need := range l.needs.choices {
		if !need.NeedsAll() && len(l.unrated) > 0 {
			pools = append(pools, slices.Collect(need.Names()))
		}
	}
	free := map[fleet.NodeID]bool{}
	for _, pool := range pools {
		if slices.ContainsFunc(pool, func(id fleet.NodeID) bool { return l.Inventory.Nodes[id].Watts > 0 && !l.Inventory.Nodes[id].AlwaysOn }) {
			for _, id := range pool {
				free[id] = l.unrated[id]
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(free)) {
		if pos := l.Inventory.owners[id].Pos; free[id] {
			diagnostic := diag.Warnf(pos, "No watts", "It has no watts, and others in a pool with it have, so plans choose it as if it drew nothing. Set watts, to 0 if that is so.")
			l.Report.AddFor(diag.Pos{File: pos.File, Line: -pos.Line}, l.Inventory.Nodes[id].Name, diagnostic)
		}
	}
}

// BuildFleet returns the fleet. Call it after errors too, since it reports cycles of needs.
func (l *Loader) BuildFleet() (built *fleet.Fleet) {
	var err error
	for changed := true; changed; {
		built, err = fleet.New(l.Inventory.Nodes)
		changed = l.breakCycles(err)
	}
	for _, err := range unjoin(err) {
		cycle, isCycle := errors.AsType[*fleet.CycleError](err)
		if !isCycle {
			l.Report.Errorf(diag.Pos{}, "Invalid fleet", "%v.", err)
			continue
		}
		first := cycle.Nodes[0]
		name, pos := l.placeOfCycle(cycle)
		diagnostic := diag.Errorf(pos, "Cycle in "+name, "Each node needs the next to run: %s. Remove one of these needs, or move it to on_needs.", diag.Cycle(cycle.Nodes))
		if len(cycle.Nodes) == 1 {
			diagnostic.Detail = "It names itself: " + diag.Cycle(cycle.Nodes) + ". Leave it out of its own need."
		}
		// The negative column is a key of its own, so that another fault in the attribute does not hide the cycle.
		l.Report.AddFor(diag.Pos{File: pos.File, Line: pos.Line, Column: -pos.Column}, first, diagnostic)
	}
	if groups := l.groups.groups; l.Report.Len() == 0 && len(groups) > 0 && len(l.Inventory.Nodes)+len(l.DiscoverBlocks) == 0 {
		l.Report.Warnf(groups[0].Pos, "No nodes", "Every for_each is empty. Check that the inventory has rows.")
	}
	return built
}

// placeOfCycle finds the attribute by which a cycle leaves its first node.
func (l *Loader) placeOfCycle(cycle *fleet.CycleError) (string, diag.Pos) {
	id, next := l.Inventory.IDs[cycle.Nodes[0]], l.Inventory.IDs[cycle.Nodes[1%len(cycle.Nodes)]]
	name := cycle.Attribute
	if name == "run_needs" && slices.Contains(slices.Collect(l.Inventory.Nodes[id].PoweredBy.Names()), next) {
		name = "powered_by"
	}
	return name, l.Inventory.owners[id].PosOf(name)
}

// unjoin undoes errors.Join.
func unjoin(err error) (all []error) {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		for _, part := range joined.Unwrap() {
			all = append(all, unjoin(part)...)
		}
	} else if err != nil {
		all = []error{err}
	}
	return all
}

package decode

import (
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

const shortestDefaultTimeout = 10 * time.Minute

// nodeTypes are the value types that look names up.
type nodeTypes struct {
	need  *valueType[*fleet.Need]
	names *valueType[[]fleet.NodeID]
}

func newNodeTypes(b *needBuilder) nodeTypes {
	return nodeTypes{
		need:  &valueType[*fleet.Need]{decode: b.decode, wide: true},
		names: &valueType[[]fleet.NodeID]{decode: b.decodeNames},
	}
}

func (l *loader) decodeCapacity(g *group) {
	capacity := nodeField(l, g.attribute("capacity"), capacityType)
	for i := range g.members {
		m := &g.members[i]
		var state status
		l.isolate(m, func() {
			var amounts map[string]int64
			amounts, state = capacity.get(&m.Each)
			if state != unset {
				l.nodes[m.id].Capacity = amounts
			}
		})
		if state == invalid || g.meant("capacity") {
			if l.unsized == nil {
				l.unsized = map[fleet.NodeID]bool{}
			}
			l.unsized[m.id] = true
		}
	}
}

// nodeFields is the attributes and blocks of one group.
type nodeFields struct {
	*group
	alwaysOn                                   *field[bool]
	watts, standbyWatts                        *field[fleet.Milliwatts]
	costPerHour                                *field[fleet.Money]
	runNeeds, onNeeds, offNeeds, poweredBy     *field[*fleet.Need]
	startTakes, stopTakes, timeout, forceAfter *field[time.Duration]
	minOn, minOff, linger, settle, manualGrace *field[time.Duration]
	wants                                      *field[[]fleet.NodeID]
	rack, kind, groupName, site                *field[string]
	load                                       loadFields

	// power has nil for a block that is too faulty to be one.
	power       []*powerBlock
	hypervisor  *powerBlock
	ready, idle checkList
}

func (l *loader) decodeNodes(g *group) {
	f := &nodeFields{
		group:        g,
		alwaysOn:     nodeField(l, g.attribute("always_on"), boolType),
		watts:        nodeField(l, g.attribute("watts"), wattsType),
		standbyWatts: nodeField(l, g.attribute("standby_watts"), wattsType),
		costPerHour:  nodeField(l, g.attribute("cost_per_hour"), moneyType),
		runNeeds:     nodeField(l, g.attribute("run_needs"), l.types.need),
		onNeeds:      nodeField(l, g.attribute("on_needs"), l.types.need),
		offNeeds:     nodeField(l, g.attribute("off_needs"), l.types.need),
		poweredBy:    nodeField(l, g.attribute("powered_by"), l.types.need),
		startTakes:   nodeField(l, g.attribute("start_takes"), durationType),
		stopTakes:    nodeField(l, g.attribute("stop_takes"), durationType),
		timeout:      nodeField(l, g.attribute("timeout"), deadlineType),
		forceAfter:   nodeField(l, g.attribute("force_after"), deadlineType),
		minOn:        nodeField(l, g.attribute("min_on"), durationType),
		minOff:       nodeField(l, g.attribute("min_off"), durationType),
		linger:       nodeField(l, g.attribute("linger"), durationType),
		manualGrace:  nodeField(l, g.attribute("manual_grace"), durationType),
		settle:       nodeField(l, g.attribute("settle"), durationType),
		wants:        nodeField(l, g.attribute("wants"), l.types.names),
		rack:         nodeField(l, g.attribute("rack"), labelType),
		kind:         nodeField(l, g.attribute("kind"), labelType),
		groupName:    nodeField(l, g.attribute("group"), labelType),
		site:         nodeField(l, g.attribute("site"), labelType),
		load: loadFields{
			peakWatts: nodeField(l, g.attribute("peak_watts"), wattsType),
			loadWatts: nodeField(l, g.attribute("load_watts"), loadWattsType),
		},
	}
	if g.discovery != nil {
		f.power = []*powerBlock{l.declareDiscoveredPower(g)}
	}
	for _, block := range g.blocks {
		switch block.Type {
		case "ready":
			f.ready.add(l, block, readyKinds)
		case "idle":
			f.idle.add(l, block, idleKinds)
		case "level":
			l.addLevel(&f.load, block)
		case "hypervisor":
			l.addHypervisor(f, block)
		default:
			l.addPower(f, block)
		}
	}
	for i := range g.members {
		if g.discovery != nil {
			l.decodeDiscovered(f, &g.members[i])
		} else {
			l.decodeNode(f, &g.members[i])
		}
	}
	if l.isListed {
		l.doubtNeeds(f)
	}
}

func (l *loader) decodeNode(f *nodeFields, m *member) {
	node, each := &l.nodes[m.id], &m.Each
	var state status
	node.AlwaysOn, state = f.alwaysOn.get(each)
	if !node.AlwaysOn && len(f.power) == 0 && state != invalid && !f.meant("always_on") && !f.meant("power") {
		// Not under the block's own place, where a duplicate name is reported.
		place := diag.Pos{File: f.block.Pos.File, Line: f.block.Pos.Line}
		l.report.AddFor(place, m.Name, diag.Errorf(f.block.Pos, "No way to switch a node",
			"It has neither a power block nor always_on. Add a power block, or set always_on = true if napctl must never switch it."))
	}
	l.decodeDraw(f, node, each)
	node.CostPerHour, node.Rack = f.costPerHour.value(each), f.rack.value(each)
	node.Kind, node.Group, node.Site = f.kind.value(each), f.groupName.value(each), f.site.value(each)

	node.RunNeeds, node.PoweredBy = f.runNeeds.value(each), f.poweredBy.value(each)
	node.OnNeeds, node.OffNeeds = f.onNeeds.value(each), f.offNeeds.value(each)
	node.Wants = f.wants.value(each)

	node.StartTakes, node.StopTakes = f.startTakes.value(each), f.stopTakes.value(each)
	node.MinOn, node.MinOff, node.Linger = f.minOn.value(each), f.minOff.value(each), f.linger.value(each)
	node.ForceAfter = f.forceAfter.value(each)
	if grace, state := f.manualGrace.get(each); state == set {
		node.ManualGrace = &grace
	}
	if _, watts := f.watts.get(each); watts == unset && node.Watts == 0 && node.CostPerHour == 0 && !node.AlwaysOn && !f.meant("watts") {
		l.unrated[m.id] = true
	}
	node.Timeout, state = f.timeout.get(each)
	if state != set {
		node.Timeout = max(shortestDefaultTimeout, 2*max(node.StartTakes, node.StopTakes))
	}
	node.Ready, node.Idle = f.ready.get(each), f.idle.get(each)

	l.decodeDevices(f, m)
	l.decodeHypervisor(f, m)
}

func (l *loader) decodeDraw(f *nodeFields, node *fleet.Node, each *eval.Each) {
	var state status
	node.Watts, state = f.watts.get(each)
	node.StandbyWatts = f.standbyWatts.value(each)
	state = l.decodeLoad(&f.load, node, each, state)
	if node.StandbyWatts <= node.Watts {
		return
	}
	if state != invalid && !f.meant("watts") {
		pos := f.standbyWatts.attribute.Pos
		l.report.AddFor(pos, node.Name, diag.Errorf(pos, "Invalid standby_watts",
			"standby_watts (%s) is above watts (%s). Lower it, or raise watts.", units(int64(node.StandbyWatts)), units(int64(node.Watts))))
	}
	node.StandbyWatts = 0 // fleet.New would stop here, before it looks for cycles.
}

// buildFleet runs after errors too, for the cycles that it finds.
func (l *loader) buildFleet() *fleet.Fleet {
	built, err := fleet.New(l.nodes)
	for isBroken := true; isBroken; {
		isBroken = false
		for _, err := range separate(err) {
			if cycle, isCycle := errors.AsType[*fleet.CycleError](err); isCycle && l.breakCycle(cycle) {
				isBroken = true
			}
		}
		if isBroken {
			built, err = fleet.New(l.nodes)
		}
	}
	for _, err := range separate(err) {
		cycle, isCycle := errors.AsType[*fleet.CycleError](err)
		if !isCycle {
			l.report.Errorf(diag.Pos{}, "Invalid fleet", "%v.", err)
			continue
		}
		first := cycle.Nodes[0]
		name, pos := l.placeOfCycle(cycle)
		problem := diag.Errorf(pos, "Cycle in "+name, "Each node needs the next to run: %s. Remove one of these needs, or move it to on_needs.", diag.Cycle(cycle.Nodes))
		if len(cycle.Nodes) == 1 {
			problem.Detail = "It names itself: " + diag.Cycle(cycle.Nodes) + ". Leave it out of its own need."
		}
		// A place of its own, so that another fault in the attribute does not hide it.
		l.report.AddFor(diag.Pos{File: pos.File, Line: pos.Line, Column: -pos.Column}, first, problem)
	}
	return built
}

// placeOfCycle finds the attribute by which a cycle leaves its first node.
func (l *loader) placeOfCycle(cycle *fleet.CycleError) (string, diag.Pos) {
	id, next := l.ids[cycle.Nodes[0]], l.ids[cycle.Nodes[1%len(cycle.Nodes)]]
	name := cycle.Attribute
	if name == "run_needs" {
		for named := range l.nodes[id].PoweredBy.Names() {
			if named == next {
				name = "powered_by"
				break
			}
		}
	}
	return name, placeOf(l.owners[id].attribute(name), l.owners[id].block)
}

// placeOf is the place of an attribute, or of its block if it is absent.
func placeOf(attribute *syntax.Attribute, block *syntax.Block) diag.Pos {
	if attribute != nil {
		return attribute.Pos
	}
	return block.Pos
}

// separate undoes errors.Join.
func separate(err error) []error {
	joined, isJoined := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !isJoined:
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, separate(part)...)
	}
	return all
}

package nodes

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
)

const shortestDefaultTimeout = 10 * time.Minute

func (l *Loader) decodeCapacity(g *group) {
	capacity := decode.Resources.Field(g.Body, "capacity")
	for i := range g.members {
		m := &g.members[i]
		var status decode.Status
		m.isolate(g.Report, func() {
			var amounts map[string]int64
			amounts, status = capacity.Get(&m.Each)
			if status != decode.Unset {
				l.Inventory.Nodes[m.id].Capacity = amounts
			}
		})
		if status == decode.Invalid || g.Misspells("capacity") {
			l.Inventory.CapacityUnknown[m.id] = true
		}
	}
}

// nodeFields is the attributes and blocks of one group.
type nodeFields struct {
	*group
	alwaysOn                                   *decode.Field[bool]
	watts, standbyWatts                        *decode.Field[fleet.Milliwatts]
	costPerHour                                *decode.Field[fleet.Money]
	runNeeds, onNeeds, offNeeds, poweredBy     *decode.Field[*fleet.Need]
	startTakes, stopTakes, timeout, forceAfter *decode.Field[time.Duration]
	minOn, minOff, linger, settle, manualGrace *decode.Field[time.Duration]
	wants                                      *decode.Field[[]fleet.NodeID]
	rack, kind, groupName, site                *decode.Field[string]
	load                                       loadFields

	// power has nil for a block of no known kind.
	power       []*powerBlock
	hypervisor  *powerBlock
	ready, idle checkList

	beforeStop, afterStart hookList
}

func (l *Loader) decodeNodes(g *group) {
	f := &nodeFields{
		group:        g,
		alwaysOn:     decode.Bool.Field(g.Body, "always_on"),
		watts:        decode.Watts.Field(g.Body, "watts"),
		standbyWatts: decode.Watts.Field(g.Body, "standby_watts"),
		costPerHour:  decode.Money.Field(g.Body, "cost_per_hour"),
		runNeeds:     l.NeedType.Field(g.Body, "run_needs"),
		onNeeds:      l.NeedType.Field(g.Body, "on_needs"),
		offNeeds:     l.NeedType.Field(g.Body, "off_needs"),
		poweredBy:    l.NeedType.Field(g.Body, "powered_by"),
		startTakes:   decode.Duration.Field(g.Body, "start_takes"),
		stopTakes:    decode.Duration.Field(g.Body, "stop_takes"),
		timeout:      decode.PositiveDuration.Field(g.Body, "timeout"),
		forceAfter:   decode.PositiveDuration.Field(g.Body, "force_after"),
		minOn:        decode.Duration.Field(g.Body, "min_on"),
		minOff:       decode.Duration.Field(g.Body, "min_off"),
		linger:       decode.Duration.Field(g.Body, "linger"),
		manualGrace:  decode.Duration.Field(g.Body, "manual_grace"),
		settle:       decode.Duration.Field(g.Body, "settle"),
		wants:        l.NamesType.Field(g.Body, "wants"),
		kind:         decode.Label.Field(g.Body, "kind"),
		groupName:    decode.Label.Field(g.Body, "group"),
		site:         decode.Label.Field(g.Body, "site"),
		load: loadFields{
			peakWatts: decode.Watts.Field(g.Body, "peak_watts"),
			loadWatts: loadWattsType.Field(g.Body, "load_watts"),
		},
	}
	if g.discovery != nil {
		f.rack = decode.Label.Field(g.Body, "rack") // offerSelectors has decoded those of the declared nodes.
		f.power = []*powerBlock{l.devices.declareDiscoveredPower(g)}
		example, _ := l.devices.decodeDevice(f.power[0], new(eachOf(fleet.FoundDevice{ID: g.discovery.kind.ExampleID}, 0)))
		l.DiscoverBlocks = append(l.DiscoverBlocks, DiscoverBlock{g.discovery.name, g.Body, example})
	}
	for _, block := range g.Blocks {
		switch block.Type {
		case "ready":
			f.ready.add(l.Decoder, block, readyKinds)
		case "idle":
			f.idle.add(l.Decoder, block, idleKinds)
		case "before_stop":
			f.beforeStop.add(l.Decoder, block)
		case "after_start":
			f.afterStart.add(l.Decoder, block)
		case "level":
			f.load.addLevel(l.Decoder, block)
		case "hypervisor":
			l.devices.addHypervisor(f, block)
		default:
			l.devices.addPower(f, block)
		}
	}
	for i := range g.members {
		if g.discovery != nil {
			l.decodeDiscovered(f, &g.members[i])
		} else {
			l.decodeNode(f, &g.members[i])
		}
	}
	if l.Source.Listings != nil {
		l.markUnknownNeeds(f)
	}
}

func (l *Loader) decodeNode(f *nodeFields, m *member) {
	node, each := &l.Inventory.Nodes[m.id], &m.Each
	var status decode.Status
	node.AlwaysOn, status = f.alwaysOn.Get(each)
	if !node.AlwaysOn && len(f.power) == 0 && status != decode.Invalid && !f.Misspells("always_on") && !f.Misspells("power") {
		// The key has no column, so that it differs from the key under which a duplicate name is reported.
		place := diag.Pos{File: f.Pos.File, Line: f.Pos.Line}
		l.Report.AddFor(place, m.Name, diag.Errorf(f.Pos, "No way to switch a node",
			"It has neither a power block nor always_on. Add a power block, or set always_on = true if napctl must never switch it."))
	}
	watts := f.decodeDraw(node, each)
	node.StartTakes, node.StopTakes = f.startTakes.Value(each), f.stopTakes.Value(each)
	l.Declared[m.id].Figures = f.declaredFigures(node, each, watts != decode.Unset)
	l.Declared[m.id].InFile = l.calibrator.byName[node.Name]
	l.calibrator.apply(f.Body, node, l.Declared[m.id].Figures)
	mayHaveWatts := watts == decode.Invalid || f.Misspells("watts") || l.calibrator.isInvalid
	f.checkStandby(node, mayHaveWatts)
	node.CostPerHour, node.Rack = f.costPerHour.Value(each), f.rack.Or(each, node.Rack)
	node.Kind, node.Group, node.Site = f.kind.Value(each), f.groupName.Value(each), f.site.Value(each)

	node.RunNeeds, node.PoweredBy = f.runNeeds.Value(each), f.poweredBy.Value(each)
	node.OnNeeds, node.OffNeeds = f.onNeeds.Value(each), f.offNeeds.Value(each)
	node.Wants = f.wants.Value(each)

	node.MinOn, node.MinOff, node.Linger = f.minOn.Value(each), f.minOff.Value(each), f.linger.Value(each)
	node.ForceAfter = f.forceAfter.Value(each)
	if grace, status := f.manualGrace.Get(each); status == decode.Set {
		node.ManualGrace = &grace
	}
	if watts == decode.Unset && node.Watts == 0 && node.CostPerHour == 0 && !node.AlwaysOn && !mayHaveWatts {
		l.unrated[m.id] = true
	}
	node.Timeout = f.timeout.Or(each, max(shortestDefaultTimeout, 2*max(node.StartTakes, node.StopTakes)))
	node.Ready, node.Idle = f.ready.get(each), f.idle.get(each)
	node.BeforeStop, node.AfterStart = f.beforeStop.get(each), f.afterStart.get(each)

	l.devices.decodeDevices(f, m)
	l.devices.decodeHypervisor(f, m)
}

package decode

import (
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// maxDevices is how many power blocks a node may have.
const maxDevices = 16

var (
	uses    = []string{"status", "on", "off"}
	useType = &valueType[[]string]{decode: decodeUse}
)

func decodeUse(v cty.Value, at *site) []string {
	chosen, _ := asTexts(v)
	if len(chosen) == 0 || slices.ContainsFunc(chosen, func(use string) bool { return !slices.Contains(uses, use) }) {
		at.must(`list one or more of "status", "on" and "off"`)
		return nil
	}
	return slices.DeleteFunc(slices.Clone(uses), func(use string) bool { return !slices.Contains(chosen, use) })
}

// decodeDevices gives a node its power blocks, and all that follows from them together.
func (l *loader) decodeDevices(f *nodeFields, m *member) {
	node, sound := &l.nodes[m.id], len(f.power) > 0
	var through [][]fleet.NodeID
	for _, power := range f.power {
		device, ok := l.decodeDevice(power, &m.Each)
		sound = sound && ok
		if !ok {
			continue
		}
		device.Feed = power.feed.value(&m.Each)
		l.narrow(power, &device, &m.Each)
		l.claimDevice(power, device, m.id)
		node.Devices, through = append(node.Devices, device), append(through, l.deviceNeeds(power, device))
	}
	if !sound {
		return
	}
	reads := func(d fleet.Device) bool { return !d.SendOnly }
	starts := func(d fleet.Device) bool { return d.Offers(fleet.PowerOn) }
	// A step must be confirmed, so it needs a way to read the node too.
	reading := l.wayThrough(node.Devices, through, reads)
	node.OnNeeds = l.needs.both(node.OnNeeds, l.needs.both(l.wayThrough(node.Devices, through, starts), reading))
	stops := func(d fleet.Device) bool { return d.Offers(node.StopOperation()) }
	node.OffNeeds = l.needs.both(node.OffNeeds, l.needs.both(l.wayThrough(node.Devices, through, stops), reading))

	var state status
	node.Settle, state = f.settle.get(&m.Each)
	if state != set {
		node.Settle = defaultSettle(node.Devices)
	}
	l.checkDevices(f, node)
}

func defaultSettle(devices []fleet.Device) (longest time.Duration) {
	for _, device := range devices {
		if !device.SendOnly {
			longest = max(longest, device.Settle)
		}
	}
	return longest
}

// narrow takes from a device what its block's `use` leaves out.
func (l *loader) narrow(power *powerBlock, device *fleet.Device, each *eval.Each) {
	device.Use = power.use.value(each)
	if device.Use == nil {
		return
	}
	offered := map[string]bool{
		"status": !device.SendOnly, "on": device.Offers(fleet.PowerOn), "off": device.Offers(fleet.Shutdown) || device.Offers(fleet.Cut),
	}
	for _, use := range device.Use {
		if pos := power.use.attribute.Pos; !offered[use] {
			l.report.AddFor(pos, device.Node, diag.Errorf(pos, "Invalid use", "This %s block does not offer %q. Take it out of use.", device.Kind, use))
		}
	}
	device.SendOnly = device.SendOnly || !slices.Contains(device.Use, "status")
	device.Operations = slices.DeleteFunc(slices.Clone(device.Operations), func(op fleet.Operation) bool {
		if op == fleet.PowerOn {
			return !slices.Contains(device.Use, "on")
		}
		return !slices.Contains(device.Use, "off")
	})
}

// wayThrough returns the need for any one of the chosen devices to be usable, where a way through the feeds takes each of them.
func (l *loader) wayThrough(devices []fleet.Device, through [][]fleet.NodeID, chosen func(fleet.Device) bool) *fleet.Need {
	if !slices.ContainsFunc(through, func(ids []fleet.NodeID) bool { return len(ids) > 0 }) {
		return nil
	}
	var (
		ways   []*fleet.Need
		feeds  []string
		byFeed = map[string][]*fleet.Need{}
	)
	for i, device := range devices {
		switch need := l.needs.allOf(through[i]); {
		case !chosen(device):
		case device.Feed == "":
			ways = append(ways, need)
		default:
			if byFeed[device.Feed] == nil {
				feeds = append(feeds, device.Feed)
			}
			byFeed[device.Feed] = append(byFeed[device.Feed], need)
		}
	}
	if len(feeds) > 0 {
		var all *fleet.Need
		for _, feed := range feeds {
			all = l.needs.both(all, l.needs.either(byFeed[feed]))
		}
		ways = append(ways, all)
	}
	return l.needs.either(ways)
}

func (l *loader) checkDevices(f *nodeFields, node *fleet.Node) {
	pos := f.power[0].block.Pos
	fault := func(summary, format string, args ...any) {
		l.report.AddFor(diag.Pos{File: pos.File, Line: pos.Line}, node.Name, diag.Errorf(pos, summary, format, args...))
	}
	if !slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return !d.SendOnly }) {
		fault("No way to read a node", `None of its power blocks gives a status. Add one that does, such as power "tcp" or power "reported".`)
	}
	for _, device := range node.Devices {
		if device.Feed == "" {
			continue
		}
		feed := fleet.Node{Devices: slices.DeleteFunc(slices.Clone(node.Devices), func(d fleet.Device) bool { return d.Feed != device.Feed })}
		readable := slices.ContainsFunc(feed.Devices, func(d fleet.Device) bool { return !d.SendOnly })
		if !readable || slices.ContainsFunc(node.Devices, func(other fleet.Device) bool {
			return other.Feed != "" && slices.ContainsFunc(other.Operations, func(op fleet.Operation) bool { return !feed.Offers(op) })
		}) {
			fault("Unequal feeds", "All feeds are read and switched together, but feed %q lacks a status, or an operation that another has. Make them alike.", device.Feed)
			break
		}
	}
	if node.ForceAfter > 0 && !node.Offers(fleet.Cut) {
		l.report.Warnf(f.forceAfter.attribute.Pos, "force_after has no effect",
			"This %s device cannot cut power, so a stop is never forced. Remove force_after.", node.Devices[0].Kind)
	}
}

func (l *loader) addPower(f *nodeFields, block *syntax.Block) {
	if len(f.power) == maxDevices {
		l.report.Errorf(block.Pos, "Too many power blocks", "A node has %d at most. Remove some.", maxDevices)
		return
	}
	f.power = append(f.power, l.declarePower(block))
}

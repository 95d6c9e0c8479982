package nodes

import (
	"maps"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var uses = []string{"status", "on", "off"}

var useType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []string {
	chosen, _ := decode.AsTexts(v)
	if len(chosen) == 0 || slices.ContainsFunc(chosen, func(use string) bool { return !slices.Contains(uses, use) }) {
		at.Must(`list one or more of "status", "on" and "off"`)
		return nil
	}
	return slices.DeleteFunc(slices.Clone(uses), func(use string) bool { return !slices.Contains(chosen, use) })
})

// decodeDevices gives a node its power blocks, and all that follows from them together.
func (d *deviceDecoder) decodeDevices(f *nodeFields, m *member) {
	node, valid := &d.inventory.Nodes[m.id], len(f.power) > 0
	var through [][]fleet.NodeID
	for _, power := range f.power {
		device, ok := d.decodeDevice(power, &m.Each)
		valid = valid && ok
		if !ok {
			continue
		}
		device.Feed = power.feed.Value(&m.Each)
		d.applyUse(power, &device, &m.Each)
		d.checkDeviceIsUnique(power, device, m.id)
		node.Devices, through = append(node.Devices, device), append(through, d.deviceNeeds(power, device))
	}
	if !valid {
		return
	}
	starts := func(dev fleet.Device) bool { return dev.Offers(fleet.PowerOn) }
	// Every step is confirmed by a reading, so it also needs a device that can read the node.
	reading := d.needs.needToReach(node.Devices, through, isReadable)
	node.OnNeeds = d.needs.both(node.OnNeeds, d.needs.both(d.needs.needToReach(node.Devices, through, starts), reading))
	stops := func(dev fleet.Device) bool { return dev.Offers(node.StopOperation()) }
	node.OffNeeds = d.needs.both(node.OffNeeds, d.needs.both(d.needs.needToReach(node.Devices, through, stops), reading))

	node.Settle = f.settle.Or(&m.Each, defaultSettle(node.Devices))
	d.checkDevices(f, node)
}

func isReadable(device fleet.Device) bool { return !device.SendOnly }

func defaultSettle(devices []fleet.Device) (longest time.Duration) {
	for _, device := range devices {
		if !device.SendOnly {
			longest = max(longest, device.Settle)
		}
	}
	return longest
}

// applyUse removes from a device the operations that its block's `use` leaves out.
func (d *deviceDecoder) applyUse(power *powerBlock, device *fleet.Device, each *eval.Each) {
	device.Use = power.use.Value(each)
	if device.Use == nil {
		return
	}
	offered := map[string]bool{
		"status": !device.SendOnly, "on": device.Offers(fleet.PowerOn), "off": device.Offers(fleet.Shutdown) || device.Offers(fleet.Cut),
	}
	for _, use := range device.Use {
		if pos := power.use.Attribute.Pos; !offered[use] {
			d.Report.NodeErrorf(pos, device.Node, "Invalid use", "This %s block does not offer %q. Take it out of use.", device.Kind, use)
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

// needToReach returns the need for at least one of the chosen devices to be usable. through has the nodes that each
// device is reached through. Devices with a feed count only together, with one device for each feed.
func (b *needBuilder) needToReach(devices []fleet.Device, through [][]fleet.NodeID, chosen func(fleet.Device) bool) *fleet.Need {
	if !slices.ContainsFunc(through, func(ids []fleet.NodeID) bool { return len(ids) > 0 }) {
		return nil
	}
	var (
		ways   []*fleet.Need
		feeds  []string
		byFeed = map[string][]*fleet.Need{}
	)
	for i, device := range devices {
		switch need := b.allOf(through[i]); {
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
			all = b.both(all, b.either(byFeed[feed]))
		}
		ways = append(ways, all)
	}
	return b.either(ways)
}

func (d *deviceDecoder) checkDevices(f *nodeFields, node *fleet.Node) {
	pos := f.power[0].block.Pos
	fault := func(summary, format string, args ...any) {
		d.Report.AddFor(diag.Pos{File: pos.File, Line: pos.Line}, node.Name, diag.Errorf(pos, summary, format, args...))
	}
	if !slices.ContainsFunc(node.Devices, isReadable) {
		fault("No way to read a node", `None of its power blocks gives a status. Add one that does, such as power "tcp" or power "reported".`)
	}
	for _, device := range node.Devices {
		if device.Feed == "" {
			continue
		}
		feed := fleet.Node{Devices: slices.DeleteFunc(slices.Clone(node.Devices), func(dev fleet.Device) bool { return dev.Feed != device.Feed })}
		if !slices.ContainsFunc(feed.Devices, isReadable) || slices.ContainsFunc(node.Devices, func(other fleet.Device) bool {
			return other.Feed != "" && slices.ContainsFunc(other.Operations, func(op fleet.Operation) bool { return !feed.Offers(op) })
		}) {
			fault("Unequal feeds", "All feeds are read and switched together, but feed %q lacks a status, or an operation that another has. Make them alike.", device.Feed)
			break
		}
	}
	if node.ForceAfter > 0 && !node.Offers(fleet.Cut) {
		d.Report.Warnf(f.forceAfter.Attribute.Pos, "force_after has no effect",
			"This %s device cannot cut power, so a stop is never forced. Remove force_after.", node.Devices[0].Kind)
	} else if 0 < node.ForceAfter && node.ForceAfter < node.StopTakes && node.Offers(fleet.Shutdown) {
		d.Report.Warnf(f.forceAfter.Attribute.Pos, "force_after is shorter than stop_takes", "A usual shutdown would end in a power cut. Make force_after longer.")
	}
}

func (d *deviceDecoder) addPower(f *nodeFields, block *syntax.Block) {
	if len(f.power) == maxDevices {
		d.Report.Errorf(block.Pos, "Too many power blocks", "A node has %d at most. Remove some.", maxDevices)
		return
	}
	f.power = append(f.power, d.declarePower(block))
}

func (d *deviceDecoder) addHypervisor(f *nodeFields, block *syntax.Block) {
	if f.hypervisor != nil {
		d.Report.Errorf(block.Pos, "Duplicate hypervisor", "There is already a hypervisor block at %s. Remove one.", f.hypervisor.block.Pos)
		return
	}
	kind, ok := d.Label(block, "KIND")
	if !ok {
		return
	}
	if known := d.providers[kind]; known == nil || known.Hypervisor == nil {
		kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(d.providers)), func(name string) bool { return d.providers[name].Hypervisor == nil })
		d.ReportUnknown(block.Pos, "The hypervisor block", "kind", kind, kinds)
		return
	}
	// A provider block describes VMs that are nodes, so its defaults do not apply to a hypervisor block.
	p := newProvider(*d.providers[kind].Hypervisor)
	body := d.Check(block, p.schema, "The "+p.Name+" provider")
	f.hypervisor = &powerBlock{provider: p, block: block, own: p.settingsIn(body), misspelt: body.HasUnknownNames()}
}

func (d *deviceDecoder) decodeHypervisor(f *nodeFields, m *member) {
	device, ok := d.decodeDevice(f.hypervisor, &m.Each)
	if ok {
		d.checkDeviceIsUnique(f.hypervisor, device, m.id)
		d.inventory.Nodes[m.id].Hypervisor = &device
	}
}

// maxDevices is how many power blocks a node may have.
const maxDevices = 16

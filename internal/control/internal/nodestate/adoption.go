package nodestate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/state"
)

// IsAdopted reports whether napctl may stop the node. An adoption holds only for the devices that it was made for.
func IsAdopted(r state.Record, node *fleet.Node) bool {
	return r.Adopted && r.AdoptedDevice == stopIdentity(node)
}

// mayBeAdoptedUnasked reports whether a start or a discover block may adopt the node. Otherwise only `napctl adopt` can.
func mayBeAdoptedUnasked(r *state.Record) bool { return !r.Disowned && r.Replaced == "" }

// AdoptByDiscovery adopts a node of which a discover block says so, in a record that is not stored.
func AdoptByDiscovery(site *config.Site, node *fleet.Node, r *state.Record) {
	for _, discovery := range site.Discoveries {
		if discovery.Adopt && mayBeAdoptedUnasked(r) && slices.Contains(node.Discoveries, discovery.Name) {
			SetAdopted(r, node, true)
		}
	}
}

// SetAdopted adopts the node with its present devices, or ends its adoption.
func SetAdopted(r *state.Record, node *fleet.Node, adopted bool) {
	r.Adopted, r.AdoptedDevice = adopted, ""
	if adopted {
		r.AdoptedDevice = stopIdentity(node)
	}
}

// stopIdentity names the devices that can stop the node. The kind is part of it, so that a rehearsal
// on sim adopts nothing real.
func stopIdentity(node *fleet.Node) string {
	var names []string
	for _, device := range node.Devices {
		if device.Offers(fleet.Shutdown) || device.Offers(fleet.Cut) {
			names = append(names, devices.DeviceName(device))
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// DescribeReplacement says which device now answers as another machine than it did before, if any does. A device that does not say which
// machine it is counts as unchanged.
func DescribeReplacement(known, read devices.Machines) string {
	if known == read || read == "" {
		return ""
	}
	before, now := known.ByDevice(), read.ByDevice()
	for _, device := range slices.Sorted(maps.Keys(now)) {
		if before[device] != "" && before[device] != now[device] {
			return fmt.Sprintf("%s was the machine %s, and is now %s", device, before[device], now[device])
		}
	}
	return ""
}

// noteMachines ends the adoption of a node that has become another machine. The record keeps what it knows of the
// adopted devices, even while a draft of the configuration reads others.
func noteMachines(r *state.Record, node *fleet.Node, read devices.Machines) {
	known := devices.Machines(r.Machines)
	if known == read || read == "" {
		return
	}
	if replaced := DescribeReplacement(known, read); replaced != "" && r.Adopted {
		r.Adopted, r.AdoptedDevice, r.Replaced = false, "", replaced
	}
	machines := known.ByDevice()
	maps.DeleteFunc(machines, func(name, _ string) bool {
		return !strings.Contains(r.AdoptedDevice, name) && !slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return devices.DeviceName(d) == name })
	})
	maps.Copy(machines, read.ByDevice())
	r.Machines = string(devices.MachinesOf(machines))
}

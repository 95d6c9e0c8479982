package control

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
)

// An address may come to lead to another machine, and two addresses may lead to one. This file notices both.

// replacement says which device now answers as another machine than it did, if one does. One that does not tell has not changed.
func replacement(known, read panel.Machines) string {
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
func noteMachines(r *state.Record, node *fleet.Node, read panel.Machines) {
	known := panel.Machines(r.Machines)
	if known == read || read == "" {
		return
	}
	if replaced := replacement(known, read); replaced != "" && r.Adopted {
		r.Adopted, r.AdoptedDevice, r.Replaced = false, "", replaced
	}
	machines := known.ByDevice()
	maps.DeleteFunc(machines, func(name, _ string) bool {
		return !strings.Contains(r.AdoptedDevice, name) && !slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return panel.DeviceName(d) == name })
	})
	maps.Copy(machines, read.ByDevice())
	r.Machines = string(panel.MachinesOf(machines))
}

func replacedNodes(f *fleet.Fleet, records []state.Record) (troubles []Trouble) {
	for id, r := range records {
		if name := f.Nodes[id].Name; r.Replaced != "" {
			troubles = append(troubles, Trouble{Source: fmt.Sprintf("node %q", name), Detail: fmt.Sprintf(
				"it is no longer adopted, since %s. If that is the right machine, run `napctl adopt %s`", r.Replaced, name)})
		}
	}
	return troubles
}

// equalMachines warns of nodes that say they are one machine. It is no error, since some vendors give every board the same identity.
func equalMachines(f *fleet.Fleet, read func(fleet.NodeID) panel.Machines) (warnings []string) {
	nodes := map[string][]fleet.NodeID{}
	for _, id := range AllNodes(f) {
		if machines := read(id); machines != "" {
			for _, machine := range machines.ByDevice() {
				nodes[machine] = append(nodes[machine], id)
			}
		}
	}
	for _, machine := range slices.Sorted(maps.Keys(nodes)) {
		if ids := slices.Compact(nodes[machine]); len(ids) > 1 {
			warnings = append(warnings, fmt.Sprintf("%s all say that they are the machine %s. Check their addresses; "+
				"if those are right, their maker gives every board one identity, and napctl cannot tell them apart", nodeset.Fold(f, ids), machine))
		}
	}
	return warnings
}

const resolveTimeout = 5 * time.Second

// findTwins returns the error of each node whose device is also another's, under a name that resolves to the same address.
// Equal spellings are an error of the configuration already. A name that does not resolve is left to the reading of its device.
func findTwins(ctx context.Context, f *fleet.Fleet) map[fleet.NodeID]error {
	addresses := resolveHosts(ctx, f)
	if len(addresses) == 0 {
		return nil
	}
	type place struct {
		site, rest string
		address    netip.Addr
	}
	type owner struct {
		id     fleet.NodeID
		device string
	}
	owners, twins := map[place]owner{}, map[fleet.NodeID]error{}
	for _, id := range AllNodes(f) {
		for _, device := range f.Nodes[id].Devices {
			resolved := addresses[device.Host]
			if literal, err := netip.ParseAddr(device.Host); err == nil {
				resolved = []netip.Addr{literal}
			}
			for _, address := range resolved {
				rest := strings.Replace(strings.Replace(device.Identity, "["+device.Host+"]", device.Host, 1), device.Host, "", 1)
				at := place{f.Nodes[id].Site, rest, address.Unmap()}
				if first, isTaken := owners[at]; isTaken && first.id != id {
					err := fmt.Errorf("%s and %s are on one device: %s and %s both lead to %s. Give each node its own",
						f.Nodes[first.id].Name, f.Nodes[id].Name, first.device, device.Identity, at.address)
					twins[first.id], twins[id] = err, err
				}
				owners[at] = owner{id, device.Identity}
			}
		}
	}
	return twins
}

// resolveHosts looks up the devices' hosts that are names.
func resolveHosts(ctx context.Context, f *fleet.Fleet) map[string][]netip.Addr {
	addresses := map[string][]netip.Addr{}
	for i := range f.Nodes {
		for _, device := range f.Nodes[i].Devices {
			if device.Host == "" {
				continue
			}
			if _, err := netip.ParseAddr(device.Host); err != nil {
				addresses[device.Host] = nil
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	const mostLookups = 16 // Each takes a descriptor or two.
	names := slices.Collect(maps.Keys(addresses))
	found := make([][]netip.Addr, len(names))
	wait.All(len(names), mostLookups, func(i int) { found[i], _ = net.DefaultResolver.LookupNetIP(ctx, "ip", names[i]) })
	for i, name := range names {
		addresses[name] = found[i]
	}
	return addresses
}

// firstTwin returns the error of the first of some nodes that shares its device.
func (o *Observation) firstTwin(ids []fleet.NodeID) error {
	for _, id := range ids {
		if o.twins[id] != nil {
			return o.twins[id]
		}
	}
	return nil
}

// objectionOfTwins refuses a person's plan for nodes that share a device. Runs that must go on leave those nodes alone instead.
func (r Request) objectionOfTwins(site *config.Site, o *Observation) error {
	switch {
	case len(o.twins) == 0 || r.Unattended || r.IsEmergency():
		return nil
	case r.isByHand():
		return o.firstTwin(r.Stop)
	default:
		return o.firstTwin(AllNodes(site.Fleet))
	}
}

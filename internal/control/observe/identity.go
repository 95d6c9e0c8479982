package observe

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
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
)

// An address may come to lead to another machine, and two addresses may lead to one. This file notices both,
// and the nodes that have left the configuration while they were in use.

func replacedNodes(f *fleet.Fleet, records []state.Record) (problems []problem.Problem) {
	for id, r := range records {
		if name := f.Nodes[id].Name; r.Replaced != "" {
			problems = append(problems, problem.New(problem.Identity, fmt.Sprintf("node %q", name), fmt.Sprintf(
				"it is no longer adopted, since %s. If that is the right machine, run `napctl adopt %s`", r.Replaced, name)))
		}
	}
	return problems
}

// EqualMachines warns of nodes that say they are one machine. It is no error, since some vendors give every board the same identity.
func EqualMachines(f *fleet.Fleet, read func(fleet.NodeID) devices.Machines) (warnings []string) {
	nodes := map[string][]fleet.NodeID{}
	for _, id := range nodeset.All(f) {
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

// FindSharedDevices returns the error of each node whose device is also another's, under a name that resolves to the same address.
// Equal spellings are an error of the configuration already. A name that does not resolve is left to the reading of its device.
func FindSharedDevices(ctx context.Context, f *fleet.Fleet) map[fleet.NodeID]error {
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
	for _, id := range nodeset.All(f) {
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

// Vanished is a node that left the configuration while it was on, unreadable, held or leased.
type Vanished struct {
	Name string
	// While is "on", "unreadable", "held" or "leased".
	While string
	// Needs is the host list of the nodes that it needed or wanted, and discovery the block that found it, if one did.
	Needs, discovery string
}

func findVanished(site *config.Site, snapshot state.Snapshot, at time.Time) []Vanished {
	while := map[string]string{}
	note := func(use string, names ...string) {
		for _, name := range names {
			// A node that no run has had is yet to come: it is held, say, and only in the files.
			if _, found := site.Resolve(name); !found && snapshot.Nodes[name].Declared {
				while[name] = use
			}
		}
	}
	for _, lease := range snapshot.Ledger.Leases {
		if at.Before(lease.Until) {
			note("leased", lease.Nodes...)
		}
	}
	for _, hold := range snapshot.Ledger.Holds {
		if !hold.HasEnded(at) {
			note("held", hold.Nodes...)
		}
	}
	for name, record := range snapshot.Nodes {
		switch {
		case record.Discovery != "" && record.Needs == "":
			// Instances come and go, and this one leaves nothing behind.
		case record.LastSeen == fleet.On || record.Starting:
			note("on", name)
		case record.LastSeen == fleet.Unknown || record.Unreadable != "":
			note("unreadable", name)
		}
	}
	var vanished []Vanished
	for _, name := range slices.SortedFunc(maps.Keys(while), fleet.CompareNames) {
		vanished = append(vanished, Vanished{name, while[name], snapshot.Nodes[name].Needs, snapshot.Nodes[name].Discovery})
	}
	return vanished
}

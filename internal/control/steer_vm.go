package control

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// steerVM finds the group that a submitted VM is to start in. It asks for one host, and those that have room are free.
func (s *Site) steerVM(snapshot state.Snapshot, submission *state.Submission) error {
	o, vm := Recall(s.Site, snapshot, s.Now(), s.Retry), submittedGuest(s.Site, *submission)
	lodgers, isFree := o.lodgers(s.Site), map[fleet.NodeID]bool{}
	for _, id := range hostsOf(s.Site, &vm) {
		isFree[id] = o.takesVMs(id) && hasRoom(s.Site, id, lodgers[id], &vm)
	}
	readings := readingsOf(s.Site, o, func(id fleet.NodeID) bool { return isFree[id] })
	grant, err := route(s.Site, snapshot.Ledger, steering.Request{Count: 1, Readings: readings})
	if err != nil {
		// Every candidate has a free host, so nothing else can be wrong.
		return fmt.Errorf("no group has a host with room for %s. Nothing was submitted", submission.Name)
	}
	submission.Route = storedRoute(grant)
	submission.StartsOn = nodeset.Fold(s.Fleet, filter(grant.Group, func(id fleet.NodeID) bool { _, isHost := isFree[id]; return isHost }))
	return nil
}

func (o *Observation) takesVMs(id fleet.NodeID) bool {
	status := &o.Statuses[id]
	return status.Closed == "" && !o.isUnsound(id) && (o.claims.holds[id] == nil || status.Power == fleet.On)
}

// lodgers returns the VMs of each host. One that is yet to start is counted on the first of its hosts
// that has room, or a burst of submissions would all be sent to the same group.
func (o *Observation) lodgers(site *config.Site) map[fleet.NodeID][]*planner.Guest {
	lodgers := map[fleet.NodeID][]*planner.Guest{}
	for i := range o.Guests {
		if g := &o.Guests[i]; g.Host != fleet.Nowhere {
			lodgers[g.Host] = append(lodgers[g.Host], g)
		}
	}
	for i := range o.Guests {
		g := &o.Guests[i]
		if g.Host != fleet.Nowhere || g.Leaving {
			continue
		}
		hosts := hostsOf(site, g)
		if at := slices.IndexFunc(hosts, func(id fleet.NodeID) bool { return o.takesVMs(id) && hasRoom(site, id, lodgers[id], g) }); at >= 0 {
			lodgers[hosts[at]] = append(lodgers[hosts[at]], g)
		}
	}
	return lodgers
}

func hasRoom(site *config.Site, host fleet.NodeID, lodgers []*planner.Guest, vm *planner.Guest) bool {
	for resource, taken := range vm.Size {
		for _, lodger := range lodgers {
			taken += cmp.Or(lodger.Use[resource], lodger.Size[resource])
		}
		if float64(taken) > cmp.Or(site.Placement.Fill[resource], 1)*float64(site.Fleet.Nodes[host].Capacity[resource]) {
			return false
		}
	}
	return !slices.ContainsFunc(lodgers, func(lodger *planner.Guest) bool {
		return slices.ContainsFunc(lodger.Apart, func(group string) bool { return slices.Contains(vm.Apart, group) })
	})
}

// keepToGroup narrows the hosts of a routed VM until it has run, unless no host of its group can take VMs any more.
func (c *census) keepToGroup(g *planner.Guest, submission state.Submission) {
	if submission.StartsOn == "" || submission.Seen {
		return
	}
	hosts := filter(resolveList(c.site, submission.StartsOn), func(id fleet.NodeID) bool { return nodeset.Has(hostsOf(c.site, g), id) })
	if slices.ContainsFunc(hosts, c.takesVMs) {
		g.Hosts = hosts
	}
}

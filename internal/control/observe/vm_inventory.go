package observe

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// inventory works out where the VMs are, from the last listing of each host.
type inventory struct {
	observation *Observation
	site        *config.Site
	isInForce   func(state.Backoff, *fleet.Node) bool
	// sightings is by the name of the VM.
	sightings map[string][]sighting
	// unlistedHosts says, for each host on which anything may be running, why that is not known.
	unlistedHosts map[fleet.NodeID]string
	problems      []problem.Problem
	vmFences      []state.Claim
}

type sighting struct {
	*state.Guest
	host fleet.NodeID
}

// judgeGuests works out where each VM is, and returns the problems. The nodes must have been judged first. Calling it again does no harm.
func (o *Observation) judgeGuests(site *config.Site, isInForce func(state.Backoff, *fleet.Node) bool) []problem.Problem {
	o.judgeFormerHosts(site)
	if site.Placement == nil {
		return nil
	}
	c := &inventory{observation: o, site: site, isInForce: isInForce, sightings: map[string][]sighting{}, unlistedHosts: map[fleet.NodeID]string{}}
	c.vmFences = collect.Filter(fence.InForce(site, o.Ledger, o.At), func(claim state.Claim) bool { return claim.VM != "" })
	for _, id := range site.Placement.Hosts {
		c.judgeHost(id)
	}
	if ids := collect.Filter(site.Placement.Hosts, func(id fleet.NodeID) bool { return c.unlistedHosts[id] != "" && o.Statuses[id].Power == fleet.On }); len(ids) > 0 {
		c.problems = append(c.problems, problem.New(problem.VM, "hypervisors", fmt.Sprintf("no VM is moved to or from %s. %s counts as busy, since %s",
			nodeset.Fold(site.Fleet, ids), site.Fleet.Nodes[ids[0]].Name, c.unlistedHosts[ids[0]])))
	}
	o.Guests, o.UnlistedHosts, o.unlocated = make([]planner.Guest, 0, len(site.VMs)), c.unlistedHosts, map[string]bool{}
	for i := range site.VMs {
		c.enter(planner.Guest{VM: site.VMs[i]}, false)
	}
	for _, submission := range o.Ledger.VMs {
		if !site.DeclaresVM(submission.Name) {
			g := SubmittedGuest(site, submission)
			c.keepToGroup(&g, submission)
			c.enter(g, !submission.Seen)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(c.sightings), fleet.CompareNames) {
		if seen := collect.Filter(c.sightings[name], func(s sighting) bool { return s.State.TakesRoom() }); len(seen) > 0 {
			size := map[string]int64{fleet.Cores: seen[0].Cores, fleet.MemoryGB: seen[0].MemoryGB}
			maps.DeleteFunc(size, func(resource string, _ int64) bool { return site.Fleet.Nodes[seen[0].host].Capacity[resource] == 0 })
			c.enter(planner.Guest{VM: fleet.VM{Name: name, Size: size}, Foreign: !isAdoptedGuest(site, name)}, false)
		}
	}
	return c.problems
}

// findFormerHosts notes the VMs that were last seen on a node which has left the configuration.
func (o *Observation) findFormerHosts(site *config.Site, snapshot state.Snapshot) {
	o.formerHosts = map[string]string{}
	for key, record := range snapshot.Nodes {
		for _, name := range nodestate.LastSeenOn(record) {
			if _, found := site.Resolve(key); !found {
				o.formerHosts[name] = key + ", which has left the configuration; `napctl state forget` says that it is not"
			}
		}
	}
}

// judgeFormerHosts keeps on a node that has lost its hypervisor block while it still had guests.
func (o *Observation) judgeFormerHosts(site *config.Site) {
	for i := range o.Records {
		node, status := &site.Fleet.Nodes[i], &o.Statuses[i]
		names := nodestate.LastSeenOn(o.Records[i])
		status.MayBeRunning = status.MayBeRunning || len(names) > 0 && status.Power == fleet.Off
		if len(names) == 0 || node.Hypervisor != nil {
			continue
		}
		for _, name := range names {
			o.formerHosts[name] = node.Name + ", which has no hypervisor block any more"
		}
		if status.Power == fleet.On && !status.Busy && !status.Held {
			status.Busy, status.Note = true, "it ran "+fleet.FoldHosts(names)+" when it last had a hypervisor block"
		}
	}
}

// isAdoptedGuest is false for a guest that is a node, whose power block would lose track of it.
func isAdoptedGuest(site *config.Site, name string) bool {
	_, isNode := site.Fleet.Lookup(name)
	return !isNode && slices.ContainsFunc(site.Placement.Adopt, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The configuration has checked the patterns.
		return matches
	})
}

func (c *inventory) judgeHost(id fleet.NodeID) {
	node, status, record := &c.site.Fleet.Nodes[id], &c.observation.Statuses[id], c.observation.Records[id]
	doubt := "its guests have never been listed"
	if record.Guests != nil {
		for i := range record.Guests.List {
			guest := &record.Guests.List[i]
			c.sightings[guest.Name] = append(c.sightings[guest.Name], sighting{guest, id})
		}
		if record.Guests.Failure != "" {
			doubt = "its guests cannot be listed: " + record.Guests.Failure
		} else if record.Guests.Known {
			doubt = ""
		}
	}
	if node.Hypervisor == nil {
		doubt, status.Closed = devices.ErrNoHypervisor.Error(), devices.ErrNoHypervisor.Error()
	}
	for _, lease := range c.observation.Index.LeasesOf[id] {
		if !lease.Shared {
			status.Closed = "it is " + lease.Describe()
		}
	}
	isOff := status.Power == fleet.Off && (!status.MayBeRunning || !c.observation.Nodes[id].Assumed || c.observation.Nodes[id].neverRead)
	if isOff && !c.isKnown(id) && node.Hypervisor != nil && !devices.ReadsTruly(node) && !c.observation.Nodes[id].neverRead {
		c.unlistedHosts[id] = "it has never been listed, and a closed port does not show that it is off. Start it once, as with `napctl request`"
	}
	// A host that napctl is switching had no guests when that began.
	if doubt == "" || isOff || record.Starting || record.Stopping {
		return
	}
	c.unlistedHosts[id], status.Closed = doubt, doubt
	if status.Power == fleet.On && !status.Busy && !status.Held {
		status.Busy, status.Note = true, phrase.Join(doubt, status.Note)
		c.observation.Nodes[id].Note = phrase.Join(doubt, c.observation.Nodes[id].Note)
	}
}

func (c *inventory) isKnown(host fleet.NodeID) bool {
	return c.observation.Records[host].Guests != nil && c.observation.Records[host].Guests.Known
}

// enter adds a VM where it was seen. isNew says that it cannot have been started without napctl's knowledge.
func (c *inventory) enter(g planner.Guest, isNew bool) {
	for _, claim := range c.vmFences {
		if claim.VM == g.Name {
			g.Fixed = claim.Describe()
		}
	}
	all := c.sightings[g.Name]
	delete(c.sightings, g.Name)
	seen := collect.Filter(all, func(s sighting) bool { return s.State.TakesRoom() })
	if len(seen) == 0 {
		g.Host = fleet.Nowhere
		if g.Fixed == "" {
			g.Fixed = c.doubtOfAbsence(g.Name, all, isNew)
			c.observation.unlocated[g.Name] = g.Fixed != ""
		}
		if g.Fixed == "" && !g.Leaving {
			c.narrowToStart(&g, all)
		}
		c.observation.Guests = append(c.observation.Guests, g)
		return
	}
	running := collect.Filter(seen, func(s sighting) bool { return s.State == state.GuestRunning })
	first := slices.Concat(running, seen)[0]
	g.Host, g.Quota, g.Use = first.host, first.Quota, c.useOf(first)
	var hosts []fleet.NodeID
	for _, s := range seen {
		hosts = append(hosts, s.host)
		if s != first {
			c.observation.Guests = append(c.observation.Guests, planner.Guest{VM: fleet.VM{Name: g.Name, Size: g.Size, Apart: g.Apart}, Host: s.host, Foreign: true})
		}
	}
	switch host := &c.site.Fleet.Nodes[g.Host]; {
	case len(seen) > 1:
		g.Fixed = "it is active on " + nodeset.Fold(c.site.Fleet, hosts) + " at once"
		if len(running) > 1 && !g.Foreign {
			c.problems = append(c.problems, problem.New(problem.VM, "VM "+g.Name, g.Fixed+", and is left alone. Shut all but one down"))
		}
	case c.unlistedHosts[g.Host] != "" || c.observation.Statuses[g.Host].Power == fleet.Off:
		g.Fixed = "it was last seen on " + host.Name + ", which is neither listed nor confirmed off"
	case first.State != state.GuestRunning:
		g.Fixed = "it is paused, or on the move"
	case c.isInForce(first.Failed, host):
		g.Fixed = "its last step failed: " + nodestate.DescribeBackoff(first.Failed)
	default:
		c.avoidFailedDestination(&g, first)
	}
	c.observation.Guests = append(c.observation.Guests, g)
}

func (c *inventory) useOf(s sighting) map[string]int64 {
	use := maps.Clone(s.Use)
	maps.DeleteFunc(use, func(resource string, _ int64) bool {
		return !slices.Contains(c.site.Placement.Monitor, resource)
	})
	return use
}

// doubtOfAbsence says why a VM that no host is known to run may be running all the same.
// To start it a second time would ruin its disks.
func (c *inventory) doubtOfAbsence(name string, all []sighting, isNew bool) string {
	if where := c.observation.formerHosts[name]; where != "" {
		return "it may be running on " + where
	}
	describe := func(id fleet.NodeID) string {
		return fmt.Sprintf("it may be running on %s, since %s", c.site.Fleet.Nodes[id].Name, c.unlistedHosts[id])
	}
	isDefined := false
	for _, s := range all {
		isDefined = isDefined || s.State == state.GuestOff
		if c.unlistedHosts[s.host] != "" {
			return describe(s.host)
		}
	}
	// One that is shut off on a host has not been migrated away by hand since the others were listed.
	for _, id := range slices.Sorted(maps.Keys(c.unlistedHosts)) {
		if !isNew && (!isDefined || !c.isKnown(id)) {
			return describe(id)
		}
	}
	return ""
}

// HostsOf returns the hosts that a VM may run on.
func HostsOf(site *config.Site, g *planner.Guest) []fleet.NodeID {
	if g.Hosts == nil {
		return site.Placement.Hosts
	}
	return g.Hosts
}

// narrowToStart narrows a VM's hosts to those that could start it. It copies the list only if that removes a host, since many VMs share
// one list.
func (c *inventory) narrowToStart(g *planner.Guest, all []sighting) {
	obstacle := ""
	isUnable := func(id fleet.NodeID) bool {
		host := &c.site.Fleet.Nodes[id]
		here := state.Guest{}
		if i := slices.IndexFunc(all, func(s sighting) bool { return s.host == id }); i >= 0 {
			here = *all[i].Guest
		}
		switch {
		case c.isInForce(here.Failed, host):
			obstacle = "its start on " + host.Name + " failed: " + nodestate.DescribeBackoff(here.Failed)
		case here.State == "" && !g.HasDefinition && host.Hypervisor != nil && host.Hypervisor.NeedsDefinition:
			obstacle = cmp.Or(obstacle, "none of its hosts knows it, and it has no definition")
		default:
			return false
		}
		return true
	}
	if hosts := HostsOf(c.site, g); (len(all) > 0 || !g.HasDefinition) && slices.ContainsFunc(hosts, isUnable) {
		g.Hosts = slices.DeleteFunc(slices.Clone(hosts), isUnable)
		if len(g.Hosts) == 0 {
			g.Fixed = obstacle
		}
	}
}

// avoidFailedDestination keeps a VM from the host that it last failed to migrate to, for one more back-off, so that other hosts get a
// turn.
func (c *inventory) avoidFailedDestination(g *planner.Guest, s sighting) {
	avoided := s.Failed
	avoided.Until = avoided.Until.Add(nodestate.BackoffAfter(avoided.Count))
	if id, found := c.site.Fleet.Lookup(s.FailedTo); found && id != g.Host && c.isInForce(avoided, &c.site.Fleet.Nodes[g.Host]) {
		g.Hosts = slices.DeleteFunc(slices.Clone(HostsOf(c.site, g)), func(host fleet.NodeID) bool { return host == id })
	}
}

package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// causesOfMoves says, by name, which guests have a reason to leave their host, and what it is.
func (p *placer) causesOfMoves() map[string]string {
	causes := map[string]string{}
	for _, i := range p.packed {
		g := &p.Guests[i]
		if g.Host == fleet.Nowhere {
			continue
		}
		switch host := p.Fleet.Nodes[g.Host].Name; {
		case p.Nodes[g.Host].Evacuated:
			causes[g.Name] = host + " is to be stopped"
		case p.misplacement(g) != "":
			causes[g.Name] = p.misplacement(g)
		case p.isOverloaded(g.Host):
			causes[g.Name] = host + " is overloaded"
		}
	}
	return causes
}

func (l *lodging) isOverloaded(host fleet.NodeID) bool {
	for r := range l.resources {
		if l.used[host][r] > l.shareOf(host, r, l.Placement.Overload) {
			return true
		}
	}
	return false
}

// misplacement says which rule a running guest breaks, if any.
func (l *lodging) misplacement(g *Guest) string {
	host := l.Fleet.Nodes[g.Host].Name
	if !g.mayRunOn(g.Host) {
		return host + " is not among its hosts"
	}
	if group := l.sharedGroup(g, 1); group != "" {
		return "it shares " + host + " with another VM of " + group
	}
	return ""
}

// explain takes the lodging as the moves have left it.
func (p *placer) explain(moves []Step, causes map[string]string) {
	occupied := make(nodeSet, len(p.Nodes))
	for i := range p.Guests {
		if host := p.Guests[i].Host; host != fleet.Nowhere {
			occupied[host] = true
		}
	}
	for i := range moves {
		move, detail := &moves[i], "for a better placement"
		switch {
		case move.Action == StartVM:
			detail = "not running"
		case move.Action == SetQuota:
			detail = "for the most profit"
		case causes[move.VM] != "":
			detail = causes[move.VM]
		case !occupied[move.Node]:
			detail = "to wait there for room"
		case !occupied[move.From]:
			detail = "to empty " + p.Fleet.Nodes[move.From].Name
		}
		move.Reason = Reason{Cause: Placed, Detail: detail}
	}
}

// unmet lists the guests that are not running, or that run where they should not.
func (l *lodging) unmet() (unmet []Unmet) {
	obstacles := map[allowedKey]string{}
	for i := range l.Guests {
		g, reason := &l.Guests[i], ""
		switch {
		case g.Foreign || g.Leaving:
		case g.Host == fleet.Nowhere:
			reason = cmp.Or(g.Fixed, l.obstacleToStart(g, obstacles))
		case l.misplacement(g) == "":
		case g.Pinned:
			reason = l.misplacement(g) + ", and it is pinned"
		default:
			reason = l.misplacement(g) + ", and " + cmp.Or(g.Fixed, "no other host can take it")
		}
		if reason != "" {
			unmet = append(unmet, Unmet{Demand: g.Name, Reason: reason})
		}
	}
	return append(unmet, l.overfilled()...)
}

// overfilled lists the hosts of napctl's guests that stay over their capacity. What is monitored comes and goes, and is left out.
func (l *lodging) overfilled() (unmet []Unmet) {
	ours := setOf(len(l.Nodes), slices.Collect(maps.Values(l.placement())))
	for _, id := range ours.members() {
		host := &l.Fleet.Nodes[id]
		if r := slices.IndexFunc(l.resources, func(resource string) bool {
			return l.used[id][slices.Index(l.resources, resource)] > host.Capacity[resource] && !slices.Contains(l.Placement.Monitor, resource)
		}); r >= 0 {
			unmet = append(unmet, Unmet{Demand: host.Name, Reason: "its guests take more " + l.resources[r] + " than it has, and too few of them can be moved"})
		}
	}
	return unmet
}

func (l *lodging) obstacleToStart(g *Guest, known map[allowedKey]string) string {
	hosts := g.Hosts
	if hosts == nil {
		hosts = l.Placement.Hosts
	}
	if len(hosts) == 0 {
		return "it has no host to run on"
	}
	key := allowedKey{&hosts[0], len(hosts)}
	if known[key] == "" {
		closed := slices.DeleteFunc(slices.Clone(hosts), l.isOpen)
		known[key] = "none of its hosts has room for it"
		if len(closed) == len(hosts) {
			known[key] = "none of its hosts can take a VM"
		}
		if len(l.Placement.Fill) > 0 && len(closed) < len(hosts) {
			known[key] += " within fill"
		}
		if len(closed) > 0 {
			known[key] += "; " + l.Fleet.Nodes[closed[0]].Name + " " + l.whyClosed(closed[0])
		}
	}
	return known[key]
}

func (l *lodging) whyClosed(id fleet.NodeID) string {
	switch s, status := l.situation, &l.Nodes[id]; {
	case status.Closed != "":
		return "takes none, since " + status.Closed
	case status.Held:
		return "is held" + s.note(id)
	case status.Evacuated:
		return "is to be stopped"
	case s.roles[id] == unknown:
		return "is unknown" + s.note(id)
	case s.isOn(id):
		return "is degraded or stopping" + s.note(id)
	case status.KeptOff != "":
		return "is kept off, since " + status.KeptOff
	default:
		return "cannot be started" + s.note(id)
	}
}

package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// unmetGuests lists the guests that are not running, or that run where they should not.
func unmetGuests(l *guestLayout) (unmet []Unmet) {
	known := map[allowedKey]string{}
	for i := range l.Guests {
		g, reason := &l.Guests[i], ""
		switch {
		case g.Foreign || g.Leaving:
		case g.Host == fleet.Nowhere:
			reason = cmp.Or(g.Fixed, whyNotStarted(l, g, known))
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
	return append(unmet, overfilled(l)...)
}

// overfilled lists the hosts of managed guests that stay over their capacity. It ignores monitored resources, whose use
// varies.
func overfilled(l *guestLayout) (unmet []Unmet) {
	ours := setOf(len(l.Nodes), slices.Collect(maps.Values(l.placement())))
	for _, id := range ours.members() {
		host := &l.Fleet.Nodes[id]
		for r, resource := range l.resources {
			if l.used[id][r] > host.Capacity[resource] && !slices.Contains(l.Placement.Monitor, resource) {
				unmet = append(unmet, Unmet{Demand: host.Name, Reason: "its guests take more " + resource + " than it has, and too few of them can be moved"})
				break
			}
		}
	}
	return unmet
}

func whyNotStarted(l *guestLayout, g *Guest, known map[allowedKey]string) string {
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
			known[key] += "; " + l.Fleet.Nodes[closed[0]].Name + " " + whyClosed(l, closed[0])
		}
	}
	return known[key]
}

func whyClosed(l *guestLayout, id fleet.NodeID) string {
	switch s, status := l.compiled, &l.Nodes[id]; {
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

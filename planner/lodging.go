package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

// lodging is where the guests are, as it changes one move at a time. A move is a step of a VM.
type lodging struct {
	// Input has a copy of the Guests, which is kept up to date.
	Input
	situation *situation
	resources []string
	positions map[string]int
	// used is by NodeID and then by resource, and nil for a node that is no host.
	used    [][]int64
	members map[groupOnHost]int
	// moves are those that have been made. They are safe one after another.
	moves []Step
}

type groupOnHost struct {
	group string
	host  fleet.NodeID
}

// newLodging makes those of the input's moves that are still possible.
func newLodging(in Input) *lodging {
	in.Guests, in.Nodes = slices.Clone(in.Guests), slices.Clone(in.Nodes)
	l := &lodging{Input: in, resources: in.resources(), positions: in.guestsByName(), used: make([][]int64, len(in.Nodes)), members: map[groupOnHost]int{}}
	for _, id := range in.Placement.Hosts {
		l.used[id] = make([]int64, len(l.resources))
	}
	for i := range l.Guests {
		l.count(&l.Guests[i], 1)
	}
	l.markBusy()
	l.situation = survey(l.Input)
	for _, move := range in.Moves {
		if move.Reason.Cause == UnderWay {
			l.make(move)
		}
	}
	for _, move := range in.Moves {
		if move.Reason.Cause != UnderWay && l.allows(move) {
			l.make(move)
		}
	}
	return l
}

func (l *lodging) markBusy() {
	foreign := map[fleet.NodeID][]string{}
	for i := range l.Guests {
		if g := &l.Guests[i]; g.Foreign && g.Host != fleet.Nowhere {
			name := g.Name
			if _, isCopy := l.positions[name]; isCopy {
				name = "a second " + name
			}
			foreign[g.Host] = append(foreign[g.Host], name)
		}
	}
	for id, names := range foreign {
		if status := &l.Nodes[id]; status.Power == fleet.On && !status.Busy && !status.Held {
			status.Busy, status.Note = true, "it runs "+fleet.FoldHosts(names)+", which napctl does not manage"
		}
	}
}

func (l *lodging) count(g *Guest, sign int) {
	if g.Host == fleet.Nowhere {
		return
	}
	for r, resource := range l.resources {
		l.used[g.Host][r] += int64(sign) * l.taken(g, resource)
	}
	for _, group := range g.Apart {
		l.members[groupOnHost{group, g.Host}] += sign
	}
}

func (l *lodging) make(move Step) {
	if i, found := l.positions[move.VM]; found {
		g := &l.Guests[i]
		l.count(g, -1)
		*g = g.After(move)
		l.count(g, 1)
		l.moves = append(l.moves, move)
	}
}

func (l *lodging) allows(move Step) bool {
	i, found := l.positions[move.VM]
	if !found || !l.isHost(move.Node) {
		return false
	}
	g := &l.Guests[i]
	if g.Host != move.Source() || !l.mayMove(g) {
		return false
	}
	switch after := g.After(move); move.Action {
	case StopVM:
		return g.Leaving
	case SetQuota:
		more := l.taken(&after, fleet.Cores) - l.taken(g, fleet.Cores)
		return l.setsQuotaOf(g) && l.hasRoom(g.Host, 0, more)
	case Migrate:
		return !g.Pinned && l.admits(&after)
	default:
		return l.admits(&after)
	}
}

// mayMove is false for a guest on a host in doubt, since no command could be sure to reach it.
func (l *lodging) mayMove(g *Guest) bool {
	return g.Fixed == "" && !g.Foreign && (g.Host == fleet.Nowhere || l.situation.roles[g.Host] == running || l.isOpen(g.Host))
}

// isOpen reports whether a host can take a guest, if need be once it has been started.
func (l *lodging) isOpen(id fleet.NodeID) bool {
	s, status := l.situation, &l.Nodes[id]
	return status.Closed == "" && !status.Evacuated && !status.Held && s.shaky[id] == nil && s.utmost.Holds(s.counts[id])
}

func (l *lodging) admits(g *Guest) bool {
	for r, resource := range l.resources {
		if !l.hasRoom(g.Host, r, l.taken(g, resource)) {
			return false
		}
	}
	return l.isOpen(g.Host) && !g.Leaving && g.mayRunOn(g.Host) && l.sharedGroup(g, 0) == ""
}

// sharedGroup returns a group of the guest's that has more than so many members on its host.
func (l *lodging) sharedGroup(g *Guest, allowed int) string {
	for _, group := range g.Apart {
		if l.members[groupOnHost{group, g.Host}] > allowed {
			return group
		}
	}
	return ""
}

func (l *lodging) hasRoom(host fleet.NodeID, r int, more int64) bool {
	return more <= 0 || l.used[host][r]+more <= l.shareOf(host, r, l.Placement.Fill)
}

// shareOf returns a host's capacity, scaled by the share that is given for the resource.
func (l *lodging) shareOf(host fleet.NodeID, r int, shares map[string]float64) int64 {
	capacity := l.Fleet.Nodes[host].Capacity[l.resources[r]]
	if share, isSet := shares[l.resources[r]]; isSet && share < 1 {
		return int64(float64(capacity)*share + 0.5)
	}
	return capacity
}

// demanding returns the input for the nodes alone, with a demand for each host that has a guest which counts.
func (l *lodging) demanding(counts func(*Guest) bool) Input {
	names := make([][]string, len(l.Nodes))
	for i := range l.Guests {
		g := &l.Guests[i]
		if g.Host == fleet.Nowhere || !counts(g) {
			continue
		}
		// A running host with a foreign guest is a demand for itself already.
		if status := &l.Nodes[g.Host]; !g.Foreign || !l.situation.isOn(g.Host) || !status.Busy && !status.Held {
			names[g.Host] = append(names[g.Host], g.Name)
		}
	}
	in := l.Input
	in.Guests, in.Moves, in.Demands = nil, nil, slices.Clone(in.Demands)
	for id, guests := range names {
		if len(guests) > 0 {
			in.Demands = append(in.Demands, fleet.Demand{Name: "VM " + fleet.FoldHosts(guests), Needs: fleet.AllOf(fleet.Of(fleet.NodeID(id))...)})
		}
	}
	return in
}

// placement returns the host of each running guest that is napctl's.
func (l *lodging) placement() map[string]fleet.NodeID {
	hosts := make(map[string]fleet.NodeID, len(l.positions))
	for name, i := range l.positions {
		if host := l.Guests[i].Host; host != fleet.Nowhere {
			hosts[name] = host
		}
	}
	return hosts
}

package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

// guestLayout tracks which guest is on which host as moves are applied one at a time. A move is a step of a VM.
type guestLayout struct {
	// Input has a copy of the Guests, which is kept up to date.
	Input
	compiled  *compiledInput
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

// newGuestLayout applies those of the input's moves that are still possible.
func newGuestLayout(in Input) *guestLayout {
	in.Guests, in.Nodes = slices.Clone(in.Guests), slices.Clone(in.Nodes)
	l := &guestLayout{Input: in, resources: in.resources(), positions: in.guestsByName(), used: make([][]int64, len(in.Nodes)), members: map[groupOnHost]int{}}
	for _, id := range in.Placement.Hosts {
		l.used[id] = make([]int64, len(l.resources))
	}
	for i := range l.Guests {
		l.count(&l.Guests[i], 1)
	}
	l.markBusy()
	l.compiled = compileInput(l.Input)
	for _, move := range in.Moves {
		if move.Reason.Cause == UnderWay {
			l.apply(move)
		}
	}
	for _, move := range in.Moves {
		if move.Reason.Cause != UnderWay && l.allows(move) {
			l.apply(move)
		}
	}
	return l
}

func (l *guestLayout) markBusy() {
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

func (l *guestLayout) count(g *Guest, sign int) {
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

func (l *guestLayout) apply(move Step) {
	if i, found := l.positions[move.VM]; found {
		g := &l.Guests[i]
		l.count(g, -1)
		*g = g.After(move)
		l.count(g, 1)
		l.moves = append(l.moves, move)
	}
}

func (l *guestLayout) allows(move Step) bool {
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

// mayMove is false for a guest on a host whose state is in doubt, since a command might not reach it.
func (l *guestLayout) mayMove(g *Guest) bool {
	return g.Fixed == "" && !g.Foreign && (g.Host == fleet.Nowhere || l.compiled.roles[g.Host] == running || l.isOpen(g.Host))
}

// isOpen reports whether a host can take a guest, if need be once it has been started.
func (l *guestLayout) isOpen(id fleet.NodeID) bool {
	s, status := l.compiled, &l.Nodes[id]
	return status.Closed == "" && !status.Evacuated && !status.Held && s.degraded[id] == nil && s.allStarted.Holds(s.counts[id])
}

func (l *guestLayout) admits(g *Guest) bool {
	for r, resource := range l.resources {
		if !l.hasRoom(g.Host, r, l.taken(g, resource)) {
			return false
		}
	}
	return l.isOpen(g.Host) && !g.Leaving && g.mayRunOn(g.Host) && l.sharedGroup(g, 0) == ""
}

// sharedGroup returns one of the guest's Apart groups that has more than allowed members on its host, or "".
func (l *guestLayout) sharedGroup(g *Guest, allowed int) string {
	for _, group := range g.Apart {
		if l.members[groupOnHost{group, g.Host}] > allowed {
			return group
		}
	}
	return ""
}

func (l *guestLayout) hasRoom(host fleet.NodeID, r int, more int64) bool {
	return more <= 0 || l.used[host][r]+more <= l.shareOf(host, r, l.Placement.Fill)
}

// shareOf returns a host's capacity, scaled by the share that is given for the resource.
func (l *guestLayout) shareOf(host fleet.NodeID, r int, shares map[string]float64) int64 {
	capacity := l.Fleet.Nodes[host].Capacity[l.resources[r]]
	if share, isSet := shares[l.resources[r]]; isSet && share < 1 {
		return int64(float64(capacity)*share + 0.5)
	}
	return capacity
}

// inputWithHostDemands returns an input without guests. It has a demand for each host of a guest that counts.
func (l *guestLayout) inputWithHostDemands(counts func(*Guest) bool) Input {
	names := make([][]string, len(l.Nodes))
	for i := range l.Guests {
		g := &l.Guests[i]
		if g.Host == fleet.Nowhere || !counts(g) {
			continue
		}
		// A running host with a foreign guest is protected already.
		if status := &l.Nodes[g.Host]; !g.Foreign || !l.compiled.isOn(g.Host) || !status.Busy && !status.Held {
			names[g.Host] = append(names[g.Host], g.Name)
		}
	}
	startsVM := make(nodeSet, len(l.Nodes))
	for _, move := range l.moves {
		startsVM[move.Node] = startsVM[move.Node] || move.Action == StartVM
	}
	in := l.Input
	in.Guests, in.Moves, in.Demands = nil, nil, slices.Clone(in.Demands)
	for id, guests := range names {
		if len(guests) == 0 {
			continue
		}
		demand := fleet.Demand{Name: "VM " + fleet.FoldHosts(guests), Needs: fleet.AllOf(fleet.Of(fleet.NodeID(id))...), IsFirm: true}
		if !startsVM[id] && !l.compiled.isOn(fleet.NodeID(id)) {
			demand.Priority = sparePriority // Nothing is shed for the sake of VMs that run elsewhere already.
		}
		in.Demands = append(in.Demands, demand)
	}
	return in
}

// placement returns the host of each running guest that is napctl's.
func (l *guestLayout) placement() map[string]fleet.NodeID {
	hosts := make(map[string]fleet.NodeID, len(l.positions))
	for name, i := range l.positions {
		if host := l.Guests[i].Host; host != fleet.Nowhere {
			hosts[name] = host
		}
	}
	return hosts
}

func (l *guestLayout) isOverloaded(host fleet.NodeID) bool {
	for r := range l.resources {
		if l.used[host][r] > l.shareOf(host, r, l.Placement.Overload) {
			return true
		}
	}
	return false
}

// misplacement says which rule a running guest breaks, if any.
func (l *guestLayout) misplacement(g *Guest) string {
	host := l.Fleet.Nodes[g.Host].Name
	if !g.mayRunOn(g.Host) {
		return host + " is not among its hosts"
	}
	if group := l.sharedGroup(g, 1); group != "" {
		return "it shares " + host + " with another VM of " + group
	}
	return ""
}

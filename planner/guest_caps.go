package planner

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// maxCappedPlacements is how often the VMs are placed. The last time, only hosts that are known to fit are started.
const maxCappedPlacements = 4

// placeUnderCaps places the VMs again without the hosts that the caps turn out to have no room for.
func placeUnderCaps(in Input) (Input, error) {
	in.Nodes = slices.Clone(in.Nodes)
	for round := 1; ; round++ {
		placed, err := placeAnywhere(in)
		if err != nil || round == maxCappedPlacements {
			return placed, err
		}
		refused, err := hostsWithoutRoom(newGuestLayout(placed), defaultLimits)
		if err != nil || len(refused) == 0 {
			if round > 1 {
				placed.placeBound = 0 // It is a bound only for the hosts that were left.
			}
			return placed, err
		}
		for _, id := range in.Placement.Hosts {
			isUsed := slices.ContainsFunc(placed.Moves, func(move Step) bool { return move.Node == id })
			if status := &in.Nodes[id]; refused[id] != "" || round == maxCappedPlacements-1 && !isUsed && status.Power == fleet.Off {
				status.KeptOff = cmp.Or(status.KeptOff, refused[id], noRoom)
			}
		}
	}
}

// layoutUnderCaps leaves out the moves to hosts that the caps have no room for.
func layoutUnderCaps(in Input, within searchLimits) (*guestLayout, error) {
	for {
		l := newGuestLayout(in)
		refused, err := hostsWithoutRoom(l, within)
		if err != nil || len(refused) == 0 {
			return l, err
		}
		in.Nodes = slices.Clone(in.Nodes)
		for id, reason := range refused {
			in.Nodes[id].KeptOff = reason
		}
	}
}

// hostsWithoutRoom returns the hosts that the moves of a layout need started and that the caps have no room for.
func hostsWithoutRoom(l *guestLayout, within searchLimits) (map[fleet.NodeID]string, error) {
	needsStart := func(move Step) bool { return l.compiled.roles[move.Node] == startable }
	if len(l.Caps) == 0 || !slices.ContainsFunc(l.moves, needsStart) {
		return nil, nil
	}
	plan, err := planNodes(guestPlanner{l}.withHostsOfMoves(l.inputWithHostDemands(func(*Guest) bool { return true }), l.compiled.isOn), within)
	if err != nil {
		return nil, err
	}
	refused := map[fleet.NodeID]string{}
	for _, move := range l.moves {
		if needsStart(move) && !nodeset.Has(plan.Target, move.Node) {
			refused[move.Node] = cmp.Or(plan.Why[move.Node].Detail, noRoom)
		}
	}
	return refused, nil
}

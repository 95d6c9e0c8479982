package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// The avoided-nodes rule is a price on each avoided node that outweighs all other prices together. The search therefore
// takes as few avoided nodes as it can, and only then the least power. The price is no part of what a plan reports.

func (in *Input) hasAvoided() bool {
	return slices.ContainsFunc(in.Nodes, func(s Status) bool { return s.Avoided != "" })
}

func (in *Input) countAvoided(on nodeSet) (n int64) {
	for id, isOn := range on {
		if isOn && in.Nodes[id].Avoided != "" {
			n++
		}
	}
	return n
}

// withAvoidance returns the input with the price of an avoided node set.
func (in Input) withAvoidance() Input {
	if !in.hasAvoided() {
		return in
	}
	total := int64(1)
	if in.prices == nil {
		total += in.Objective.valueOf(in.Objective.MinSaving)
	}
	for id := range in.Nodes {
		total += in.runningCost(fleet.NodeID(id))
	}
	in.avoidance = min(total, math.MaxInt64/8/int64(len(in.Nodes)))
	return in
}

// noteAvoided says of each avoided node why it ends off, or that it is used all the same.
func (x explainer) noteAvoided(why []Reason) {
	for id, status := range x.Nodes {
		if _, isPinned := x.pins[fleet.NodeID(id)]; !x.target[id] && why[id].Cause == Unneeded || why[id].Cause.IsUse() && !isPinned {
			why[id].Avoided = status.Avoided
		}
	}
}

// placeAvoiding moves the VMs off the avoided hosts as far as the other hosts have room. It starts a VM on an avoided
// host only if no other host can take it.
func placeAvoiding(in Input) (Input, error) {
	elsewhere := in
	elsewhere.Nodes = slices.Clone(in.Nodes)
	for id, status := range in.Nodes {
		elsewhere.Nodes[id].Evacuated = status.Evacuated || status.Avoided != ""
	}
	placed, err := place(elsewhere)
	if err != nil {
		return in, err
	}
	placed.Nodes, placed.placeBound = slices.Clone(placed.Nodes), 0
	for id, status := range in.Nodes {
		placed.Nodes[id].Evacuated = status.Evacuated
	}
	layout := newGuestLayout(placed)
	if !slices.ContainsFunc(layout.Guests, func(g Guest) bool { return g.Host == fleet.Nowhere && !g.Leaving }) {
		return placed, nil
	}
	placed.Relocate = true
	placed, err = place(placed)
	placed.Relocate, placed.placeBound = in.Relocate, 0
	return placed, err
}

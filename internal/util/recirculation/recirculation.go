// Package recirculation ranks nodes by how much of their heat returns to the inlets of a room.
package recirculation

import "github.com/napctl/napctl/fleet"

// ByNode returns, by NodeID, the kelvins that a watt in the node adds to
// all inlets together: its slot's column sum, or 0 for a node in no slot.
func ByNode(f *fleet.Fleet, t *fleet.Thermal) []float64 {
	byNode := make([]float64, len(f.Nodes))
	if t == nil {
		return byNode
	}
	sums := make([]float64, len(t.Slots))
	for _, inlet := range t.Slots {
		for j, rise := range inlet.Rise {
			sums[j] += rise
		}
	}
	for j, slot := range t.Slots {
		for _, id := range slot.Nodes {
			byNode[id] = sums[j]
		}
	}
	return byNode
}

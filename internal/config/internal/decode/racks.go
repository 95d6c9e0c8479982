package decode

import (
	"maps"
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// ownRise is what a watt in a rack adds to its own inlet: a fifth of its exhaust
// comes back, in a cubic metre of air a second, which carries 1,200 W for each kelvin.
const ownRise = 0.2 / 1200

func (l *loader) nodesByRack() map[string][]fleet.NodeID {
	racks := map[string][]fleet.NodeID{}
	for id := range l.nodes {
		if rack := l.nodes[id].Rack; rack != "" {
			racks[rack] = append(racks[rack], fleet.NodeID(id))
		}
	}
	return racks
}

func (l *loader) decodeRackRows(v cty.Value, at *site) [][]string {
	rows, ok := asList(v, func(row cty.Value) ([]string, bool) { return asList(row, asText) })
	if !ok || len(rows) == 0 {
		at.must(`be a list of rows, each a list of racks from end to end, such as [["a1", "a2"], ["b1", "b2"]]`)
		return nil
	}
	racks, listed := l.nodesByRack(), map[string]bool{}
	for _, rack := range slices.Concat(rows...) {
		if listed[rack] {
			at.must("list each rack once, but has %.60q twice", rack)
			return nil
		}
		if racks[rack] == nil && !l.open {
			at.add(diag.Errorf(at.attribute.Pos, "Unknown rack", "No node has the rack %.60q. %s", rack, diag.Hint(rack, maps.Keys(racks), "Leave it out.")))
			return nil
		}
		listed[rack] = true
	}
	for _, rack := range slices.SortedFunc(maps.Keys(racks), fleet.CompareNames) {
		if !listed[rack] {
			at.must("list every rack, but lacks %.60q", rack)
			return nil
		}
	}
	return rows
}

// slotsOfRacks makes a rough matrix, with one slot for each rack. A rack's heat halves with each
// step along its row, and reaches no other row. Twice as much comes round the ends of a row.
func (l *loader) slotsOfRacks(block *syntax.Block, rows [][]string) []fleet.Slot {
	racks := l.nodesByRack()
	if len(racks) > maxSlots {
		l.report.Errorf(block.Pos, "Too many racks", "The nodes are in %d racks, and the limit is %d. Set a plain pue.", len(racks), maxSlots)
		return nil
	}
	if l.open {
		return nil // The rows may name racks of nodes that an error has hidden.
	}
	if rows == nil {
		rows = [][]string{slices.SortedFunc(maps.Keys(racks), fleet.CompareNames)}
	}
	var slots []fleet.Slot
	for _, row := range rows {
		first := len(slots)
		for i, rack := range row {
			slot, own := fleet.Slot{Name: rack, Nodes: racks[rack], Rise: make([]float64, len(racks))}, ownRise
			if i == 0 || i == len(row)-1 {
				own *= 2
			}
			for j := range row {
				slot.Rise[first+j] = math.Ldexp(own, -max(i-j, j-i))
			}
			slots = append(slots, slot)
		}
	}
	return slots
}

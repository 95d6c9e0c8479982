package decode

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

const defaultRedLine = 35

var (
	// roomAttributes describe what a plain pue takes the place of.
	roomAttributes = []string{"red_line", "min_supply", "cop", "slots", "matrix", "rack_rows", "scale"}
	thermalSchema  = schema{attributes: append([]string{"pue", "planning_load"}, roomAttributes...)}

	celsiusType = numberType(-20, 60, "a number of degrees Celsius from -20 to 60, with no unit")
	scaleType   = numberType(0, 1e6, "a number from 0 to 1000000")
	pueType     = numberType(1, 10, "a number from 1 to 10, such as 1.4")
	loadType    = numberType(0, 1, "a number from 0 (idle) to 1 (fully loaded)")
	copType     = &valueType[[]float64]{decode: decodeCOP}
)

// decodeThermal needs the nodes to have been decoded.
func (l *loader) decodeThermal(blocks []*syntax.Block) *fleet.Thermal {
	if len(blocks) == 0 {
		return nil
	}
	block := l.onlyBlock(blocks)
	c := l.contents(block.Body, thermalSchema, "A thermal block")
	t := &fleet.Thermal{PlanningLoad: constantOr(l, c.attribute("planning_load"), loadType, 1)}
	var pue status
	t.PUE, pue = constant(l, c.attribute("pue"), pueType)
	if pue != unset {
		for _, name := range roomAttributes {
			if attribute := c.attribute(name); attribute != nil {
				l.report.Errorf(attribute.Pos, "Invalid "+name, "A plain pue takes the place of the room's model, so %s would do nothing. Remove one of the two.", name)
			}
		}
		return t
	}
	l.decodeCoolers(block, c, t)
	t.Slots = l.decodeSlots(block, c)
	scale := constantOr(l, c.attribute("scale"), scaleType, 1)
	for i, slot := range t.Slots {
		t.Slots[i].Rise = slices.Clone(slot.Rise) // Decoded constants are shared.
		for j := range slot.Rise {
			t.Slots[i].Rise[j] *= scale
		}
	}
	return t
}

func (l *loader) decodeCoolers(block *syntax.Block, c contents, t *fleet.Thermal) {
	t.RedLine = constantOr(l, c.attribute("red_line"), celsiusType, defaultRedLine)
	t.MinSupply = constantOr(l, c.attribute("min_supply"), celsiusType, 0)
	t.COP = constantOr(l, c.attribute("cop"), copType, []float64{0.458, 0.0008, 0.0068})
	if t.MinSupply >= t.RedLine {
		l.report.Errorf(placeOf(c.attribute("min_supply"), block), "Invalid min_supply",
			"min_supply (%g) must be below red_line (%g). Lower it, or raise red_line.", t.MinSupply, t.RedLine)
	} else if !isPositiveAndRising(t.COP, t.MinSupply, t.RedLine) {
		l.report.Errorf(placeOf(c.attribute("cop"), block), "Invalid cop",
			"From min_supply (%g) to red_line (%g), cop must be at least %g and never fall. List its coefficients from the constant up, or raise min_supply.",
			t.MinSupply, t.RedLine, leastCOP)
	}
}

const leastCOP = 0.01

// isPositiveAndRising is exact up to a cubic, whose slope is least at an end or at its vertex.
func isPositiveAndRising(coefficients []float64, from, to float64) bool {
	var c [4]float64
	copy(c[:], coefficients)
	points := []float64{from, to}
	if c[3] != 0 {
		points = append(points, min(max(-c[2]/(3*c[3]), from), to))
	}
	falls := func(x float64) bool { return c[1]+x*(2*c[2]+x*3*c[3]) < 0 }
	return c[0]+from*(c[1]+from*(c[2]+from*c[3])) >= leastCOP && !slices.ContainsFunc(points, falls)
}

func decodeCOP(v cty.Value, at *site) []float64 {
	coefficients, _ := asList(v, at.asNumber)
	huge := func(c float64) bool { return max(c, -c) > 1000 }
	if len(coefficients) < 1 || len(coefficients) > 4 || v.Type().IsSetType() || slices.ContainsFunc(coefficients, huge) {
		at.must("be a list of 1 to 4 coefficients between -1000 and 1000, from the constant up, such as [0.458, 0.0008, 0.0068]")
	}
	return coefficients
}

// decodeSlots gives slots without a matrix no recirculation, so that one can be fitted to them.
func (l *loader) decodeSlots(block *syntax.Block, c contents) []fleet.Slot {
	slots, slotsState := constant(l, c.attribute("slots"), &valueType[[]fleet.Slot]{decode: l.decodeSlotList})
	matrix, matrixState := constant(l, c.attribute("matrix"), matrixType)
	rows, rowsState := constant(l, c.attribute("rack_rows"), &valueType[[][]string]{decode: l.decodeRackRows})
	switch {
	case slotsState == invalid || matrixState == invalid || rowsState == invalid || c.meant("slots") || c.meant("matrix"):
	case slotsState == unset && matrixState == unset:
		return l.slotsOfRacks(block, rows)
	case rowsState == set:
		l.report.Errorf(c.attribute("rack_rows").Pos, "Invalid rack_rows", "rack_rows takes the place of slots and matrix. Remove it, or them.")
	case slotsState == unset:
		l.report.Errorf(block.Pos, "Missing slots", `A matrix requires slots, to say which nodes each row stands for. Set it, as in slots = hosts("n[01-50]").`)
	case matrixState == unset:
		l.report.Warnf(c.attribute("slots").Pos, "No matrix", "The slots have no matrix, so no heat is taken to recirculate. Set matrix; `napctl estimate fit` makes one from a log.")
		for i := range slots {
			slots[i].Rise = make([]float64, len(slots))
		}
		return slots
	case len(matrix) != len(slots):
		l.report.Errorf(c.attribute("matrix").Pos, "Invalid matrix", "The matrix has %d rows, and slots has %d entries. Give it one entry for each row.", len(matrix), len(slots))
	default:
		for i := range slots {
			slots[i].Rise = matrix[i]
		}
		return slots
	}
	return nil
}

func (l *loader) decodeSlotList(v cty.Value, at *site) []fleet.Slot {
	if !funcs.IsSequence(v.Type()) || v.Type().IsSetType() || v.LengthInt() < 1 || v.LengthInt() > maxSlots {
		at.must(`be a list of 1 to %d entries, one for each row of the matrix, such as hosts("n[01-50]") or ["n[01-10]", "n[11-20]"]`, maxSlots)
		return nil
	}
	slots, taken := make([]fleet.Slot, v.LengthInt()), map[fleet.NodeID]int{}
	for i, entry := range v.AsValueSlice() {
		if entry.IsNull() {
			at.must("have no null entry. For a slot with no node, write []")
			return nil
		}
		slots[i].Nodes = slices.Compact(l.needs.decodeNames(entry, at))
		var names []string
		for _, id := range slots[i].Nodes {
			if earlier, isTaken := taken[id]; isTaken {
				at.must("name each node once, but %s is in entries %d and %d", l.nodes[id].Name, earlier+1, i+1)
				return nil
			}
			taken[id], names = i, append(names, l.nodes[id].Name)
		}
		slots[i].Name = fleet.FoldHosts(names)
	}
	return slots
}

func (l *loader) checkAimHasThermal(s Settings, blocks map[string][]*syntax.Block) {
	if s.MinimiseTotal && len(blocks["thermal"]) == 0 && !l.scope.Incomplete {
		l.report.Errorf(blocks["settings"][0].Pos, "Missing thermal block", `minimise = "total_watts" requires a thermal block, to say what cooling draws. Add one.`)
	}
}

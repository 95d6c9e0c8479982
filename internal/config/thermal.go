package config

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
)

var thermalBlock = blockType{
	names:  []string{"thermal"},
	decode: decodeThermal,
	digest: func(d *digester, s *Site) {
		if s.Thermal != nil {
			r := thermalRecord(s.Fleet, s.Thermal)
			if s.Supply != nil {
				r = append(r, jsonRecord(s.Supply)...)
			}
			d.add("thermal", r)
		}
	},
}

func thermalRecord(f *fleet.Fleet, t *fleet.Thermal) record {
	r := record{}.floats("pue", t.PUE).floats("red_line", t.RedLine).floats("min_supply", t.MinSupply).
		floats("cop", t.COP...).floats("planning_load", t.PlanningLoad)
	for _, slot := range t.Slots {
		r = r.always("slot", slot.Name).list("nodes", f.Names(slot.Nodes)).floats("rise", slot.Rise...)
	}
	return r
}

const defaultRedLine = 35

var (
	// roomAttributes describe the model of the room, which a plain pue replaces.
	roomAttributes = []string{"red_line", "supply_celsius", "min_supply", "cop", "slots", "matrix", "rack_rows", "scale"}
	thermalSchema  = decode.Schema{Attributes: append([]string{"pue", "planning_load"}, roomAttributes...)}

	celsiusType = decode.Number(-20, 60, "a number of degrees Celsius from -20 to 60, with no unit")
	scaleType   = decode.Number(0, 1e6, "a number from 0 to 1000000")
	pueType     = decode.Number(1, 10, "a number from 1 to 10, such as 1.4")
	loadType    = decode.Number(0, 1, "a number from 0 (idle) to 1 (fully loaded)")
)

func decodeThermal(l *loader, blocks []*syntax.Block) {
	if len(blocks) == 0 {
		if l.site.Settings.MinimiseTotal && !l.Scope.Incomplete {
			l.Report.Errorf(syntax.BlocksOf(l.blocks, "settings")[0].Pos, "Missing thermal block",
				`minimise = "total_watts" requires a thermal block, to say what cooling draws. Add one.`)
		}
		return
	}
	block := l.OnlyBlock(blocks)
	body := l.Check(block, thermalSchema, "A thermal block")
	t := &fleet.Thermal{PlanningLoad: loadType.Or(body, "planning_load", 1)}
	l.site.Thermal = t
	var pue decode.Status
	t.PUE, pue = pueType.Get(body, "pue")
	if pue != decode.Unset {
		for _, name := range roomAttributes {
			if attribute := body.Attribute(name); attribute != nil {
				l.Report.Errorf(attribute.Pos, "Invalid "+name, "A plain pue takes the place of the room's model, so %s would do nothing. Remove one of the two.", name)
			}
		}
		return
	}
	decodeCoolers(body, t)
	decodeSupply(l, body, t)
	t.Slots = decodeSlots(l, body)
	scale := scaleType.Or(body, "scale", 1)
	for i, slot := range t.Slots {
		t.Slots[i].Rise = slices.Clone(slot.Rise) // Decoded constants are shared.
		for j := range slot.Rise {
			t.Slots[i].Rise[j] *= scale
		}
	}
}

func decodeCoolers(body decode.Body, t *fleet.Thermal) {
	t.RedLine = celsiusType.Or(body, "red_line", defaultRedLine)
	t.MinSupply = celsiusType.Or(body, "min_supply", 0)
	t.COP = copType.Or(body, "cop", []float64{0.458, 0.0008, 0.0068})
	if t.MinSupply >= t.RedLine {
		body.Report.Errorf(body.PosOf("min_supply"), "Invalid min_supply",
			"min_supply (%g) must be below red_line (%g). Lower it, or raise red_line.", t.MinSupply, t.RedLine)
	} else if !isPositiveAndRising(t.COP, t.MinSupply, t.RedLine) {
		body.Report.Errorf(body.PosOf("cop"), "Invalid cop",
			"From min_supply (%g) to red_line (%g), cop must be at least %g and never fall. List its coefficients from the constant up, or raise min_supply.",
			t.MinSupply, t.RedLine, leastCOP)
	}
}

// decodeSupply takes a number, or an expression of signals for a supply that is measured.
func decodeSupply(l *loader, body decode.Body, t *fleet.Thermal) {
	attribute := body.Attribute("supply_celsius")
	if attribute != nil && management.Varies(attribute.Expr) {
		l.site.Supply = l.plannedExpr(attribute, policy.Number)
		return
	}
	supply, status := celsiusType.Get(body, "supply_celsius")
	if status != decode.Set {
		return
	}
	t.Supply, l.site.Supply = &supply, &policy.Expr{Op: policy.Constant, Value: policy.Value{Number: supply}}
	if supply < t.MinSupply || supply >= t.RedLine {
		body.Report.Errorf(attribute.Pos, "Invalid supply_celsius", "supply_celsius (%g) must be at least min_supply (%g), and below red_line (%g). Correct one of them.", supply, t.MinSupply, t.RedLine)
	}
}

const leastCOP = 0.01

// isPositiveAndRising checks a polynomial up to a cubic, whose slope is least at an end of the range or at its vertex.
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

var copType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []float64 {
	coefficients, _ := decode.AsList(v, at.AsNumber)
	huge := func(c float64) bool { return max(c, -c) > 1000 }
	if len(coefficients) < 1 || len(coefficients) > 4 || v.Type().IsSetType() || slices.ContainsFunc(coefficients, huge) {
		at.Must("be a list of 1 to 4 coefficients between -1000 and 1000, from the constant up, such as [0.458, 0.0008, 0.0068]")
	}
	return coefficients
})

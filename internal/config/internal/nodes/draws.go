package nodes

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

const maxLoadPoints, maxLevels = 101, 64

var (
	levelSchema = decode.Schema{Attributes: []string{"speed", "watts", "peak_watts"}}
	speedType   = decode.Number(0.001, 1e9, "a number above 0, such as 1.4")
)

// loadFields is what a group says of its draw under load.
type loadFields struct {
	peakWatts *decode.Field[fleet.Milliwatts]
	loadWatts *decode.Field[[]fleet.Milliwatts]
	levels    []levelFields
}

type levelFields struct {
	pos              diag.Pos
	speed            *decode.Field[float64]
	watts, peakWatts *decode.Field[fleet.Milliwatts]
}

var loadWattsType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []fleet.Milliwatts {
	if !funcs.IsSequence(v.Type()) || v.Type().IsSetType() || v.LengthInt() < 2 || v.LengthInt() > maxLoadPoints {
		at.Must("be a list of 2 to %d draws at evenly spaced loads, from idle to full", maxLoadPoints)
		return nil
	}
	curve, _ := decode.AsList(v, func(item cty.Value) (fleet.Milliwatts, bool) { return decode.Watts.Decode(item, at), !at.Failed })
	if !slices.IsSorted(curve) {
		at.Must("not fall as the load grows. List it from idle to full")
	}
	return curve
})

func (f *loadFields) addLevel(d *decode.Decoder, block *syntax.Block) {
	if len(f.levels) == maxLevels {
		d.Report.Errorf(block.Pos, "Too many level blocks", "A node has %d at most. Remove some.", maxLevels)
		return
	}
	d.NoLabel(block)
	body := d.Check(block, levelSchema, "A level")
	f.levels = append(f.levels, levelFields{
		pos:       block.Pos,
		speed:     speedType.RequiredField(body, "speed"),
		watts:     decode.Watts.RequiredField(body, "watts"),
		peakWatts: decode.Watts.Field(body, "peak_watts"),
	})
}

// decodeLoad decodes the draw under load, which may also set node.Watts. It takes and returns the status of watts.
func (f *loadFields) decodeLoad(report *diag.Report, node *fleet.Node, each *eval.Each, watts decode.Status) decode.Status {
	refuse := func(pos diag.Pos, name, detail string, args ...any) decode.Status {
		report.NodeErrorf(pos, node.Name, "Invalid "+name, detail, args...)
		return decode.Invalid
	}
	var peak, curve decode.Status
	node.PeakWatts, peak = f.peakWatts.Get(each)
	node.LoadWatts, curve = f.loadWatts.Get(each)
	var idle, full fleet.Milliwatts
	switch {
	case watts == decode.Invalid || peak == decode.Invalid || curve == decode.Invalid:
		return decode.Invalid
	case curve == decode.Set && (peak == decode.Set || len(f.levels) > 0):
		return refuse(f.loadWatts.Attribute.Pos, "load_watts", "load_watts takes the place of peak_watts and of level blocks. Keep only one of the three.")
	case peak == decode.Set && len(f.levels) > 0:
		return refuse(f.peakWatts.Attribute.Pos, "peak_watts", "With level blocks, each has its own peak_watts. Move it there.")
	case peak == decode.Set && node.PeakWatts < node.Watts:
		return refuse(f.peakWatts.Attribute.Pos, "peak_watts", "peak_watts (%s) is below watts (%s). Raise it, or lower watts.",
			FormatThousandths(int64(node.PeakWatts)), FormatThousandths(int64(node.Watts)))
	case curve == decode.Set:
		idle, full = node.LoadWatts[0], node.LoadWatts[len(node.LoadWatts)-1]
		if watts == decode.Set && node.Watts != idle {
			return refuse(f.loadWatts.Attribute.Pos, "load_watts", "load_watts starts at %s, and watts is %s, but both are the idle draw. Remove watts.",
				FormatThousandths(int64(idle)), FormatThousandths(int64(node.Watts)))
		}
	case len(f.levels) > 0:
		node.Levels = decodeLevels(report, f.levels, each)
		if node.Levels == nil {
			return decode.Invalid
		}
		idle, full = node.Levels[0].Watts, node.Levels[0].PeakWatts
		if standby := node.StandbyWatts; watts == decode.Set && standby <= node.Watts && standby > idle {
			return refuse(f.levels[0].pos, "level", "The slowest level's watts are below standby_watts (%s). Raise them, or lower that.", FormatThousandths(int64(standby)))
		}
	default:
		return watts
	}
	node.PeakWatts = full
	if watts == decode.Unset {
		node.Watts = idle
	}
	return decode.Set
}

// decodeLevels returns the levels from the slowest up, or nil after an error.
func decodeLevels(report *diag.Report, fields []levelFields, each *eval.Each) []fleet.Level {
	levels := make([]fleet.Level, 0, len(fields))
	for _, f := range fields {
		speed, speedStatus := f.speed.Get(each)
		watts, wattsStatus := f.watts.Get(each)
		peak, peakStatus := f.peakWatts.Get(each)
		if peakStatus == decode.Unset {
			peak = watts
		}
		var fault string
		switch {
		case f.speed == nil || f.watts == nil || speedStatus == decode.Invalid || wattsStatus == decode.Invalid || peakStatus == decode.Invalid:
			return nil
		case speedStatus == decode.Unset || wattsStatus == decode.Unset:
			fault = "A level's speed and watts must not be null. Give each a value."
		case peak < watts:
			fault = "Its peak_watts is below its watts. Raise it, or lower watts."
		case slices.ContainsFunc(levels, func(other fleet.Level) bool { return other.Speed == speed }):
			fault = "Another level has the same speed. Change or remove one."
		default:
			levels = append(levels, fleet.Level{Speed: speed, Watts: watts, PeakWatts: peak})
			continue
		}
		report.NodeErrorf(f.pos, each.Name, "Invalid level", "%s", fault)
		return nil
	}
	slices.SortFunc(levels, func(a, b fleet.Level) int { return cmp.Compare(a.Speed, b.Speed) })
	return levels
}

// decodeDraw returns the status of the idle draw.
func (f *nodeFields) decodeDraw(node *fleet.Node, each *eval.Each) (status decode.Status) {
	node.Watts, status = f.watts.Get(each)
	node.StandbyWatts = f.standbyWatts.Value(each)
	return f.load.decodeLoad(f.Report, node, each, status)
}

// checkStandby reports nothing with mayHaveWatts, which says that another error hides the node's watts.
func (f *nodeFields) checkStandby(node *fleet.Node, mayHaveWatts bool) {
	if node.StandbyWatts <= node.Watts {
		return
	}
	if !mayHaveWatts {
		pos := f.standbyWatts.Attribute.Pos
		f.Report.NodeErrorf(pos, node.Name, "Invalid standby_watts",
			"standby_watts (%s) is above watts (%s). Lower it, or raise watts.", FormatThousandths(int64(node.StandbyWatts)), FormatThousandths(int64(node.Watts)))
	}
	node.StandbyWatts = 0 // fleet.New would stop here, before it looks for cycles.
}

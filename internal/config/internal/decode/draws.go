package decode

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

const maxLoadPoints, maxLevels = 101, 64

var (
	levelSchema   = schema{attributes: []string{"speed", "watts", "peak_watts"}}
	loadWattsType = &valueType[[]fleet.Milliwatts]{decode: decodeLoadWatts}
	speedType     = numberType(0.001, 1e9, "a number above 0, such as 1.4")
)

// loadFields is what a group says of its draw under load.
type loadFields struct {
	peakWatts *field[fleet.Milliwatts]
	loadWatts *field[[]fleet.Milliwatts]
	levels    []levelFields
}

type levelFields struct {
	pos              diag.Pos
	speed            *field[float64]
	watts, peakWatts *field[fleet.Milliwatts]
}

func decodeLoadWatts(v cty.Value, at *site) []fleet.Milliwatts {
	if !funcs.IsSequence(v.Type()) || v.Type().IsSetType() || v.LengthInt() < 2 || v.LengthInt() > maxLoadPoints {
		at.must("be a list of 2 to %d draws at evenly spaced loads, from idle to full", maxLoadPoints)
		return nil
	}
	curve, _ := asList(v, func(item cty.Value) (fleet.Milliwatts, bool) { return decodeWatts(item, at), !at.failed })
	if !slices.IsSorted(curve) {
		at.must("not fall as the load grows. List it from idle to full")
	}
	return curve
}

func (l *loader) addLevel(f *loadFields, block *syntax.Block) {
	if len(f.levels) == maxLevels {
		l.report.Errorf(block.Pos, "Too many level blocks", "A node has %d at most. Remove some.", maxLevels)
		return
	}
	l.noLabel(block)
	c := l.contents(block.Body, levelSchema, "A level")
	f.levels = append(f.levels, levelFields{
		pos:       block.Pos,
		speed:     nodeField(l, l.required(block, c, "speed"), speedType),
		watts:     nodeField(l, l.required(block, c, "watts"), wattsType),
		peakWatts: nodeField(l, c.attribute("peak_watts"), wattsType),
	})
}

// decodeLoad follows the decoding of watts, whose status it takes, and returns as it then is.
func (l *loader) decodeLoad(f *loadFields, node *fleet.Node, each *eval.Each, watts status) status {
	refuse := func(pos diag.Pos, name, detail string, args ...any) status {
		l.report.AddFor(pos, node.Name, diag.Errorf(pos, "Invalid "+name, detail, args...))
		return invalid
	}
	var peak, curve status
	node.PeakWatts, peak = f.peakWatts.get(each)
	node.LoadWatts, curve = f.loadWatts.get(each)
	var idle, full fleet.Milliwatts
	switch {
	case watts == invalid || peak == invalid || curve == invalid:
		return invalid
	case curve == set && (peak == set || len(f.levels) > 0):
		return refuse(f.loadWatts.attribute.Pos, "load_watts", "load_watts takes the place of peak_watts and of level blocks. Keep only one of the three.")
	case peak == set && len(f.levels) > 0:
		return refuse(f.peakWatts.attribute.Pos, "peak_watts", "With level blocks, each has its own peak_watts. Move it there.")
	case peak == set && node.PeakWatts < node.Watts:
		return refuse(f.peakWatts.attribute.Pos, "peak_watts", "peak_watts (%s) is below watts (%s). Raise it, or lower watts.",
			units(int64(node.PeakWatts)), units(int64(node.Watts)))
	case curve == set:
		idle, full = node.LoadWatts[0], node.LoadWatts[len(node.LoadWatts)-1]
		if watts == set && node.Watts != idle {
			return refuse(f.loadWatts.attribute.Pos, "load_watts", "load_watts starts at %s, and watts is %s, but both are the idle draw. Remove watts.",
				units(int64(idle)), units(int64(node.Watts)))
		}
	case len(f.levels) > 0:
		node.Levels = l.decodeLevels(f.levels, each)
		if node.Levels == nil {
			return invalid
		}
		idle, full = node.Levels[0].Watts, node.Levels[0].PeakWatts
		if standby := node.StandbyWatts; watts == set && standby <= node.Watts && standby > idle {
			return refuse(f.levels[0].pos, "level", "The slowest level's watts are below standby_watts (%s). Raise them, or lower that.", units(int64(standby)))
		}
	default:
		return watts
	}
	node.PeakWatts = full
	if watts == unset {
		node.Watts = idle
	}
	return set
}

// decodeLevels returns the levels from the slowest up, or nil after an error.
func (l *loader) decodeLevels(fields []levelFields, each *eval.Each) []fleet.Level {
	levels := make([]fleet.Level, 0, len(fields))
	for _, f := range fields {
		speed, speedState := f.speed.get(each)
		watts, wattsState := f.watts.get(each)
		peak, peakState := f.peakWatts.get(each)
		if peakState == unset {
			peak = watts
		}
		var fault string
		switch {
		case f.speed == nil || f.watts == nil || speedState == invalid || wattsState == invalid || peakState == invalid:
			return nil
		case speedState == unset || wattsState == unset:
			fault = "A level's speed and watts must not be null. Give each a value."
		case peak < watts:
			fault = "Its peak_watts is below its watts. Raise it, or lower watts."
		case slices.ContainsFunc(levels, func(other fleet.Level) bool { return other.Speed == speed }):
			fault = "Another level has the same speed. Change or remove one."
		default:
			levels = append(levels, fleet.Level{Speed: speed, Watts: watts, PeakWatts: peak})
			continue
		}
		l.report.AddFor(f.pos, each.Name, diag.Errorf(f.pos, "Invalid level", "%s", fault))
		return nil
	}
	slices.SortFunc(levels, func(a, b fleet.Level) int { return cmp.Compare(a.Speed, b.Speed) })
	return levels
}

// warnOfUnratedChoices names the nodes that have no watts in a pool whose other nodes have. They would be chosen as free.
func (l *loader) warnOfUnratedChoices(queues []Queue) {
	var pools [][]fleet.NodeID
	for need := range l.needs.choices {
		if !need.NeedsAll() && len(l.unrated) > 0 {
			pools = append(pools, slices.Collect(need.Names()))
		}
	}
	for _, q := range queues {
		if !q.PowerSave {
			pools = append(pools, q.Nodes)
		}
	}
	free := map[fleet.NodeID]bool{}
	for _, pool := range pools {
		if slices.ContainsFunc(pool, func(id fleet.NodeID) bool { return l.nodes[id].Watts > 0 && !l.nodes[id].AlwaysOn }) {
			for _, id := range pool {
				free[id] = l.unrated[id]
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(free)) {
		if pos := l.owners[id].block.Pos; free[id] {
			problem := diag.Errorf(pos, "No watts", "It has no watts, and others in a pool with it have, so plans choose it as if it drew nothing. Set watts, to 0 if that is so.")
			problem.Warning = true
			l.report.AddFor(diag.Pos{File: pos.File, Line: -pos.Line}, l.nodes[id].Name, problem)
		}
	}
}

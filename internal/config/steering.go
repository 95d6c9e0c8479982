package config

import (
	"maps"
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/steering"
)

var steeringBlock = blockType{
	names:  []string{"steering"},
	decode: decodeSteering,
	digest: func(d *digester, s *Site) {
		if s.Steering != nil {
			d.add("steering", steeringRecord(s.Steering))
		}
	},
}

var (
	steeringSchema = decode.Schema{Attributes: []string{
		"weights", "follow_load", "smoothing", "favoured_size",
		"group_strategy", "switch_strategy", "switch_size", "min_groups", "merge_with", "rejection", "max_recycles",
	}}
	smoothingType = decode.Number(0, 0.99, "a share from 0 to 0.99")
	recyclesType  = decode.IntBetween(1, 100, "a whole number from 1 to 100")
)

var weightsType = decode.NewType(func(v cty.Value, at *decode.Evaluation) (weights steering.Vector) {
	fields := map[string]*float64{
		"free_capacity": &weights.FreeCapacity, "energy_efficiency": &weights.EnergyEfficiency,
		"thermal_headroom": &weights.ThermalHeadroom, "management_cost": &weights.ManagementCost,
	}
	given := decode.Resources.Decode(v, at)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if fields[name] != nil {
			*fields[name] = float64(given[name]) / fleet.Unit
		} else if !at.Failed {
			at.Must("name only free_capacity, energy_efficiency, thermal_headroom and management_cost")
		}
	}
	if weights == (steering.Vector{}) && !at.Failed {
		at.Must("have a weight above 0, such as { free_capacity = 1 }")
	}
	return weights
})

func decodeSteering(l *loader, blocks []*syntax.Block) {
	if len(blocks) == 0 {
		return
	}
	body, defaults := l.Check(l.OnlyBlock(blocks), steeringSchema, "A steering block"), steering.Defaults()
	s := &steering.Settings{
		Weights:           weightsType.Or(body, "weights", defaults.Weights),
		FollowLoad:        decode.Bool.Or(body, "follow_load", defaults.FollowLoad),
		Smoothing:         smoothingType.Or(body, "smoothing", defaults.Smoothing),
		FavouredSize:      decode.Choice(steering.Sizes()...).Or(body, "favoured_size", defaults.FavouredSize),
		GroupStrategy:     decode.Choice(steering.Strategies()...).Or(body, "group_strategy", defaults.GroupStrategy),
		SwitchSize:        decode.Count.Or(body, "switch_size", defaults.SwitchSize),
		MinGroups:         decode.Count.Or(body, "min_groups", defaults.MinGroups),
		MergeWithMostFree: decode.Choice("least_free", "most_free").Or(body, "merge_with", "") == "most_free",
		Rejection:         decode.Choice(steering.Rejections()...).Or(body, "rejection", defaults.Rejection),
		MaxRecycles:       recyclesType.Or(body, "max_recycles", defaults.MaxRecycles),
	}
	s.SwitchStrategy = decode.Choice(steering.Strategies()...).Or(body, "switch_strategy", s.GroupStrategy)
	l.site.Steering = s
}

func steeringRecord(s *steering.Settings) record {
	bits := func(x float64) int64 { return int64(math.Float64bits(x)) }
	return record{}.number("free_capacity", bits(s.Weights.FreeCapacity)).number("energy_efficiency", bits(s.Weights.EnergyEfficiency)).
		number("thermal_headroom", bits(s.Weights.ThermalHeadroom)).number("management_cost", bits(s.Weights.ManagementCost)).
		flag("follow_load", s.FollowLoad).number("smoothing", bits(s.Smoothing)).text("favoured_size", string(s.FavouredSize)).
		text("group_strategy", string(s.GroupStrategy)).text("switch_strategy", string(s.SwitchStrategy)).
		number("switch_size", int64(s.SwitchSize)).number("min_groups", int64(s.MinGroups)).flag("merge_with_most_free", s.MergeWithMostFree).
		text("rejection", string(s.Rejection)).number("max_recycles", int64(s.MaxRecycles))
}

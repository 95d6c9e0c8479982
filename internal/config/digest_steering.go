package config

import (
	"math"

	"github.com/napctl/napctl/internal/steering"
)

func steeringRecord(s *steering.Settings) record {
	bits := func(x float64) int64 { return int64(math.Float64bits(x)) }
	return record{}.number("free_capacity", bits(s.Weights.FreeCapacity)).number("energy_efficiency", bits(s.Weights.EnergyEfficiency)).
		number("thermal_headroom", bits(s.Weights.ThermalHeadroom)).number("management_cost", bits(s.Weights.ManagementCost)).
		flag("follow_load", s.FollowLoad).number("smoothing", bits(s.Smoothing)).text("favoured_size", string(s.FavouredSize)).
		text("group_strategy", string(s.GroupStrategy)).text("switch_strategy", string(s.SwitchStrategy)).
		number("switch_size", int64(s.SwitchSize)).number("min_groups", int64(s.MinGroups)).flag("merge_with_most_free", s.MergeWithMostFree).
		text("rejection", string(s.Rejection)).number("max_recycles", int64(s.MaxRecycles))
}

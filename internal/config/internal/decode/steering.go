package decode

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/steering"
)

const maxRecycles = 100

var (
	steeringSchema = schema{attributes: []string{
		"weights", "follow_load", "smoothing", "favoured_size",
		"group_strategy", "switch_strategy", "switch_size", "min_groups", "merge_with", "rejection", "max_recycles",
	}}
	weightsType   = &valueType[steering.Vector]{decode: decodeWeights}
	smoothingType = numberType(0, 0.99, "a share from 0 to 0.99")
	recyclesType  = &valueType[int]{decode: decodeRecycles}
)

func decodeWeights(v cty.Value, at *site) (weights steering.Vector) {
	fields := map[string]*float64{
		"free_capacity": &weights.FreeCapacity, "energy_efficiency": &weights.EnergyEfficiency,
		"thermal_headroom": &weights.ThermalHeadroom, "management_cost": &weights.ManagementCost,
	}
	given := decodeResources(v, at)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if fields[name] != nil {
			*fields[name] = float64(given[name]) / fleet.Unit
		} else if !at.failed {
			at.must("name only free_capacity, energy_efficiency, thermal_headroom and management_cost")
		}
	}
	if weights == (steering.Vector{}) && !at.failed {
		at.must("have a weight above 0, such as { free_capacity = 1 }")
	}
	return weights
}

func decodeRecycles(v cty.Value, at *site) int {
	n, _ := at.asInt(v)
	if n < 1 || n > maxRecycles {
		at.must("be a whole number from 1 to %d", maxRecycles)
	}
	return n
}

func choiceOr[T ~string](l *loader, attribute *syntax.Attribute, choices []T, fallback T) T {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return cmp.Or(T(constantOr(l, attribute, choiceType(words...), "")), fallback)
}

func (l *loader) decodeSteering(blocks []*syntax.Block) *steering.Settings {
	if len(blocks) == 0 {
		return nil
	}
	c, defaults := l.contents(l.onlyBlock(blocks).Body, steeringSchema, "A steering block"), steering.Defaults()
	s := &steering.Settings{
		Weights:           constantOr(l, c.attribute("weights"), weightsType, defaults.Weights),
		FollowLoad:        constantOr(l, c.attribute("follow_load"), boolType, defaults.FollowLoad),
		Smoothing:         constantOr(l, c.attribute("smoothing"), smoothingType, defaults.Smoothing),
		FavouredSize:      choiceOr(l, c.attribute("favoured_size"), steering.Sizes(), defaults.FavouredSize),
		GroupStrategy:     choiceOr(l, c.attribute("group_strategy"), steering.Strategies(), defaults.GroupStrategy),
		SwitchSize:        constantOr(l, c.attribute("switch_size"), countType, defaults.SwitchSize),
		MinGroups:         constantOr(l, c.attribute("min_groups"), countType, defaults.MinGroups),
		MergeWithMostFree: constantOr(l, c.attribute("merge_with"), choiceType("least_free", "most_free"), "") == "most_free",
		Rejection:         choiceOr(l, c.attribute("rejection"), steering.Rejections(), defaults.Rejection),
		MaxRecycles:       constantOr(l, c.attribute("max_recycles"), recyclesType, defaults.MaxRecycles),
	}
	s.SwitchStrategy = choiceOr(l, c.attribute("switch_strategy"), steering.Strategies(), s.GroupStrategy)
	return s
}

package decode

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/control/pacing"
)

var (
	demandSchema = schema{attributes: []string{"needs"}, blocks: []string{"during"}}
	limitSchema  = schema{attributes: []string{"nodes", "max_starting", "max_stopping", "stagger", "max_stops"}}
)

func (l *loader) decodeDemands(blocks []*syntax.Block) []fleet.Demand {
	var demands []fleet.Demand
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, _ := l.uniqueLabel(block, "NAME", seen)
		c := l.contents(block.Body, demandSchema, "A demand")
		needs, _ := requiredNodes(l, block, c, "needs", l.types.need)
		demands = append(demands, fleet.Demand{Name: name, Needs: needs, During: l.decodeSchedule(c.blocks)})
	}
	slices.SortFunc(demands, func(a, b fleet.Demand) int { return fleet.CompareNames(a.Name, b.Name) })
	return demands
}

func (l *loader) decodeLimits(blocks []*syntax.Block) []pacing.Limit {
	var limits []pacing.Limit
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		var limit pacing.Limit
		limit.Name, _ = l.uniqueLabel(block, "NAME", seen)
		c := l.contents(block.Body, limitSchema, "A limit")
		limit.Nodes, _ = requiredNodes(l, block, c, "nodes", l.types.names)
		limit.MaxStarting, _ = constant(l, c.attribute("max_starting"), countType)
		limit.MaxStopping, _ = constant(l, c.attribute("max_stopping"), countType)
		limit.Stagger, _ = constant(l, c.attribute("stagger"), durationType)
		limit.MaxStops, _ = constant(l, c.attribute("max_stops"), maxStopsType)
		if len(block.Attributes) == 1 && c.attribute("nodes") != nil {
			l.report.Warnf(block.Pos, "Limit has no effect", "It names nodes and no limit. Set max_starting, max_stopping, stagger or max_stops.")
		}
		limits = append(limits, limit)
	}
	slices.SortFunc(limits, func(a, b pacing.Limit) int { return fleet.CompareNames(a.Name, b.Name) })
	return limits
}

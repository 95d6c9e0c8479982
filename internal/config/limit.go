package config

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/config/pacing"
)

var limitBlock = blockType{
	names:  []string{"limit"},
	decode: decodeLimits,
	digest: func(d *digester, s *Site) {
		for _, l := range s.Limits {
			d.addNamed("limit", l.Name, record{}.list("nodes", s.Fleet.Names(l.Nodes)).
				number("max_starting", int64(l.MaxStarting)).number("max_stopping", int64(l.MaxStopping)).
				number("stagger", int64(l.Stagger)).optional("max_stops", l.MaxStops))
		}
	},
}

var limitSchema = decode.Schema{Attributes: []string{"nodes", "max_starting", "max_stopping", "stagger", "max_stops"}}

func decodeLimits(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		var limit pacing.Limit
		limit.Name, _ = l.UniqueLabel(block, "NAME", seen)
		body := l.Check(block, limitSchema, "A limit")
		limit.Nodes, _ = l.nodes.NamesType.Required(body, "nodes")
		limit.MaxStarting = decode.Count.Value(body, "max_starting")
		limit.MaxStopping = decode.Count.Value(body, "max_stopping")
		limit.Stagger = decode.Duration.Value(body, "stagger")
		limit.MaxStops = decode.MaxStops.Value(body, "max_stops")
		if len(block.Attributes) == 1 && body.Attribute("nodes") != nil {
			l.Report.Warnf(block.Pos, "Limit has no effect", "It names nodes and no limit. Set max_starting, max_stopping, stagger or max_stops.")
		}
		l.site.Limits = append(l.site.Limits, limit)
	}
	slices.SortFunc(l.site.Limits, func(a, b pacing.Limit) int { return fleet.CompareNames(a.Name, b.Name) })
}

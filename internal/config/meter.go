package config

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Meter measures the watts of something larger than a node, such as a rack.
type Meter struct {
	// Nodes, if there are any, are all that draws power through the meter.
	Nodes []fleet.NodeID
	*policy.Sensor
}

// Subject names the meter in a message, as in meter "rack3".
func (m Meter) Subject() string { return fmt.Sprintf("meter %q", m.Name) }

var meterBlock = blockType{
	names:  []string{"meter"},
	decode: decodeMeters,
	digest: func(d *digester, s *Site) {
		for _, m := range s.Meters {
			d.addNamed("meter", m.Name, jsonRecord(m.Sensor).list("nodes", s.Fleet.Names(m.Nodes)))
		}
	},
}

func decodeMeters(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, isNamed := l.UniqueLabel(block, "NAME", seen)
		s, body := l.expressions.Source(block, "nodes")
		if s == nil {
			continue
		}
		if s.Scale <= 0 {
			l.Report.Errorf(body.PosOf("scale"), "Invalid scale", "scale must be a number above 0, such as 10 for a meter that counts in hundredths of a kilowatt.")
		}
		s.Name = name
		if nodes := nodeset.Of(l.nodes.NamesType.Value(body, "nodes")); isNamed {
			l.site.Meters = append(l.site.Meters, Meter{nodes, s})
		}
	}
	slices.SortFunc(l.site.Meters, func(a, b Meter) int { return fleet.CompareNames(a.Name, b.Name) })
}

package config

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Meter measures the watts of something larger than a node, such as a rack.
type Meter struct {
	Name string
	// Nodes, if there are any, are all that draws power through the meter.
	Nodes []fleet.NodeID
	sensor.Source
}

// Subject names the meter in a message, as in meter "rack3".
func (m Meter) Subject() string { return fmt.Sprintf("meter %q", m.Name) }

var meterBlock = blockType{
	names:  []string{"meter"},
	decode: decodeMeters,
	digest: func(d *digester, s *Site) {
		for _, m := range s.Meters {
			d.addNamed("meter", m.Name, record{}.list("nodes", s.Fleet.Names(m.Nodes)).list("exec", m.Command).
				text("query", m.Query).text("ca_file", m.CAFile).text("snmp", m.Agent).text("oid", m.OID).
				number("scale", int64(math.Float64bits(m.Scale))).number("timeout", int64(m.Timeout)))
		}
	},
}

const defaultMeterTimeout = 10 * time.Second

var (
	// meterSchemas is by the attribute that says how a meter is read.
	meterSchemas = map[string]decode.Schema{
		"exec":       {Attributes: []string{"exec", "env", "nodes", "scale", "timeout"}},
		"prometheus": {Attributes: []string{"prometheus", "query", "headers", "ca_file", "nodes", "scale", "timeout"}},
		"snmp":       {Attributes: []string{"snmp", "oid", "community", "nodes", "scale", "timeout"}},
	}
	meterScaleType = decode.Number(1e-9, 1e9, "a number above 0, such as 10 for a meter that counts in hundredths of a kilowatt")
)

func decodeMeters(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, isNamed := l.UniqueLabel(block, "NAME", seen)
		source := slices.IndexFunc(block.Attributes, func(a *syntax.Attribute) bool { return meterSchemas[a.Name].Attributes != nil })
		if source < 0 {
			l.Report.Errorf(block.Pos, "Missing source", "A meter requires one of exec, prometheus and snmp. Set one.")
			continue
		}
		kind := block.Attributes[source].Name
		body := l.Check(block, meterSchemas[kind], "This "+kind+" meter")
		m := Meter{Name: name, Nodes: nodeset.Of(l.nodes.NamesType.Value(body, "nodes")), Source: decodeMeterSource(body, kind)}
		if isNamed {
			l.site.Meters = append(l.site.Meters, m)
		}
	}
	slices.SortFunc(l.site.Meters, func(a, b Meter) int { return fleet.CompareNames(a.Name, b.Name) })
}

func decodeMeterSource(body decode.Body, kind string) sensor.Source {
	s := sensor.Source{Scale: meterScaleType.Or(body, "scale", 1), Timeout: decode.PositiveDuration.Or(body, "timeout", defaultMeterTimeout)}
	switch kind {
	case "exec":
		s.Command, _ = decode.Command.Required(body, "exec")
		s.Env = decode.SecretMap.Value(body, "env")
	case "prometheus":
		s.Prometheus, _ = decode.URL.Required(body, "prometheus")
		s.Query, _ = decode.Text.Required(body, "query")
		s.Headers, s.CAFile = decode.Headers.Value(body, "headers"), decode.Text.Value(body, "ca_file")
	default:
		s.Agent, _ = decode.Label.Required(body, "snmp")
		s.OID, _ = decode.Label.Required(body, "oid")
		s.Community, _ = decode.Secret.Required(body, "community")
	}
	return s
}

package config

import (
	"encoding/binary"
	"math"

	"github.com/napctl/napctl/fleet"
)

// loadRecord adds nothing for a node that says nothing of load or racks.
func loadRecord(r record, n *fleet.Node) record {
	r = r.number("peak_watts", int64(n.PeakWatts)).text("rack", n.Rack)
	for _, draw := range n.LoadWatts {
		r = r.floats("load_watts", float64(draw))
	}
	for _, level := range n.Levels {
		r = r.floats("level", level.Speed, float64(level.Watts), float64(level.PeakWatts))
	}
	return r
}

func (s *summer) thermal(t *fleet.Thermal) sum {
	r := record{}.floats("pue", t.PUE).floats("red_line", t.RedLine).floats("min_supply", t.MinSupply).
		floats("cop", t.COP...).floats("planning_load", t.PlanningLoad)
	for _, slot := range t.Slots {
		r = r.always("slot", slot.Name).list("nodes", s.fleet.Names(slot.Nodes)).floats("rise", slot.Rise...)
	}
	return r.sum()
}

func (r record) floats(name string, values ...float64) record {
	bits := make([]byte, 0, 8*len(values))
	for _, value := range values {
		bits = binary.BigEndian.AppendUint64(bits, math.Float64bits(value))
	}
	return r.always(name, string(bits))
}

package views

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// hottestShown is how many slots an estimate lists without --full.
const hottestShown = 10

func loadShare(load float64) string { return fmt.Sprintf("%.4g%% load", 100*load) }

// Estimate is an estimate, with what was measured at the same time.
type Estimate struct {
	*observe.Estimate
	Site *config.Site
	// Measured is nil if the devices were not read.
	Measured *metering.Measurements
}

// measuredWatts is nil unless some of the nodes are on, and each of those has a reading.
func (e Estimate) measuredWatts(ids []fleet.NodeID) *float64 {
	if e.Measured == nil || !slices.ContainsFunc(ids, func(id fleet.NodeID) bool { return nodeset.Has(e.On, id) && len(e.Fleet.Nodes[id].Devices) > 0 }) {
		return nil
	}
	draw, unread := e.Measured.DrawOf(e.Site, ids)
	return ifKnown(draw.Watts(), len(unread) == 0)
}

func describeIfKnown(value *float64, describe func(float64) string) string {
	if value == nil {
		return ""
	}
	return describe(*value)
}

// Estimate shows the power, and the hottest inlets.
func (t Text) Estimate(e Estimate) error {
	p := t.page()
	p.line("%s\n", bold.Render(fmt.Sprintf("Estimated power with %d of %s on, at %s:", len(e.On), count(len(e.Draws), "node"), loadShare(e.Load))))
	rows := [][]string{{"IT", watts(e.ITWatts)}}
	if measured := e.measuredWatts(nodeset.All(e.Fleet)); measured != nil {
		rows[0][1] += " (measured " + watts(*measured) + ")"
	}
	if e.Thermal != nil {
		rows = append(rows, []string{"Cooling", watts(e.CoolingWatts)}, []string{"Total", watts(e.TotalWatts)}, []string{"PUE", fixed(e.PUE, 3)})
	}
	if e.HasSupply {
		rows = append(rows, []string{"Supply air", celsius(e.SupplyCelsius)}, []string{"COP", fixed(e.COP, 3)})
	}
	p.table("  ", rows)
	switch {
	case e.Thermal == nil:
		p.line("\nCooling is not counted, since there is no thermal block.")
	case len(e.Thermal.Slots) > 0:
		writeInlets(p, newSlotsJSON(e))
		if e.Thermal.Supply == nil && !e.OverRedLine {
			p.line("\nWith no known supply_celsius, the supply is taken to be just cold enough for the red line.\nThe hottest inlet is then always at the red line, whatever the scale.")
		}
	case e.HasSupply:
		p.line("\nNo heat is taken to recirculate, since there is no matrix and no node has a rack.")
	}
	if e.OverRedLine {
		p.line("\n%s %s leaves an inlet above %s.", red.Render("Over the red line:"), map[bool]string{true: "even the coldest air", false: "the supply air"}[e.Thermal.Supply == nil], celsius(e.Thermal.RedLine))
	}
	if len(e.Unknown) > 0 {
		p.line("\n%s %s", yellow.Render("Unknown, and counted as they were last seen:"), p.names(e.Fleet, e.Unknown))
	}
	return t.show(p)
}

func writeInlets(p *page, slots []slotJSON) {
	slots = slices.DeleteFunc(slots, func(s slotJSON) bool { return s.InletCelsius == nil })
	hottest := func(s slotJSON) float64 { return max(*s.InletCelsius, *cmp.Or(s.MeasuredInlet, s.InletCelsius)) }
	slices.SortStableFunc(slots, func(a, b slotJSON) int { return cmp.Compare(hottest(b), hottest(a)) })
	rows := firstRows(p, slots, hottestShown, func(slot slotJSON) []string {
		return []string{p.clip(slot.Name), watts(slot.Watts), describeIfKnown(slot.MeasuredWatts, watts), celsius(*slot.InletCelsius), describeIfKnown(slot.MeasuredInlet, celsius)}
	})
	p.line("")
	p.table("  ", withoutEmpty(slices.Insert(rows, 0, heading("SLOT", "DRAW", "MEASURED", "INLET", "MEASURED")), 2, 4))
}

// writeCooling adds the cooling to a plan's totals, if the site has a thermal block.
func writeCooling(p *page, proposal *propose.Proposal) {
	c := proposal.Plan.Cooling
	if c == nil {
		return
	}
	change := func(from, to float64) string {
		return phrase.If(watts(from) != watts(to), watts(from)+" -> ") + watts(to)
	}
	p.line("At %s: IT %s, cooling %s, total %s%s", loadShare(c.Load), change(c.Current.ITWatts, c.Target.ITWatts),
		change(c.Current.CoolingWatts, c.Target.CoolingWatts), change(c.Current.TotalWatts, c.Target.TotalWatts),
		phrase.If(c.Minimised, " ("+optimality(proposal)+")"))
	if c.Target.OverRedLine {
		p.line("%s at that load, the coolers' air leaves an inlet too hot.", red.Render("Over the red line:"))
	}
}

type heatJSON struct {
	ITWatts       float64  `json:"it_watts"`
	CoolingWatts  float64  `json:"cooling_watts"`
	TotalWatts    float64  `json:"total_watts"`
	SupplyCelsius *float64 `json:"supply_celsius"`
	COP           *float64 `json:"cop"`
	PUE           float64  `json:"pue"`
	OverRedLine   bool     `json:"over_red_line"`
}

func newHeatJSON(h planner.Heat) heatJSON {
	return heatJSON{
		rounded(h.ITWatts), rounded(h.CoolingWatts), rounded(h.TotalWatts),
		ifKnown(h.SupplyCelsius, h.HasSupply), ifKnown(h.COP, h.COP > 0), rounded(h.PUE), h.OverRedLine,
	}
}

type coolingJSON struct {
	Load       float64  `json:"load"`
	Current    heatJSON `json:"current"`
	Target     heatJSON `json:"target"`
	LowerBound *float64 `json:"lower_bound_total_watts,omitempty"`
}

type slotJSON struct {
	Name          string   `json:"name"`
	Nodes         []string `json:"nodes"`
	Watts         float64  `json:"watts"`
	InletCelsius  *float64 `json:"inlet_celsius"`
	MeasuredWatts *float64 `json:"measured_watts,omitempty"`
	MeasuredInlet *float64 `json:"measured_inlet_celsius,omitempty"`
}

func newSlotsJSON(e Estimate) []slotJSON {
	if e.Thermal == nil {
		return []slotJSON{}
	}
	slots := make([]slotJSON, len(e.Thermal.Slots))
	for i, slot := range e.Thermal.Slots {
		var draw fleet.Milliwatts
		for _, id := range slot.Nodes {
			draw += e.Draws[id]
		}
		slots[i] = slotJSON{Name: slot.Name, Nodes: e.Fleet.Names(slot.Nodes), Watts: draw.Watts(), MeasuredWatts: e.measuredWatts(slot.Nodes)}
		if e.Measured != nil {
			slots[i].MeasuredInlet = ifKnown(e.Measured.HottestInlet(slot.Nodes))
		}
		if len(slot.Nodes) > 0 {
			slots[i].InletCelsius = ifKnown(e.InletOf(slot.Nodes[0]))
		}
	}
	return slots
}

// Estimate writes the power, and each slot in the matrix's order.
func (j JSON) Estimate(e Estimate) error {
	return j.write(struct {
		FormatVersion int     `json:"format_version"`
		Load          float64 `json:"load"`
		heatJSON
		MeasuredWatts *float64   `json:"measured_it_watts,omitempty"`
		Slots         []slotJSON `json:"slots"`
		Unknown       []string   `json:"unknown"`
	}{formatVersion, e.Load, newHeatJSON(e.Heat), e.measuredWatts(nodeset.All(e.Fleet)), newSlotsJSON(e), e.Fleet.Names(e.Unknown)})
}

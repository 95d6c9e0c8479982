package views

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// hottestShown is how many slots an estimate lists without --full.
const hottestShown = 10

func loadShare(load float64) string { return fmt.Sprintf("%.4g%% load", 100*load) }

// Estimate shows the power, and the hottest inlets.
func (t Text) Estimate(e *observe.Estimate) error {
	p := t.page()
	p.line("%s\n", bold.Render(fmt.Sprintf("Estimated power with %d of %s on, at %s:", len(e.On), count(len(e.Draws), "node"), loadShare(e.Load))))
	rows := [][]string{{"IT", watts(e.ITWatts)}}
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
	case e.HasSupply:
		p.line("\nNo heat is taken to recirculate, since there is no matrix and no node has a rack.")
	}
	if e.OverRedLine {
		p.line("\n%s even the coldest air leaves an inlet above %s.", red.Render("Over the red line:"), celsius(e.Thermal.RedLine))
	}
	if len(e.Unknown) > 0 {
		p.line("\n%s %s", yellow.Render("Unknown, and counted as they were last seen:"), p.names(e.Fleet, e.Unknown))
	}
	return t.show(p)
}

func writeInlets(p *page, slots []slotJSON) {
	slots = slices.DeleteFunc(slots, func(s slotJSON) bool { return s.InletCelsius == nil })
	slices.SortStableFunc(slots, func(a, b slotJSON) int { return cmp.Compare(*b.InletCelsius, *a.InletCelsius) })
	rows := firstRows(p, slots, hottestShown, func(slot slotJSON) []string {
		return []string{p.clip(slot.Name), watts(slot.Watts), celsius(*slot.InletCelsius)}
	})
	p.line("")
	p.table("  ", slices.Insert(rows, 0, heading("SLOT", "DRAW", "INLET")))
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
		p.line("%s at that load, even the coldest air leaves an inlet too hot.", red.Render("Over the red line:"))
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
	Name         string   `json:"name"`
	Nodes        []string `json:"nodes"`
	Watts        float64  `json:"watts"`
	InletCelsius *float64 `json:"inlet_celsius"`
}

func newSlotsJSON(e *observe.Estimate) []slotJSON {
	if e.Thermal == nil {
		return []slotJSON{}
	}
	slots := make([]slotJSON, len(e.Thermal.Slots))
	for i, slot := range e.Thermal.Slots {
		var draw fleet.Milliwatts
		for _, id := range slot.Nodes {
			draw += e.Draws[id]
		}
		slots[i] = slotJSON{Name: slot.Name, Nodes: e.Fleet.Names(slot.Nodes), Watts: draw.Watts()}
		if len(slot.Nodes) > 0 {
			slots[i].InletCelsius = ifKnown(e.InletOf(slot.Nodes[0]))
		}
	}
	return slots
}

// Estimate writes the power, and each slot in the matrix's order.
func (j JSON) Estimate(e *observe.Estimate) error {
	return j.write(struct {
		FormatVersion int     `json:"format_version"`
		Load          float64 `json:"load"`
		heatJSON
		Slots   []slotJSON `json:"slots"`
		Unknown []string   `json:"unknown"`
	}{formatVersion, e.Load, newHeatJSON(e.Heat), newSlotsJSON(e), e.Fleet.Names(e.Unknown)})
}

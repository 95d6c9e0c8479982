package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Timeline shows each instant at which something changes, and the energy of the whole.
func (t Text) Timeline(timeline *propose.Timeline) error {
	const layout = "Mon Jan 2 15:04"
	p, f := t.page(), timeline.Fleet
	p.line("%s\n", bold.Render("From "+timeline.From.Local().Format(layout)+" to "+timeline.To.Local().Format(layout+" MST")+":"))
	inMoney := isRatedInMoney(f)
	table := [][]string{heading("WHEN", cmp.Or(phrase.If(inMoney, "COST/HOUR"), "POWER"), "CHANGE", "DEMAND")}
	for _, moment := range timeline.Moments {
		changes := joinNonEmpty("  ",
			phrase.If(len(moment.Starts) > 0, green.Render("+ on")+" "+p.names(f, moment.Starts)),
			phrase.If(len(moment.Stops) > 0, red.Render("- off")+" "+p.names(f, moment.Stops)))
		notes := []string{cmp.Or(strings.Join(moment.Demands, ", "), "none")}
		for _, c := range collect.Filter(moment.Caps, func(c caps.Use) bool { return !c.From.IsZero() || c.Excess() > 0 }) {
			notes = append(notes, fmt.Sprintf("cap %s of %s", c.Name, c.Watts.Describe())+phrase.If(c.Excess() > 0, ", exceeded"))
		}
		for _, unmet := range moment.Unmet {
			notes = append(notes, "unmet: "+unmet.Demand)
		}
		for _, hazard := range moment.Hazards {
			notes = append(notes, "hazard "+string(hazard.Name))
		}
		notes = append(notes, moment.Paused)
		table = append(table, []string{
			moment.Time.Local().Format(layout), cmp.Or(phrase.If(inMoney, money(moment.CostPerHour)), moment.Draw.Describe()), changes,
			p.clip(joinNonEmpty("; ", slices.Compact(notes)...)),
		})
	}
	p.table("", table)
	used, allOn := timeline.Used, timeline.AlwaysOn
	p.line("")
	writeChoices(p, timeline.Choices)
	if !inMoney {
		p.line("Energy: %s kWh (always on: %s kWh; %s saved)", fixed(used.KWh, 1), fixed(allOn.KWh, 1), percentage(allOn.KWh-used.KWh, allOn.KWh))
	}
	if timeline.HasMoney {
		p.line("Cost: %s (always on: %s%s)", strings.TrimSpace(fixed(used.Money, 2)+" "+printable(timeline.Currency)), fixed(allOn.Money, 2),
			phrase.If(inMoney, "; "+percentage(allOn.Money-used.Money, allOn.Money)+" saved"))
	}
	if timeline.HasCO2 && !inMoney {
		p.line("CO2: %s kg (always on: %s kg)", fixed(used.CO2Kg, 1), fixed(allOn.CO2Kg, 1))
	}
	p.line("%s", strings.Join(collect.Map(timelineNotes(timeline), printable), "\n"))
	return t.show(p)
}

func timelineNotes(t *propose.Timeline) []string {
	if isRatedInMoney(t.Fleet) {
		return append([]string{"These are estimates, from each node's cost_per_hour."}, t.Notes...)
	}
	return append([]string{"These are estimates, from each node's configured watts. Nothing is metered, and load is not counted."}, t.Notes...)
}

type momentJSON struct {
	Time    time.Time    `json:"time"`
	Watts   float64      `json:"watts"`
	On      []string     `json:"on"`
	Off     []string     `json:"off"`
	Demands []string     `json:"demands"`
	Unmet   []unmetJSON  `json:"unmet"`
	Hazards []hazardJSON `json:"hazards"`
	Paused  string       `json:"paused"`
	Caps    []capJSON    `json:"caps,omitempty"`
}

// Timeline writes each instant at which something changes, and the energy of the whole.
func (j JSON) Timeline(t *propose.Timeline) error {
	moments := make([]momentJSON, len(t.Moments))
	for i, m := range t.Moments {
		moments[i] = momentJSON{
			m.Time, m.Draw.Watts(), t.Fleet.Names(nodeset.Of(m.Starts)), t.Fleet.Names(nodeset.Of(m.Stops)),
			collect.OrEmpty(m.Demands), collect.Map(m.Unmet, newUnmetJSON), newHazardsJSON(t.Fleet, m.Hazards), m.Paused, collect.Map(m.Caps, newCapJSON),
		}
	}
	return j.write(struct {
		FormatVersion int          `json:"format_version"`
		From          time.Time    `json:"from"`
		To            time.Time    `json:"to"`
		Moments       []momentJSON `json:"moments"`
		Flexible      []choiceJSON `json:"flexible,omitempty"`
		Used          amountJSON   `json:"used"`
		AlwaysOn      amountJSON   `json:"always_on"`
		Currency      string       `json:"currency"`
		Notes         []string     `json:"notes"`
	}{
		formatVersion, t.From, t.To, moments, collect.Map(t.Choices, newChoiceJSON),
		newAmountJSON(t.Used, t.Basis), newAmountJSON(t.AlwaysOn, t.Basis), t.Currency, timelineNotes(t),
	})
}

package views

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// capJSON is a cap's use.
type capJSON struct {
	Name     string    `json:"name"`
	Watts    float64   `json:"watts"`
	Lowered  float64   `json:"lowered_by_watts,omitempty"`
	From     time.Time `json:"from,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	Binds    time.Time `json:"binds_from,omitzero"`
	Open     bool      `json:"open"`
	Used     float64   `json:"used_watts"`
	Planned  float64   `json:"planned_watts"`
	HeldUpBy string    `json:"held_up_by,omitempty"`
	Reason   string    `json:"reason,omitempty"`
}

func newCapJSON(u caps.Use) capJSON {
	return capJSON{u.Name, u.Watts.Watts(), u.Lowered.Watts(), u.From, u.Until, u.Binds, u.IsOpen, u.Used.Watts(), u.Planned.Watts(), u.HeldUpBy, u.Reason}
}

func (c capJSON) use() caps.Use {
	return caps.Use{
		Name: c.Name, Reason: c.Reason, Watts: fleet.FromWatts(c.Watts), Lowered: fleet.FromWatts(c.Lowered), From: c.From, Until: c.Until, Binds: c.Binds,
		IsOpen: c.Open, Used: fleet.FromWatts(c.Used), Planned: fleet.FromWatts(c.Planned), HeldUpBy: c.HeldUpBy,
	}
}

// writeCaps shows each cap's use, the fullest first, and what keeps any over its watts.
func writeCaps(p *page, uses []caps.Use) {
	if len(uses) == 0 {
		return
	}
	room := func(u caps.Use) float64 {
		if !u.Binds.IsZero() {
			return math.Inf(1)
		}
		return float64(u.Watts-u.Planned) / float64(max(u.Watts, 1))
	}
	uses = slices.SortedStableFunc(slices.Values(uses), func(a, b caps.Use) int { return cmp.Compare(room(a), room(b)) })
	p.line("\n%s", bold.Render("Caps:"))
	p.table("  ", firstRows(p, uses, maxGroups, func(u caps.Use) []string {
		amount := phrase.If(u.Used != u.Planned, u.Used.Describe()+" -> ") + u.Planned.Describe() + " of " + u.Watts.Describe()
		if u.Excess() > 0 && u.Binds.IsZero() {
			amount = red.Render(amount)
		}
		return []string{printable(u.Name), amount, p.clip(joinNonEmpty("; ", describeWindow(u), phrase.If(u.Lowered > 0, "lowered by "+u.Lowered.Describe()), u.Reason))}
	}))
	writeHeldUp(p, collect.Filter(uses, func(u caps.Use) bool { return u.HeldUpBy != "" }))
}

func writeHeldUp(p *page, uses []caps.Use) {
	if len(uses) == 0 {
		return
	}
	p.line("\n%s", red.Render("Caps that stay exceeded:"))
	p.table("  ", firstRows(p, uses, maxGroups, func(u caps.Use) []string {
		return []string{printable(u.Name), u.Excess().Describe() + " over, held up by " + p.clip(u.HeldUpBy)}
	}))
}

func describeWindow(u caps.Use) string {
	until := phrase.If(!u.Until.IsZero(), "until "+timetext.Short(u.Until))
	if u.IsOpen {
		return until
	}
	return joinNonEmpty(" ", "from "+timetext.Short(u.From), until) + phrase.If(!u.Binds.IsZero(), ", with stops from "+timetext.Short(u.Binds))
}

type choiceJSON struct {
	Demand   string         `json:"demand"`
	Minimise energy.Measure `json:"minimise"`
	From     time.Time      `json:"from"`
	Until    time.Time      `json:"until"`
	Mean     *float64       `json:"mean_rate"`
}

func newChoiceJSON(c schedule.Choice) choiceJSON { return choiceJSON(c) }

// writeChoices says when each flexible demand runs, and why then.
func writeChoices(p *page, choices []schedule.Choice) {
	shown, rest := shorten(p, choices, maxStepRows)
	for _, c := range shown {
		why := "the earliest stretch, since there is no data to choose by"
		if c.Mean != nil && c.Minimise == energy.Carbon {
			why = "the cleanest stretch, at " + fixed(*c.Mean, 0) + " g of CO2 a kWh"
		} else if c.Mean != nil {
			why = fmt.Sprintf("the cheapest stretch, at %.4g a kWh", *c.Mean)
		}
		p.line("Demand %s runs from %s to %s, %s.", printable(strconv.Quote(c.Demand)), timetext.Short(c.From), timetext.Short(c.Until), why)
	}
	if len(rest) > 0 {
		p.line("There are %d more stretches.", len(rest))
	}
}

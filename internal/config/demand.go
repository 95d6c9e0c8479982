package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var demandBlock = blockType{
	names:  []string{"demand"},
	decode: decodeDemands,
	digest: func(d *digester, s *Site) {
		for _, demand := range s.Demands {
			d.addNamed("demand", demand.Name, unordered(record{}.text("needs", d.need(demand.Needs)), "during", demand.During, windowRecord))
		}
	},
}

var demandSchema = decode.Schema{Attributes: []string{"needs"}, Blocks: []string{"during"}}

func decodeDemands(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, _ := l.UniqueLabel(block, "NAME", seen)
		body := l.Check(block, demandSchema, "A demand")
		needs, _ := l.nodes.NeedType.Required(body, "needs")
		l.site.Demands = append(l.site.Demands, fleet.Demand{Name: name, Needs: needs, During: l.during.Decode(body.Blocks)})
	}
	slices.SortFunc(l.site.Demands, func(a, b fleet.Demand) int { return fleet.CompareNames(a.Name, b.Name) })
}

func windowRecord(w fleet.Window) record {
	var days int64
	for _, day := range w.Days {
		days |= 1 << day
	}
	r := record{}.number("days", days).number("from", int64(w.From)).number("to", int64(w.To)).
		text("timezone", cmp.Or(w.Zone, time.UTC).String())
	r = unordered(r, "nth_days", w.NthDays, func(d fleet.NthWeekday) record {
		return record{}.number("day", int64(d.Day)).number("nth", int64(d.Nth))
	})
	return unordered(unordered(r, "dates", w.Dates, datesRecord), "except", w.Except, datesRecord)
}

func datesRecord(r fleet.DateRange) record {
	digits := func(d fleet.Date) int64 { return int64(d.Year*10000 + int(d.Month)*100 + d.Day) }
	return record{}.number("first", digits(r.First)).number("last", digits(r.Last))
}

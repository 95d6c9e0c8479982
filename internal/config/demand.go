package config

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/nodeset"
)

var demandBlock = blockType{
	names:  []string{"demand"},
	decode: decodeDemands,
	digest: func(d *digester, s *Site) {
		for _, demand := range s.Demands {
			r := unordered(record{}.text("needs", d.need(demand.Needs)), "during", demand.During, windowRecord)
			if condition := s.Conditions[demand.Name]; condition != nil {
				r = append(r, jsonRecord(condition)...)
			}
			// A digest from before there were caps has at_least and all_of as the same, where they ask for the same.
			r = r.number("priority", int64(demand.Priority)).flag("pool", demand.IsPool && len(s.Caps) > 0).
				number("run_for", int64(s.Flexible[demand.Name].RunFor)).text("minimise", string(s.Flexible[demand.Name].Minimise))
			d.addNamed("demand", demand.Name, r)
		}
	},
}

var demandSchema = decode.Schema{Attributes: []string{"needs", "when", "for", "count", "priority"}, Blocks: []string{"during", "flexible"}}

func decodeDemands(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	l.site.Conditions, l.site.Flexible = map[string]*policy.Condition{}, map[string]Flexible{}
	for _, block := range blocks {
		name, _ := l.UniqueLabel(block, "NAME", seen)
		body := l.Check(block, demandSchema, "A demand")
		demand, _ := l.nodes.DemandType.Required(body, "needs")
		demand.Name, demand.Needs = name, decodeCondition(l, body, name, demand.Needs)
		demand.IsPool, demand.Priority = demand.IsPool || body.Attribute("count") != nil, decode.Priority.Value(body, "priority")
		demand.During = l.during.Decode(syntax.BlocksOf(body.Blocks, "during"))
		decodeFlexible(l, &demand, body)
		l.site.Demands = append(l.site.Demands, demand)
	}
	slices.SortFunc(l.site.Demands, func(a, b fleet.Demand) int { return fleet.CompareNames(a.Name, b.Name) })
}

// decodeCondition returns the demand's needs, which a count that follows no signal changes once and for all.
func decodeCondition(l *loader, body decode.Body, name string, needs *fleet.Need) *fleet.Need {
	c := &policy.Condition{
		When: l.plannedExpr(body.Attribute("when"), policy.Bool), Count: l.plannedExpr(body.Attribute("count"), policy.Number), For: management.HoldsFor(body),
	}
	if c.For > 0 && c.When != nil && c.When.Op == policy.Constant {
		l.Report.Errorf(body.PosOf("for"), "Invalid for", "The when follows no signal, so it never changes. Remove for.")
	}
	if c.Count != nil && needs != nil {
		pool := nodeset.Of(slices.Collect(needs.Names()))
		l.pools = append(l.pools, pool)
		if !isPlainList(needs) {
			l.Report.Errorf(body.PosOf("needs"), "Invalid needs", `With count, needs is the pool to take that many nodes from. Give it plain nodes, as in "runner[01-20]".`)
		} else if count := c.Count.Value.Number; c.Count.Op == policy.Constant {
			if count < 0 || count > float64(len(pool)) {
				l.Report.Errorf(body.PosOf("count"), "Invalid count", "count must be from 0 to %d, which is the number of nodes in needs.", len(pool))
			}
			needs, c.Count = fleet.AtLeast(int(math.Ceil(count)), fleet.Of(pool...)...), nil
		}
	}
	if c.When != nil || c.Count != nil {
		l.site.Conditions[name] = c
	}
	return needs
}

func isPlainList(need *fleet.Need) bool {
	return need.NeedsAll() && !slices.ContainsFunc(need.Parts, func(part fleet.Part) bool { return part.Need != nil && !isPlainList(part.Need) })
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

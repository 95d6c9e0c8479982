package decode

import (
	"math/big"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/config/internal/diag"
	"github.com/napctl/napctl/config/internal/syntax"
	"github.com/napctl/napctl/fleet"
)

// Settings is config.Settings.
type Settings struct {
	MinimiseCost bool
	PricePerKWh  fleet.Money
	MinSaving    fleet.Milliwatts
}

const (
	currencyUnit = 1_000_000_000
	// moneyLimit, in whole units, is above every amount and every sum of them,
	// and leaves an int64 room to add several such sums.
	moneyLimit = 1_000_000_000
)

var (
	settingsSchema = schema{attributes: []string{"minimise", "price_per_kwh", "min_saving_watts"}}
	moneyType      = &valueType[fleet.Money]{decode: decodeMoney}
	minimiseType   = &valueType[bool]{decode: decodeMinimise}
)

func decodeMoney(v cty.Value, at *site) fleet.Money {
	v, ok := as(v, cty.Number)
	if !ok {
		at.must("be a number such as 0.25, with no currency sign and no comma")
		return 0
	}
	switch amount := v.AsBigFloat(); {
	case amount.Sign() < 0:
		at.must("not be negative. Write 0 or more")
	case amount.Cmp(big.NewFloat(moneyLimit)) >= 0:
		at.must("be less than %d. Use a larger unit of currency", moneyLimit)
	case amount.Cmp(big.NewFloat(0.1/currencyUnit)) > 0:
		// A float64 has too few digits for billionths of a large amount.
		scaled := new(big.Float).SetPrec(128).Mul(amount, big.NewFloat(currencyUnit))
		billionths, _ := scaled.Add(scaled, big.NewFloat(0.5)).Int64()
		return fleet.Money(billionths)
	}
	return 0
}

// decodeMinimise reports whether it is cost that is to be minimised.
func decodeMinimise(v cty.Value, at *site) bool {
	text, _ := asText(v)
	if choices := []string{"watts", "cost"}; !slices.Contains(choices, text) {
		at.add(diag.Errorf(at.attribute.Pos, "Invalid minimise", `minimise must be "watts" or "cost". %s`,
			diag.Hint(text, slices.Values(choices), "Write one of them.")))
	}
	return text == "cost"
}

// decodeSettings needs the nodes to have been decoded.
func (l *loader) decodeSettings(blocks []*syntax.Block) Settings {
	var settings Settings
	var place diag.Pos
	for i, block := range blocks {
		if decoded := l.decodeSettingsBlock(block); i == 0 {
			settings, place = decoded, block.Pos
		} else {
			l.report.Errorf(block.Pos, "Duplicate settings", "There is already a settings block at %s. Merge the two.", place)
		}
	}
	l.checkFleetCost(settings.PricePerKWh, place)
	return settings
}

func (l *loader) decodeSettingsBlock(block *syntax.Block) Settings {
	if len(block.Labels) > 0 {
		l.report.Errorf(block.Pos, "Wrong number of labels", "A settings block has no label. Write settings { ... }.")
	}
	c := l.contents(block.Body, settingsSchema, "A settings block")
	var s Settings
	var price status
	s.MinimiseCost, _ = constant(l, c.attribute("minimise"), minimiseType)
	s.PricePerKWh, price = constant(l, c.attribute("price_per_kwh"), moneyType)
	saving := c.attribute("min_saving_watts")
	s.MinSaving, _ = constant(l, saving, wattsType)

	switch {
	case s.MinimiseCost && price == unset && !c.meant("price_per_kwh"):
		l.report.Errorf(placeOf(c.attribute("price_per_kwh"), block), "Missing price_per_kwh",
			`minimise = "cost" requires price_per_kwh, to compare watts with cost_per_hour. Set it, to 0 if electricity is free.`)
	case s.MinimiseCost && price == set && s.PricePerKWh == 0 && s.MinSaving > 0:
		problem := diag.Errorf(saving.Pos, "min_saving_watts has no effect", "At a price_per_kwh of 0, watts are worth nothing. Set a price, or remove min_saving_watts.")
		problem.Warning = true
		l.report.Add(problem)
	case overMoneyLimit(electricity(s.MinSaving, s.PricePerKWh)):
		l.report.Errorf(saving.Pos, "Invalid min_saving_watts",
			"At price_per_kwh, min_saving_watts must be worth less than %d an hour. Lower it, or use a larger unit of currency.", moneyLimit)
	}
	return s
}

// checkFleetCost blames the dearest node if cost_per_hour alone is too much,
// and otherwise the place of the price.
func (l *loader) checkFleetCost(price fleet.Money, place diag.Pos) {
	var draw fleet.Milliwatts
	var total, cost big.Int
	dearest := 0
	for i := range l.nodes {
		node := &l.nodes[i]
		draw += node.Watts
		total.Add(&total, cost.SetInt64(int64(node.CostPerHour)))
		if node.CostPerHour > l.nodes[dearest].CostPerHour {
			dearest = i
		}
	}
	if overMoneyLimit(&total) {
		place = placeOf(l.owners[dearest].attribute("cost_per_hour"), l.owners[dearest].block)
	}
	if overMoneyLimit(total.Add(&total, electricity(draw, price))) {
		l.report.Errorf(place, "Costs too large", "With every node on, the fleet must cost less than %d an hour, electricity included. "+
			"Check cost_per_hour and price_per_kwh, or use a larger unit of currency.", moneyLimit)
	}
}

// electricity returns the cost of a draw for an hour, in billionths.
func electricity(draw fleet.Milliwatts, pricePerKWh fleet.Money) *big.Int {
	const kilowatt = 1_000_000
	cost := big.NewInt(int64(draw))
	return cost.Quo(cost.Mul(cost, big.NewInt(int64(pricePerKWh))), big.NewInt(kilowatt))
}

func overMoneyLimit(billionths *big.Int) bool {
	return billionths.Cmp(big.NewInt(moneyLimit*currencyUnit)) >= 0
}

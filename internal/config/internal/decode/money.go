package decode

import (
	"math/big"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/energy"
)

const (
	currencyUnit = 1_000_000_000
	// moneyLimit, in whole units, is above every amount and every sum of them,
	// and leaves an int64 room to add several such sums.
	moneyLimit = 1_000_000_000
)

var moneyType = &valueType[fleet.Money]{decode: decodeMoney}

func decodeMoney(v cty.Value, at *site) fleet.Money {
	v, ok := at.asNumeric(v, cty.Number)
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

// warnOfImplausiblePrice waits until there are no errors, since those about sums of money blame the price too.
func (l *loader) warnOfImplausiblePrice(s Settings, place diag.Pos) {
	why := energy.ImplausiblePrice(s.PricePerKWh.Amount(), s.Currency)
	if why != "" && !slices.ContainsFunc(l.report.Diagnostics(), func(p diag.Diagnostic) bool { return !p.Warning }) {
		l.report.Warnf(place, "Implausible price_per_kwh",
			"%g %s. Write whole units of money for one kWh: 25 cents a kWh and 250 a MWh are both 0.25.", s.PricePerKWh.Amount(), why)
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

package energy

import "regexp"

// quantity is what a series gives for each kWh.
type quantity struct {
	// column is the exact name of the quantity's column. If no column has that name, the names pattern finds one.
	column string
	names  *regexp.Regexp
	// The rest are for messages.
	gives, unitSuffix, flatSetting, exampleColumn string
}

var (
	price = &quantity{
		column: "price",
		names:  regexp.MustCompile(`price|preis|prix|pris|prijs|precio|cost|tariff|[€$£]|` + words(`eur|usd|gbp|ct|cents?`).String()),
		gives:  "Money", flatSetting: "price_per_kwh", exampleColumn: "price (EUR/MWh)",
	}
	co2 = &quantity{
		column: "co2",
		names:  regexp.MustCompile(`co[2₂]|carbon|intensity|emission`),
		gives:  "CO2", unitSuffix: " g", flatSetting: "co2_grams_per_kwh", exampleColumn: "co2 (kg/MWh)",
	}
)

// words matches any of the alternatives as a whole word of a column's name.
func words(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(?:^|\PL)(?:` + alternatives + `)(?:\PL|$)`)
}

package energy

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// These are prices of a kWh in euros, or in a currency of a like value.
const (
	// A typical price outside this range is more likely to be in cents, or for another unit of energy.
	lowestUsualPrice, highestUsualPrice = 0.001, 2
	// highestSpike is above the price caps of the wholesale markets.
	highestSpike = 20
)

var (
	// perEuro is only the order of magnitude of each currency. One that is not stated is taken to be like the euro.
	perEuro = func() map[string]float64 {
		scales := map[string]float64{"": 1}
		for scale, names := range map[float64]string{
			1:   "eur euro euros usd gbp chf cad aud nzd sgd bgn € $ £",
			10:  "sek nok dkk kr pln ron cny brl ils hkd",
			100: "czk inr jpy zar mxn uah try isk rsd ¥ ₹",
			500: "huf krw",
		} {
			for name := range strings.FieldsSeq(names) {
				scales[name] = scale
			}
		}
		return scales
	}()
	currencyOfHeading = regexp.MustCompile(`(\pL+|\p{Sc}) ?(?:/|_?per_?) ?[kmg]?wh`)
)

// ImplausiblePrice says why a usual price of a kWh is hard to believe in a currency, as a clause that follows the price.
// It returns "" for a plausible price. There is no upper bound in a currency that it does not know.
func ImplausiblePrice(perKWh float64, currency string) string {
	switch scale, known := perEuro[strings.ToLower(currency)]; {
	case perKWh > 0 && perKWh < lowestUsualPrice:
		return "is implausibly low for a kWh"
	case !known || perKWh <= highestUsualPrice*scale:
		return ""
	case currency == "":
		return "is implausibly high for a kWh, unless it is in a currency such as JPY, which the currency setting can say"
	}
	return "is implausibly high for a kWh in " + strings.ToUpper(currency)
}

// priceWarning returns "" unless a series seems to be in another unit than the file says, or one price seems to be a typo.
func (s *series) priceWarning(currency string) string {
	if named := currencyOfHeading.FindStringSubmatch(s.heading); named != nil && perEuro[named[1]] > 0 {
		currency = named[1]
	}
	var sizes []float64
	var highest step
	for _, step := range s.steps {
		if step.value != 0 {
			sizes = append(sizes, math.Abs(step.value))
		}
		if math.Abs(step.value) > math.Abs(highest.value) {
			highest = step
		}
	}
	if len(sizes) == 0 {
		return ""
	}
	slices.Sort(sizes)
	median := sizes[len(sizes)/2]
	if why := ImplausiblePrice(median, currency); why != "" {
		return fmt.Sprintf(`%s has a median price of %.6g, which %s. Put the right unit in the column's name, as in "price (EUR/MWh)" or "price (ct/kWh)".`,
			s.path, median, why)
	}
	if scale, known := perEuro[strings.ToLower(currency)]; known && math.Abs(highest.value) > highestSpike*scale {
		return fmt.Sprintf("%s has a price of %.6g %s, which is implausible for a kWh. Check that row.", s.path, highest.value, s.describe([]Interval{highest.Interval}))
	}
	return ""
}

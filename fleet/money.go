package fleet

// Money is an amount in billionths of the site's currency unit. It is an
// integer so that sums compare exactly, and fine enough to price a watt for an
// hour.
type Money int64

// Amount returns the money in whole units, for display.
func (m Money) Amount() float64 { return float64(m) / 1e9 }

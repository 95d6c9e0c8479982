package energy

import (
	"sort"
	"time"
)

// curve is a rate over one period. Its running sums make an integral a binary search.
type curve []segment

type segment struct {
	from  time.Time
	value float64
	// before is the integral up to from, in value × hours.
	before float64
}

func (c curve) then(from time.Time, value float64) curve {
	next := segment{from: from, value: value}
	if len(c) > 0 {
		next.before = c[len(c)-1].upTo(from)
	}
	return append(c, next)
}

func (s segment) upTo(t time.Time) float64 { return s.before + s.value*t.Sub(s.from).Hours() }

// upTo integrates from the curve's start to t, which must be within its period.
func (c curve) upTo(t time.Time) float64 {
	if len(c) == 0 {
		return 0
	}
	return c[sort.Search(len(c), func(i int) bool { return c[i].from.After(t) })-1].upTo(t)
}

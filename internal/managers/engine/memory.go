package engine

import (
	"cmp"
	"time"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/rolling"
)

// memory is what a manager's expressions remember of earlier periods.
type memory struct {
	averages map[*policy.Expr]rolling.Mean
	// holdsSince has, for each condition with a `for` that holds, since when it has.
	holdsSince map[*policy.Expr]time.Time
}

func newMemory() memory { return memory{map[*policy.Expr]rolling.Mean{}, map[*policy.Expr]time.Time{}} }

// advanceAverages adds this period's reading to each call of average.
func (m memory) advanceAverages(now time.Time, calls []*policy.Expr, lookup policy.Lookup) {
	for _, call := range calls {
		if value, err := call.Args[0].Eval(lookup); err == nil {
			m.averages[call] = m.averages[call].With(now, value.Number, call.Args[1].Value.Duration())
		}
	}
}

// outcome is what a condition comes to.
type outcome uint8

const (
	// undecided is a condition that cannot be evaluated, or that has not yet held for as long as it must.
	undecided outcome = iota
	fails
	holds
)

func (m memory) test(now time.Time, when *policy.Expr, atLeast time.Duration, lookup policy.Lookup) (outcome, error) {
	value, err := when.Eval(lookup)
	switch {
	case err != nil:
		return undecided, err
	case value.Number == 0:
		delete(m.holdsSince, when)
		return fails, nil
	case atLeast == 0:
		return holds, nil
	}
	m.holdsSince[when] = cmp.Or(m.holdsSince[when], now)
	if now.Sub(m.holdsSince[when]) < atLeast {
		return undecided, nil
	}
	return holds, nil
}

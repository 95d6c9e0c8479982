package signal

import (
	"cmp"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// StandingCap returns the limit that the signals have given a cap block which follows them, or nil if it is not in force.
func StandingCap(ledger *state.Ledger, c config.Cap) *state.StandingCap {
	return ledger.Conditions[c.Subject()].Cap
}

// advanceCap lowers a cap at once, and raises or lifts it only when every reading has allowed that for its release_after.
// A reading that has failed changes no limit, and begins that wait again.
func (v values) advanceCap(c config.Cap, before state.Condition) state.Condition {
	after := v.advance(c.Condition, before)
	watts, applies, err := v.presentLimit(c, after, before.Cap != nil)
	switch standing := before.Cap; {
	case standing == nil && (err != nil || !applies):
	case standing == nil:
		after.Cap = &state.StandingCap{Watts: watts, Since: v.now}
	case err != nil:
		after.Cap = &state.StandingCap{Watts: standing.Watts, Since: standing.Since}
	case (!applies || watts > standing.Watts) && v.now.Sub(cmp.Or(standing.RisenSince, v.now)) < c.ReleaseAfter:
		after.Cap = &state.StandingCap{Watts: standing.Watts, Since: standing.Since, RisenSince: cmp.Or(standing.RisenSince, v.now)}
	case applies:
		after.Cap = &state.StandingCap{Watts: watts, Since: standing.Since}
	}
	return after
}

// presentLimit goes by the present readings alone. A cap that is in force does not wait for its `for` again.
func (v values) presentLimit(c config.Cap, remembered state.Condition, isInForce bool) (watts fleet.Milliwatts, applies bool, err error) {
	lookup := v.lookup(remembered, false)
	if when := c.Condition.When; when != nil {
		holds, err := when.Eval(lookup)
		if err != nil || holds.Number == 0 || !isInForce && remembered.Until.Sub(remembered.Since) < c.Condition.For {
			return 0, false, err
		}
	}
	if c.Condition.Count == nil {
		return c.Watts, true, nil
	}
	value, err := c.Condition.Count.Eval(lookup)
	watts = fleet.FromWatts(min(max(value.Number, -config.MaxCapWatts), config.MaxCapWatts))
	// A cap that cannot be met would shed everything, and is more likely an error code or a number of kilowatts.
	if fault := config.BelowFloor(v.site.Fleet.Nodes, c.Nodes, watts); err == nil && fault != "" {
		err = errors.New("no plan could meet its watts. " + fault + ". Check the unit, or give watts a lower bound with max()")
	}
	return watts, true, err
}

func isSameLimit(a, b *state.StandingCap) bool {
	return a == b || a != nil && b != nil && a.Watts == b.Watts
}

// Assume gives a ledger the effects of its signals, as if they had long had their present values.
func Assume(site *config.Site, ledger *state.Ledger, now time.Time) {
	ledger.Conditions = map[string]state.Condition{}
	for name, condition := range site.Conditions {
		ledger.Conditions[name] = state.Condition{Since: now.Add(-condition.For), Until: now}
	}
	for _, c := range site.Caps {
		if c.Condition != nil {
			ledger.Conditions[c.Subject()] = values{site, ledger, now}.advanceCap(c, state.Condition{Since: now.Add(-c.Condition.For)})
		}
	}
}

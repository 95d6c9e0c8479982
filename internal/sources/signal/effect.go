package signal

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/rolling"
)

// whole is the Count of an Effect that asks for all of a demand's needs.
const whole = math.MaxInt32

// Effect is what the signals make of a demand block.
type Effect struct {
	// Count is how many of the parts of its needs are asked for. The demand does not apply if that is 0.
	Count int
	// OnlyKeeps says that the demand keeps running nodes on, and starts none.
	OnlyKeeps bool
}

// EffectOf goes by the readings in a ledger. A demand that cannot be worked out keeps all of its running nodes on.
func EffectOf(site *config.Site, ledger *state.Ledger, demand string, now time.Time) Effect {
	if site.Conditions[demand] == nil {
		return Effect{Count: whole}
	}
	effect, err := values{site, ledger, now}.effect(demand)
	if err != nil {
		return Effect{Count: whole, OnlyKeeps: true}
	}
	return effect
}

// Dormant is a demand block that starts no node because of its signals.
type Dormant struct {
	fleet.Demand
	Why string
}

// DormantDemands goes by the readings in a ledger.
func DormantDemands(site *config.Site, ledger *state.Ledger, now time.Time) (dormant []Dormant) {
	for _, demand := range site.Demands {
		if site.Conditions[demand.Name] == nil {
			continue
		}
		switch effect, err := (values{site, ledger, now}).effect(demand.Name); {
		case err != nil:
			dormant = append(dormant, Dormant{demand, "it cannot be worked out: " + err.Error()})
		case effect.Count == 0:
			dormant = append(dormant, Dormant{demand, "its signals ask for no node"})
		case effect.OnlyKeeps:
			dormant = append(dormant, Dormant{demand, "its when has not yet held for " + site.Conditions[demand.Name].For.String()})
		}
	}
	return dormant
}

// Demand returns a demand block as the signals have it. It is false for one that asks for nothing.
func Demand(site *config.Site, demand fleet.Demand, in sources.Input) (fleet.Demand, bool) {
	effect := EffectOf(site, in.Ledger.Ledger, demand.Name, in.At)
	if effect == (Effect{Count: whole}) {
		return demand, true
	}
	pool := slices.Collect(demand.Needs.Names())
	if effect.OnlyKeeps {
		pool = collect.Filter(pool, in.IsOn)
	}
	demand = in.Demand(sources.Quota{Name: demand.Name, Pool: nodeset.Of(pool), Count: effect.Count, Priority: demand.Priority})
	return demand, demand.Needs.Threshold > 0
}

// values looks signals up in a ledger.
type values struct {
	site   *config.Site
	ledger *state.Ledger
	now    time.Time
}

var errNeverRead = errors.New("it has not been read yet")

// Value returns a signal's present value, or why it has none.
func Value(site *config.Site, ledger *state.Ledger, name string, now time.Time) (float64, error) {
	switch stored, maxAge := ledger.Signals[name], site.Signal(name).MaxAge; {
	case stored.Fault != "":
		return 0, errors.New(stored.Fault)
	case stored.At.IsZero():
		return 0, errNeverRead
	case maxAge > 0 && now.Sub(stored.At) > maxAge:
		return 0, fmt.Errorf("its reading is older than %s", maxAge)
	default:
		return stored.Value, nil
	}
}

// lookup gives the present values. With orLast, a signal that has failed gives its last value.
func (v values) lookup(remembered state.Condition, orLast bool) policy.Lookup {
	return func(e *policy.Expr, args []policy.Value) (value policy.Value, err error) {
		switch stored := v.ledger.Signals[e.Name]; {
		case e.Op != policy.SignalRef:
			value.Number = remembered.Averages[e.Hash()].Or(args[0].Number)
		case !orLast:
			value.Number, err = Value(v.site, v.ledger, e.Name, v.now)
		case stored.At.IsZero():
			err = errNeverRead
		default:
			value.Number = stored.Value
		}
		return value, err
	}
}

// eval tries the present values first, so that try() sees a failure, and then the last values.
func (v values) eval(e *policy.Expr, remembered state.Condition) (float64, error) {
	value, err := e.Eval(v.lookup(remembered, false))
	if err != nil {
		value, err = e.Eval(v.lookup(remembered, true))
	}
	return value.Number, err
}

func (v values) effect(demand string) (Effect, error) {
	condition, remembered, effect := v.site.Conditions[demand], v.ledger.Conditions[demand], Effect{Count: whole}
	if condition.When != nil {
		if holds, err := v.eval(condition.When, remembered); err != nil || holds == 0 {
			return Effect{}, err
		}
		effect.OnlyKeeps = remembered.Until.Sub(remembered.Since) < condition.For
	}
	if condition.Count == nil {
		return effect, nil
	}
	count, err := v.eval(condition.Count, remembered)
	// Many commands print -1 for an error, which ceil(-1 / 4) turns into a negative zero.
	if err == nil && math.Signbit(count) {
		err = errors.New("its count is below zero; if that is meant, write max(0, ...)")
	}
	// The margin keeps a product such as 0.1 * 30 from asking for a fourth node.
	effect.Count = int(min(max(math.Ceil(count-1e-9), 0), whole-1))
	return effect, err
}

// advance adds the present readings to what is remembered of a condition. What a failed signal feeds stays as it was.
func (v values) advance(condition *policy.Condition, before state.Condition) state.Condition {
	after := state.Condition{Since: before.Since, Until: before.Until, Averages: map[string]rolling.Mean{}}
	for call := range condition.Parts() {
		if call.Op != policy.Call || call.Name != policy.Average {
			continue
		}
		mean := before.Averages[call.Hash()]
		if value, err := call.Args[0].Eval(v.lookup(before, false)); err == nil {
			mean = mean.With(v.now, value.Number, call.Args[1].Value.Duration())
		}
		after.Averages[call.Hash()] = mean
	}
	if condition.For == 0 {
		return state.Condition{Averages: after.Averages}
	}
	if holds, err := condition.When.Eval(v.lookup(after, false)); err == nil && holds.Number == 0 {
		after.Since, after.Until = time.Time{}, time.Time{}
	} else if err == nil {
		after.Since, after.Until = cmp.Or(after.Since, v.now), v.now
	}
	return after
}

package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
)

// handler handles one event for one manager.
type handler struct {
	*manager
	event message
	// earlier holds the effects of the policies that have run, which a later policy may not undo. effects holds the present
	// policy's.
	earlier, effects []policy.Effect

	// The rest is about the policy that is running.
	policy   *policy.Policy
	readings []lookedUp
	done     []string
	// changed has the properties that it has set, and begun the commands that it has run and that are under way.
	changed     []string
	begun       []*attempt
	hasNotified bool
}

// lookedUp is a reading that a policy has used.
type lookedUp struct {
	expr *policy.Expr
	Sample
}

// handle runs the profile's policies for an event, by priority.
func (m *manager) handle(event message) {
	h := handler{manager: m, event: event}
	for _, p := range m.engine.Model.Profiles[m.profile()] {
		if !slices.Contains(p.On, event.event) {
			continue
		}
		h = handler{manager: m, event: event, earlier: append(h.earlier, h.effects...), policy: p, readings: h.readings[:0]}
		hasDecided, err := h.run()
		h.tieProperties()
		h.noteAlert(hasDecided)
		// The end of a fault comes before what the policy did, and a new fault after it.
		if err == nil {
			m.log.noteFault(event.event, p.Name, nil)
		}
		m.log.recordRun(event.event, p, h.done, h.readings)
		m.log.noteFault(event.event, p.Name, err)
	}
}

// run runs the policy. It takes neither branch unless every value that the policy names can be read, or has a fallback.
func (h *handler) run() (hasDecided bool, err error) {
	p, lookup := h.policy, h.lookup(h.event)
	noting := func(e *policy.Expr, args []policy.Value) (policy.Value, error) {
		value, err := lookup(e, args)
		if e.Type == policy.Number && e.Op != policy.PropertyRef {
			h.readings = append(h.readings, lookedUp{e, Sample{Value: value.Number, Err: err}})
		}
		return value, err
	}
	if err := cmp.Or(p.When.CheckLookups(noting), p.Do.CheckLookups(noting), p.Else.CheckLookups(noting)); err != nil {
		return false, err
	}
	action := p.Do
	if p.When != nil {
		outcome, err := h.memory.test(h.engine.now, p.When, p.For, lookup)
		if outcome == undecided {
			return false, err
		}
		if outcome == fails {
			action = p.Else
		}
	}
	if action != nil {
		_, err = h.perform(action, lookup)
	}
	return err == nil, err
}

// perform reports whether an action had any effect.
func (h *handler) perform(action *policy.Expr, lookup policy.Lookup) (worked bool, err error) {
	switch action.Name {
	case "?":
		holds, err := action.Args[0].Eval(lookup)
		if err != nil {
			return false, err
		}
		return h.perform(action.Args[2-int(holds.Number)], lookup)
	case policy.List, "in_order", "first_of":
		for _, part := range action.Args {
			did, err := h.perform(part, lookup)
			worked = worked || did
			if err != nil || action.Name == "first_of" && did || action.Name == "in_order" && !did {
				return did, err
			}
		}
		return worked, nil
	}
	args := make([]policy.Value, len(action.Args))
	for i, arg := range action.Args {
		if args[i], err = arg.Eval(lookup); err != nil {
			return false, err
		}
	}
	effect, hasEffect := policy.EffectOf(action.Name, args)
	if hasEffect && slices.ContainsFunc(h.earlier, effect.Opposes) {
		return false, nil
	}
	if hasEffect {
		// The effect blocks later policies even if the action has nothing left to do.
		h.effects = append(h.effects, effect)
	}
	did, err := h.actuate(action.Name, args)
	if err != nil {
		return false, fmt.Errorf("%s: %w", action.Name, err)
	}
	if did != "" {
		h.done = append(h.done, did)
	}
	return did != "", nil
}

package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/managers/policy"
)

// handler handles one event for one manager.
type handler struct {
	*manager
	event message
	// earlier holds the effects of the policies that have run, which a later policy may not undo. effects holds the present
	// policy's.
	earlier, effects []policy.Effect
	done             []string
}

// handle runs the profile's policies for an event, by priority.
func (m *manager) handle(event message) {
	t := handler{manager: m, event: event}
	for _, p := range m.Model.Profiles[m.profile()] {
		if !slices.Contains(p.On, event.event) {
			continue
		}
		t.earlier, t.effects, t.done = append(t.earlier, t.effects...), nil, nil
		err := t.run(p)
		if len(t.done) > 0 {
			m.record(event.event, p.Name, strings.Join(t.done, "; "), false)
		}
		m.noteFault(event.event, p.Name, err)
	}
}

// run runs one policy. It takes neither branch unless every value that the policy names can be read.
func (t *handler) run(p *policy.Policy) error {
	lookup := t.lookup(t.event)
	for part := range p.Parts() {
		if part.IsLookup() {
			if _, err := part.Eval(lookup); err != nil {
				return err
			}
		}
	}
	action := p.Do
	if p.When != nil {
		holds, err := p.When.Eval(lookup)
		if err != nil {
			return err
		}
		if holds.Number == 0 {
			action = p.Else
		}
	}
	if action == nil {
		return nil
	}
	_, err := t.perform(action, lookup)
	return err
}

// perform reports whether an action had any effect.
func (t *handler) perform(action *policy.Expr, lookup policy.Lookup) (worked bool, err error) {
	switch action.Name {
	case "?":
		holds, err := action.Args[0].Eval(lookup)
		if err != nil {
			return false, err
		}
		return t.perform(action.Args[2-int(holds.Number)], lookup)
	case policy.List, "in_order", "first_of":
		for _, part := range action.Args {
			did, err := t.perform(part, lookup)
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
	if hasEffect && slices.ContainsFunc(t.earlier, effect.Opposes) {
		return false, nil
	}
	if hasEffect {
		// The effect blocks later policies even if the action has nothing left to do.
		t.effects = append(t.effects, effect)
	}
	did, err := t.actuate(action.Name, args)
	if err != nil {
		return false, fmt.Errorf("%s: %w", action.Name, err)
	}
	if did != "" {
		t.done = append(t.done, did)
	}
	return did != "", nil
}

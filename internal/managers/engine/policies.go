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
	h := handler{manager: m, event: event}
	for _, p := range m.engine.Model.Profiles[m.profile()] {
		if !slices.Contains(p.On, event.event) {
			continue
		}
		h.earlier, h.effects, h.done = append(h.earlier, h.effects...), nil, nil
		err := h.run(p)
		if len(h.done) > 0 {
			m.log.record(event.event, p.Name, strings.Join(h.done, "; "), false)
		}
		m.log.noteFault(event.event, p.Name, err)
	}
}

// run runs one policy. It takes neither branch unless every value that the policy names can be read.
func (h *handler) run(p *policy.Policy) error {
	lookup := h.lookup(h.event)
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
	_, err := h.perform(action, lookup)
	return err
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

package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/managers/policy"
)

// turn is the handling of one event by one manager.
type turn struct {
	*manager
	event message
	// earlier holds the pulls of the policies that have run, which a later one may not undo. pulls holds the present one's.
	earlier, pulls []policy.Pull
	done           []string
}

// handle runs the profile's policies for an event, by priority.
func (m *manager) handle(event message) {
	t := turn{manager: m, event: event}
	for _, p := range m.Model.Profiles[m.profile()] {
		if !slices.Contains(p.On, event.event) {
			continue
		}
		t.earlier, t.pulls, t.done = append(t.earlier, t.pulls...), nil, nil
		err := t.run(p)
		if len(t.done) > 0 {
			m.decide(event.event, p.Name, strings.Join(t.done, "; "), false)
		}
		m.noteFault(event.event, p.Name, err)
	}
}

// run takes neither branch unless all that the policy names can be read.
func (t *turn) run(p *policy.Policy) error {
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
func (t *turn) perform(action *policy.Expr, lookup policy.Lookup) (worked bool, err error) {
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
	pull, pulls := policy.PullOf(action.Name, args)
	if pulls && slices.ContainsFunc(t.earlier, pull.Opposes) {
		return false, nil
	}
	if pulls {
		// Even one with nothing left to do has had its say.
		t.pulls = append(t.pulls, pull)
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

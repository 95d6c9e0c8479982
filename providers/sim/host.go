package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// locks has a mutex for each node, since a command reads and writes several notes. It
// is not the provider's, because several providers may share one store.
var locks sync.Map

// lock takes the nodes in order, so that opposite migrations cannot deadlock.
func lock(nodes ...string) (unlock func()) {
	var held []*sync.Mutex
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		entry, _ := locks.LoadOrStore(node, new(sync.Mutex))
		mu := entry.(*sync.Mutex)
		mu.Lock()
		held = append(held, mu)
	}
	return func() {
		for _, mu := range held {
			mu.Unlock()
		}
	}
}

// host is what the notes say of a node's hypervisor. It is good while the node is locked.
type host struct {
	node   string
	up     bool
	guests map[string]guest
}

func guestsKey(node string) string { return "sim-guests/" + node }

func (p provider) loadHost(ctx context.Context, device fleet.Device) (host, error) {
	power, err := p.note(ctx, noteKey(device))
	if err != nil {
		return host{}, err
	}
	// A node that sim has never switched may have another kind of power, so it is taken to be on.
	h, now := host{node: device.Node, up: power == ""}, time.Now()
	if power != "" {
		m, err := parseMachine(power)
		if err != nil {
			return host{}, err
		}
		h.up = m.stateAt(now) == providers.On
	}
	if h.guests, err = p.savedGuests(ctx, device.Node); err != nil || h.guests != nil {
		return h, err
	}
	h.guests = map[string]guest{}
	var first guest
	// Power is saved only when it changes, so any note means that these have been stopped.
	if power == "" {
		// A start that every run agrees on, since a listing saves nothing.
		first.Since = time.Date(now.UTC().Year(), time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	for _, name := range device.Settings.Get("guests").TextList {
		h.guests[name] = first
	}
	return h, nil
}

// savedGuests returns nil for a node whose guests no command has changed.
func (p provider) savedGuests(ctx context.Context, node string) (map[string]guest, error) {
	note, err := p.note(ctx, guestsKey(node))
	if err != nil {
		return nil, err
	}
	return parseGuests(node, note)
}

func parseGuests(node, note string) (guests map[string]guest, _ error) {
	if note != "" && (json.Unmarshal([]byte(note), &guests) != nil || guests == nil) {
		return nil, fmt.Errorf("the simulated guests of %s are damaged, or were saved by a newer napctl", node)
	}
	return guests, nil
}

// editGuests applies edit to the guests as they are saved now, or to those of h if none are. The member of a
// migration's source changes the destination's guests, whose own member may be changing them too.
func (p provider) editGuests(ctx context.Context, h host, edit func(map[string]guest)) error {
	edited := func(note string) (string, error) {
		guests, err := parseGuests(h.node, note)
		if err != nil {
			return "", err
		}
		if guests == nil {
			guests = maps.Clone(h.guests)
		}
		edit(guests)
		text, err := json.Marshal(guests)
		return string(text), err
	}
	if err := p.notes.EditNote(ctx, guestsKey(h.node), edited); err != nil {
		return fmt.Errorf("saving the simulated guests: %w", err)
	}
	return nil
}

func (p provider) saveGuest(ctx context.Context, h host, name string, g guest) error {
	return p.editGuests(ctx, h, func(guests map[string]guest) { guests[name] = g })
}

// haltGuests shuts off all of a node's guests. It is called at every change of the node's power.
func (p provider) haltGuests(ctx context.Context, node string) error {
	saved, err := p.savedGuests(ctx, node)
	if !slices.ContainsFunc(slices.Collect(maps.Values(saved)), func(g guest) bool { return !g.Since.IsZero() }) {
		return err
	}
	return p.editGuests(ctx, host{node: node, guests: saved}, func(guests map[string]guest) {
		for name, g := range guests {
			guests[name] = g.halted()
		}
	})
}

// loadForCommand loads a host, and fails if the host is off or is set to fail the action.
func (p provider) loadForCommand(ctx context.Context, device fleet.Device, action string) (host, error) {
	h, err := p.loadHost(ctx, device)
	if err != nil {
		return h, err
	}
	if !h.up {
		return h, fmt.Errorf("%w: the simulated host %s is not on", providers.ErrUnreachable, h.node)
	}
	return h, injectedFailure(device, action)
}

func (h host) running(name string) (guest, error) {
	g, defined := h.guests[name]
	switch {
	case !defined:
		return g, fmt.Errorf("%w: %s has no guest %q", providers.ErrNoTarget, h.node, name)
	case !g.running():
		return g, fmt.Errorf("the guest %q is not running on %s", name, h.node)
	default:
		return g, nil
	}
}

func (h host) checkNotActive(name string) error {
	if h.guests[name].activeAt(time.Now()) {
		return fmt.Errorf("a guest %q is already active on %s", name, h.node)
	}
	return nil
}

// guest is a virtual machine that is defined on a host. Its JSON form is stored.
// Like a machine, it needs no write when a shutdown ends.
type guest struct {
	// Since is zero for a guest that is shut off. Used is its CPU time until then.
	Since time.Time     `json:"since,omitzero"`
	Used  time.Duration `json:"used,omitzero"`
	// Stops is when a shutdown ends.
	Stops time.Time `json:"stops,omitzero"`
	Quota int64     `json:"quota,omitzero"`
}

func (g guest) running() bool { return !g.Since.IsZero() && g.Stops.IsZero() }

func (g guest) activeAt(now time.Time) bool { return g.running() || now.Before(g.Stops) }

func (g guest) halted() guest { return guest{Quota: g.Quota} }

func (g guest) startedAt(now time.Time) guest { return guest{Since: now, Quota: g.Quota} }

func (g guest) cpuTimeAt(now time.Time, load int64) time.Duration {
	if g.Quota > 0 {
		load = min(load, g.Quota)
	}
	return g.Used + max(now.Sub(g.Since), 0)/1000*time.Duration(load)
}

func (g guest) reportAt(now time.Time, name string, load int64) providers.Guest {
	report := providers.Guest{Name: name, Active: g.activeAt(now), Running: g.running(), Quota: g.Quota}
	if report.Active {
		report.CPUTime = g.cpuTimeAt(now, load)
	}
	return report
}

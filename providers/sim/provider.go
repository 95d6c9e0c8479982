package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

type provider struct {
	notes providers.Notes
}

func (p provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	if fail := device.Settings.Get("fail").Text; fail == failStatus || fail == failLogin {
		return providers.Unknown, simulatedFailure(fail)
	}
	m, err := p.load(ctx, device)
	if err != nil {
		return providers.Unknown, err
	}
	return m.stateAt(time.Now()), nil
}

// Measure gives the block's watts, whatever the power.
func (provider) Measure(_ context.Context, device fleet.Device) (m providers.Measurement, _ error) {
	if device.Settings.Has("watts") {
		m.Draw = new(fleet.Milliwatts(1000 * device.Settings.Get("watts").Int))
	}
	return m, nil
}

func (p provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if !device.Offers(op) {
		return fmt.Errorf("a simulated device has no operation %q", op)
	}
	// Taken first, so that the store's latency is part of the delay and not added to it.
	now := time.Now()
	defer lock(device.Node)()
	before, err := p.load(ctx, device)
	if err != nil {
		return err
	}
	switch fail := device.Settings.Get("fail").Text; {
	case fail == failLogin, fail == failCommands, fail == failOn && op == fleet.PowerOn, fail == failOff && op != fleet.PowerOn:
		return simulatedFailure(fail)
	case fail == failHang, fail == failShutdown && op == fleet.Shutdown:
		return nil
	}
	after, changed := before.apply(op, now, device.Settings.Get("delay").Duration)
	if !changed {
		return nil
	}
	if err := p.haltGuests(ctx, device.Node); err != nil {
		return err
	}
	if err := p.notes.SetNote(ctx, noteKey(device), after.String()); err != nil {
		return fmt.Errorf("saving the simulated state: %w", err)
	}
	return nil
}

func (provider) Close() error { return nil }

func (p provider) note(ctx context.Context, key string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if p.notes == nil {
		return "", errors.New("a simulated device needs a state store, and none is open")
	}
	note, err := p.notes.Note(ctx, key)
	if err != nil {
		return "", fmt.Errorf("loading the simulated state: %w", err)
	}
	return note, nil
}

func (p provider) load(ctx context.Context, device fleet.Device) (machine, error) {
	note, err := p.note(ctx, noteKey(device))
	if err != nil {
		return machine{}, err
	}
	if note == "" {
		return machine{on: device.Settings.Get("initial").Text == "on"}, nil
	}
	return parseMachine(note)
}

func noteKey(device fleet.Device) string { return "sim/" + device.Node }

func simulatedFailure(fail string) error {
	if fail == failLogin {
		return fmt.Errorf("%w: simulated by fail = %q", providers.ErrRefused, fail)
	}
	return fmt.Errorf("simulated failure, from fail = %q", fail)
}

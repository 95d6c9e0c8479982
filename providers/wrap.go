package providers

import (
	"context"

	"github.com/napctl/napctl/fleet"
)

// wrapped runs each Read and Switch of a provider through one function.
type wrapped struct {
	Provider
	around func(ctx context.Context, c call) error
}

// call is a Read or a Switch that is ready to be made.
type call struct {
	device fleet.Device
	// lost is the Err of a secret that the call needs besides those of its device.
	lost error
	// isSwitch says that the call switches power.
	isSwitch bool
	run      func() error
}

func (w wrapped) Read(ctx context.Context, device fleet.Device) (State, error) {
	var state State
	err := w.around(ctx, call{device: device, run: func() (err error) {
		state, err = w.Provider.Read(ctx, device)
		return err
	}})
	if err != nil {
		return Unknown, err
	}
	return state, nil
}

func (w wrapped) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	return w.around(ctx, call{device: device, isSwitch: true, run: func() error { return w.Provider.Switch(ctx, device, op) }})
}

// Package modbus is a provider for relay boards that speak Modbus TCP.
// Each relay is a coil, which is Modbus's word for a bit that can be read and written.
package modbus

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Kind returns the provider of power "modbus" blocks.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{
			Name: "modbus",
			Attributes: []fleet.Attribute{
				{Name: "address", Type: fleet.TypeText, Required: true},
				{Name: "coil", Type: fleet.TypeInt, Required: true},
				{Name: "timeout", Type: fleet.TypeDuration},
			},
			Describe: describe,
		},
		New: func(providers.Env) providers.Provider { return provider{} },
		// Each call makes a connection, and a small board accepts only a few.
		Parallel: 4,
		Poll:     250 * time.Millisecond,
	}
}

// relay is what one power block refers to.
type relay struct {
	board   providers.Endpoint
	coil    uint16
	timeout time.Duration
}

func parseRelay(settings fleet.Settings) (relay, error) {
	p := providers.SettingsParser{Settings: settings}
	board, _ := p.Endpoint("address", 502)
	coil := p.Get("coil").Int
	if coil < 0 || coil > math.MaxUint16 {
		p.Reject("coil", "must be from 0 to 65535")
	}
	timeout := p.Duration("timeout", 3*time.Second)
	return relay{board, uint16(coil), timeout}, p.Err()
}

// describe runs when the configuration is loaded, and does no I/O.
func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	r, err := parseRelay(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{
		// napctl refuses two nodes with the same Identity.
		Identity: fmt.Sprintf("%s coil %d", r.board.Identity(), r.coil),
		Host:     r.board.IdentityHost(),
		// A relay cannot ask a machine to shut down.
		Operations: []fleet.Operation{fleet.PowerOn, fleet.Cut},
		Idempotent: true,
	}, nil
}

type provider struct{}

func (provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	r, err := parseRelay(device.Settings)
	if err != nil {
		return providers.Unknown, err
	}
	const oneCoil, oneByte = 1, 1
	answer, err := r.call(ctx, r.request(readCoils, oneCoil))
	switch {
	case err != nil:
		return providers.Unknown, err
	case bytes.Equal(answer, []byte{readCoils, oneByte, 1}):
		return providers.On, nil
	case bytes.Equal(answer, []byte{readCoils, oneByte, 0}):
		return providers.Off, nil
	}
	// An answer that is not understood is never Off.
	return providers.Unknown, fmt.Errorf("%s answered [% x], which is neither on nor off", r.board, answer)
}

var coilValues = map[fleet.Operation]uint16{fleet.PowerOn: 0xff00, fleet.Cut: 0}

func (provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	value, isOffered := coilValues[op]
	if !isOffered {
		return fmt.Errorf("a relay has no operation %q", op)
	}
	r, err := parseRelay(device.Settings)
	if err != nil {
		return err
	}
	request := r.request(writeCoil, value)
	answer, err := r.call(ctx, request)
	// A board confirms a write by repeating the request.
	if err == nil && !bytes.Equal(answer, request) {
		return fmt.Errorf("%w: %s answered [% x]", providers.ErrUnconfirmed, r.board, answer)
	}
	return err
}

// Close has nothing to do, because no connection outlives its call.
func (provider) Close() error { return nil }

package providers

import (
	"context"
	"errors"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
)

// Meter is a Provider whose devices may have sensors.
type Meter interface {
	// Measure changes nothing. A sensor that the device lacks is no error.
	Measure(ctx context.Context, device fleet.Device) (Measurement, error)
}

// Measurement has nil for what a device does not report.
type Measurement struct {
	Draw         *fleet.Milliwatts
	InletCelsius *float64
	// DrawSensor and InletSensor tell a person where each figure comes from.
	DrawSensor, InletSensor string `json:"-"`
	// Searching says that the device has more sensors to look through, and that the next call goes on with that.
	Searching bool `json:"-"`
}

// Discoverer is a Provider whose kind has DiscoveredBy.
type Discoverer interface {
	// Discover lists every device that has all of the tags with just those values,
	// that napctl may switch, and that is reached with the same settings as example.
	// After any failure it returns no list, since a part would pass for the whole.
	Discover(ctx context.Context, example fleet.Device, tags map[string]string) ([]fleet.FoundDevice, error)
}

// Measure returns nothing for a provider that is no Meter.
func (w wrapped) Measure(ctx context.Context, device fleet.Device) (m Measurement, err error) {
	meter, isMeter := w.Provider.(Meter)
	if !isMeter {
		return m, nil
	}
	err = w.around(ctx, call{device: device, run: func() (err error) {
		m, err = meter.Measure(ctx, device)
		return err
	}})
	return m, err
}

func (w wrapped) Discover(ctx context.Context, example fleet.Device, tags map[string]string) (found []fleet.FoundDevice, err error) {
	discoverer, isDiscoverer := w.Provider.(Discoverer)
	if !isDiscoverer {
		return nil, errors.ErrUnsupported
	}
	err = w.around(ctx, call{device: example, run: func() (err error) {
		found, err = discoverer.Discover(ctx, example, tags)
		return err
	}})
	return found, err
}

// Recipient is a Provider whose devices' power is reported to it.
type Recipient interface {
	// Report is what Read gives from now on.
	Report(ctx context.Context, device fleet.Device, power fleet.Power) error
}

// Report returns errors.ErrUnsupported for a provider that is no Recipient.
func (w wrapped) Report(ctx context.Context, device fleet.Device, power fleet.Power) error {
	recipient, isRecipient := w.Provider.(Recipient)
	if !isRecipient {
		return errors.ErrUnsupported
	}
	// Only the innermost wrapper looks, since only it knows whether the provider takes reports.
	if _, isWrapper := recipient.(wrapped); !isWrapper && device.Settings.Err() != nil {
		return fault.Mark(device.Settings.Err(), ErrLocal)
	}
	return recipient.Report(ctx, device, power)
}

// Identifier is a Provider whose devices can tell which machine they are, whatever their address.
type Identifier interface {
	// Identify returns a text that stays the same for as long as the machine does, such as its UUID.
	// It returns "" for a device that has none, and changes nothing. It may answer from the last Read of the device.
	Identify(ctx context.Context, device fleet.Device) (string, error)
}

// Identify returns "" for a provider that is no Identifier.
func (w wrapped) Identify(ctx context.Context, device fleet.Device) (machine string, err error) {
	identifier, isIdentifier := w.Provider.(Identifier)
	if !isIdentifier {
		return "", nil
	}
	err = w.around(ctx, call{device: device, run: func() (err error) {
		machine, err = identifier.Identify(ctx, device)
		return err
	}})
	return machine, err
}

// StartWatcher is a Provider whose devices can give up on a start that they have accepted.
type StartWatcher interface {
	// StartFailure is called when a device reads as Off while a start may be under way. If the device has given up on
	// the last PowerOn that this provider sent it, it returns the device's reason, once. In doubt it returns "".
	StartFailure(ctx context.Context, device fleet.Device) string
}

// StartFailure returns "" for a provider that is no StartWatcher.
func (w wrapped) StartFailure(ctx context.Context, device fleet.Device) string {
	if watcher, isWatcher := w.Provider.(StartWatcher); isWatcher {
		return watcher.StartFailure(ctx, device)
	}
	return ""
}

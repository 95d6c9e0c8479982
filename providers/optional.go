package providers

import (
	"context"
	"fmt"

	"github.com/napctl/napctl/fleet"
)

// Meter is an optional interface for a provider whose devices may have sensors.
type Meter interface {
	// Measure reads the sensors, and changes nothing. A sensor that the device lacks is not an error.
	Measure(ctx context.Context, device fleet.Device) (Measurement, error)
}

// Measurement is a reading of a device's sensors. A value is nil if the device does not report it.
type Measurement struct {
	Draw         *fleet.Milliwatts
	InletCelsius *float64
	// DrawSensor and InletSensor tell a person where each value comes from.
	DrawSensor, InletSensor string `json:"-"`
	// Searching is true if the provider has not yet looked through all of the device's sensors, and will go on at the next call.
	Searching bool `json:"-"`
}

// Inspector is an optional interface for a provider that can describe a device, for `napctl probe` and `napctl validate --connect`.
type Inspector interface {
	// Inspect changes nothing. With an error, it also returns what it had found until then.
	Inspect(ctx context.Context, device fleet.Device) (Inspection, error)
}

// Inspection is a description of a device. It must hold no secret.
type Inspection struct {
	Facts []Fact
	// Warnings say what will make one of the device's Operations fail, and what to do about it.
	Warnings []string
}

// Fact is something for a person to read, such as the device's "firmware".
type Fact struct{ Name, Value string }

// Add adds a fact, unless its value is empty.
func (i *Inspection) Add(name, value string) {
	if value != "" {
		i.Facts = append(i.Facts, Fact{name, value})
	}
}

// Warnf adds a warning.
func (i *Inspection) Warnf(format string, args ...any) {
	i.Warnings = append(i.Warnings, fmt.Sprintf(format, args...))
}

// Identifier is an optional interface for a provider whose devices can tell which machine they are, whatever their address.
type Identifier interface {
	// Identify returns a text that stays the same for the life of the machine, such as its UUID, or "" if there is none.
	// It changes nothing, and may answer from the last Read of the device.
	Identify(ctx context.Context, device fleet.Device) (string, error)
}

// StartWatcher is an optional interface for a provider whose devices can accept a start and then give up on it.
type StartWatcher interface {
	// StartFailure is called when a device reads as Off while a start may be under way. If the device has given up on the
	// last PowerOn that this provider sent, StartFailure returns the device's reason, once. When in doubt, it returns "".
	StartFailure(ctx context.Context, device fleet.Device) string
}

// Discoverer is the interface of a provider whose kind sets DiscoveredBy.
type Discoverer interface {
	// Discover lists every device that has all of the tags with exactly those values, that napctl may switch, and that is
	// reached with the same settings as example. With an error it returns no list, since a partial list would look complete.
	Discover(ctx context.Context, example fleet.Device, tags map[string]string) ([]fleet.FoundDevice, error)
}

// Recipient is an optional interface for a provider that is told a device's power, by `napctl mark`.
type Recipient interface {
	// Report sets the power that Read returns from now on.
	Report(ctx context.Context, device fleet.Device, power fleet.Power) error
}

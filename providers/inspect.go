package providers

import (
	"context"
	"fmt"

	"github.com/napctl/napctl/fleet"
)

// Inspector is a Provider that can describe a device, for `napctl probe` and `napctl validate --connect`.
type Inspector interface {
	// Inspect changes nothing. After an error it returns what it had found until then.
	Inspect(ctx context.Context, device fleet.Device) (Inspection, error)
}

// Inspection is what a device says of itself. It holds no secret.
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

// Inspect finds nothing for a provider that is no Inspector.
func (w wrapped) Inspect(ctx context.Context, device fleet.Device) (found Inspection, err error) {
	inspector, isInspector := w.Provider.(Inspector)
	if !isInspector {
		return found, nil
	}
	err = w.around(ctx, call{device: device, run: func() (err error) {
		found, err = inspector.Inspect(ctx, device)
		return err
	}})
	return found, err
}

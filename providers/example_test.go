package providers_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/sim"
)

// notes stands in for the state store. One goroutine uses it, so it has no lock.
type notes map[string]string

func (n notes) Note(_ context.Context, key string) (string, error) { return n[key], nil }

func (n notes) SetNote(_ context.Context, key, text string) error {
	n[key] = text
	return nil
}

// A command that is taken has not yet succeeded: poll until the device says so.
func Example() {
	kind := sim.Kind()
	settings := fleet.Settings{"delay": {Duration: 30 * time.Millisecond}}
	info, err := kind.Describe(settings)
	if err != nil {
		log.Fatal(err)
	}
	device := fleet.Device{Node: "worker1", Kind: kind.Name, Settings: settings, DeviceInfo: info}

	provider := kind.Open(providers.Env{Notes: notes{}})
	defer provider.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	state, err := provider.Read(ctx, device)
	fmt.Println(state, err)
	err = provider.Switch(ctx, device, fleet.PowerOn)
	for err == nil && state != providers.On {
		time.Sleep(kind.Poll)
		state, err = provider.Read(ctx, device)
	}
	fmt.Println(state, err)
	// Output:
	// off <nil>
	// on <nil>
}

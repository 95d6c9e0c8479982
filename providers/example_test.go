package providers_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/sim"
	"github.com/napctl/napctl/state"
)

// A command that is taken has not yet succeeded: poll until the device says so.
func Example() {
	kind := sim.Kind()
	settings := fleet.Settings{"delay": {Duration: 30 * time.Millisecond}}
	info, err := kind.Describe(settings)
	if err != nil {
		log.Fatal(err)
	}
	device := fleet.Device{Node: "worker1", Kind: kind.Name, Settings: settings, DeviceInfo: info}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// A simulated device keeps its power in the store.
	dir, err := os.MkdirTemp("", "sim")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	store, err := state.Open(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	provider := kind.Open(providers.Env{Notes: store})
	defer provider.Close()

	power, err := provider.Read(ctx, device)
	fmt.Println(power, err)
	err = provider.Switch(ctx, device, fleet.PowerOn)
	for err == nil && power != providers.On {
		time.Sleep(kind.Poll)
		power, err = provider.Read(ctx, device)
	}
	fmt.Println(power, err)
	// Output:
	// off <nil>
	// on <nil>
}

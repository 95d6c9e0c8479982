package providers_test

import (
	"context"
	"errors"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// untouchable panics at any call.
type untouchable struct {
	providers.Provider
	providers.Hypervisor
	providers.Meter
	providers.Discoverer
	providers.Identifier
	providers.Recipient
}

func errorOf[T any](_ T, err error) error { return err }

func TestNothingIsTriedWithoutASecret(t *testing.T) {
	ctx, lost := context.Background(), fleet.LostSecret("the file is missing")
	p := providers.Kind{New: func(providers.Env) providers.Provider { return untouchable{} }}.Open(providers.Env{})
	h, whole := p.(providers.Hypervisor), fleet.Device{}
	for _, setting := range []*fleet.Setting{{Secret: lost}, {SecretMap: map[string]fleet.Secret{"A": fleet.NewSecret("a"), "B": lost}}} {
		device := fleet.Device{Settings: fleet.Settings{"secret": setting}}
		for call, err := range map[string]error{
			"Read":          errorOf(p.Read(ctx, device)),
			"Switch":        p.Switch(ctx, device, fleet.Cut),
			"Measure":       errorOf(p.(providers.Meter).Measure(ctx, device)),
			"Discover":      errorOf(p.(providers.Discoverer).Discover(ctx, device, nil)),
			"Identify":      errorOf(p.(providers.Identifier).Identify(ctx, device)),
			"Report":        p.(providers.Recipient).Report(ctx, device, fleet.On),
			"Guests":        errorOf(h.Guests(ctx, device)),
			"StartGuest":    h.StartGuest(ctx, device, "vm", fleet.Secret{}),
			"a definition":  h.StartGuest(ctx, whole, "vm", lost),
			"ShutDownGuest": h.ShutDownGuest(ctx, device, "vm"),
			"SetQuota":      h.SetQuota(ctx, device, "vm", 1),
			"Migrate from":  h.Migrate(ctx, device, whole, "vm"),
			"Migrate to":    h.Migrate(ctx, whole, device, "vm"),
		} {
			if !errors.Is(err, providers.ErrLocal) || !errors.Is(err, fleet.ErrSecretLost) || err.Error() != lost.Err().Error() {
				t.Errorf("%s: got %v", call, err)
			}
		}
	}
}

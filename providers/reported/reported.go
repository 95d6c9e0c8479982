// Package reported is the provider for a node whose power only something else
// knows, such as a monitoring system, which passes it on with `napctl mark`.
package reported

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Kind returns the reported provider, which needs Env.Notes.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{
			Name:       "reported",
			Attributes: []fleet.Attribute{{Name: "max_age", Type: fleet.TypeDuration}},
			Describe: func(settings fleet.Settings) (fleet.DeviceInfo, error) {
				p := providers.SettingsParser{Settings: settings}
				p.Duration("max_age", 0)
				return fleet.DeviceInfo{}, p.Err()
			},
		},
		New:      func(env providers.Env) providers.Provider { return provider{env.Notes} },
		Parallel: 4096,
		Poll:     250 * time.Millisecond,
	}
}

var errNoStore = errors.New("a reported device needs a state store, and none is open")

type provider struct{ notes providers.Notes }

func key(device fleet.Device) string { return "reported/" + device.Node }

func (p provider) Report(ctx context.Context, device fleet.Device, power fleet.Power) error {
	if p.notes == nil {
		return errNoStore
	}
	return p.notes.SetNote(ctx, key(device), power.String()+" "+time.Now().UTC().Format(time.RFC3339Nano))
}

func (p provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	if p.notes == nil {
		return providers.Unknown, errNoStore
	}
	note, err := p.notes.Note(ctx, key(device))
	if err = errors.Join(err, ctx.Err()); err != nil {
		return providers.Unknown, err
	}
	word, when, _ := strings.Cut(note, " ")
	at, err := time.Parse(time.RFC3339Nano, when)
	state := map[string]providers.State{"on": providers.On, "off": providers.Off}[word]
	if err != nil || state == providers.Unknown {
		return providers.Unknown, errors.New("its power has not been reported; `napctl mark` does that")
	}
	if most := device.Settings.Get("max_age").Duration; most > 0 && time.Since(at) > most {
		return providers.Unknown, fmt.Errorf("its last report is older than its max_age of %s", most)
	}
	return state, nil
}

func (provider) Switch(context.Context, fleet.Device, fleet.Operation) error {
	return errors.New("a reported device cannot be switched")
}

func (provider) Close() error { return nil }

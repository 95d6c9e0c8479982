// Package tcp is the provider that takes a node's status from whether one of
// its ports accepts a connection.
package tcp

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const (
	defaultTimeout = 3 * time.Second
	// A port closes well before the disks are safe.
	settle = time.Minute
)

// Kind returns the tcp provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{
			Name: "tcp",
			Attributes: []fleet.Attribute{
				{Name: "address", Type: fleet.TypeText, Required: true},
				{Name: "timeout", Type: fleet.TypeDuration},
			},
			Describe: func(settings fleet.Settings) (fleet.DeviceInfo, error) {
				_, _, err := parse(settings)
				return fleet.DeviceInfo{Settle: settle}, err
			},
		},
		New: func(providers.Env) providers.Provider {
			return provider{lookup: net.DefaultResolver.LookupNetIP, dial: new(net.Dialer).DialContext, checkLink: checkLink}
		},
		// Every node that is off may take a whole timeout.
		Parallel: 1024,
		Poll:     time.Second,
	}
}

func parse(settings fleet.Settings) (providers.Endpoint, time.Duration, error) {
	p := providers.SettingsParser{Settings: settings}
	address, isGood := p.Endpoint("address", 0)
	if isGood && address.Port == 0 {
		p.Reject("address", `must have a port, as in "nas.example.org:22"`)
	}
	timeout := p.Duration("timeout", defaultTimeout)
	return address, timeout, p.Err()
}

func (provider) Switch(context.Context, fleet.Device, fleet.Operation) error {
	return errors.New("a tcp block gives a status, and switches nothing")
}

func (provider) Close() error { return nil }

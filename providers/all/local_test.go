package all_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/all"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

func TestANameThatDoesNotResolveIsALocalFault(t *testing.T) {
	if testing.Short() {
		t.Skip("this waits out a silent name server for each provider")
	}
	name, secret := testkit.Text("bmc.invalid:623"), testkit.Secret(providertest.Canary)
	timeout := testkit.Duration(300 * time.Millisecond)
	login := fleet.Settings{"address": name, "username": secret, "password": secret, "timeout": timeout}
	settings := map[string]fleet.Settings{
		"ipmi": login, "redfish": login, "tcp": {"address": name, "timeout": timeout},
		"snmp": {"address": name, "community": secret, "model": testkit.Text("apc"), "outlet": testkit.Int(1), "timeout": timeout},
	}
	// The name server is on loopback, so no question leaves this machine.
	usual, servers := net.DefaultResolver, []string{udptest.Unused(t), udptest.Silent(t).Address}
	t.Cleanup(func() { net.DefaultResolver = usual })
	for _, server := range servers {
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			// net.Dial would read the resolver, from a lookup that outlives the test.
			return net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(server)))
		}}
		for _, kind := range all.Kinds() {
			if settings[kind.Name] == nil {
				continue
			}
			p, device := kind.Open(providers.Env{}), providertest.Device(t, kind, "node", settings[kind.Name])
			_, err := p.Read(t.Context(), device)
			errs := []error{err}
			for _, op := range device.Operations {
				errs = append(errs, p.Switch(t.Context(), device, op))
			}
			for _, err := range errs {
				if !errors.Is(err, providers.ErrLocal) || !errors.Is(err, providers.ErrUnreachable) {
					t.Errorf("%s: got %v, want ErrLocal and ErrUnreachable", kind.Name, err)
				}
			}
		}
	}
}

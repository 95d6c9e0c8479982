package tcp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

func at(address string) fleet.Settings { return fleet.Settings{"address": testkit.Text(address)} }

// port is a loopback port that is open while its machine is on.
func port(t *testing.T) providertest.Target {
	var listener net.Listener
	address := peer.ReserveAddress(t)
	set := func(t testing.TB, on bool) {
		if listener != nil {
			_, listener = listener.Close(), nil
		}
		if !on {
			return
		}
		var err error
		if listener, err = net.Listen("tcp", address); err != nil {
			t.Fatal(err)
		}
	}
	set(t, true)
	t.Cleanup(func() { set(t, false) })
	return providertest.Target{
		Settings: testkit.With(at(address), fleet.Settings{"timeout": testkit.Duration(time.Minute)}),
		IsOn:     func(testing.TB) bool { return listener != nil },
		SetOn:    set,
	}
}

func TestConformance(t *testing.T) {
	providertest.Run(t, providertest.Fixture{
		Kind: Kind(), Targets: []providertest.Target{port(t), port(t)}, Anonymous: true, StatusOnly: true,
	})
}

// silence stands for a host that never answers.
const silence = syscall.Errno(1 << 12)

// network gives a name one address for each outcome, where 0 accepts. It opens no socket.
func network(outcomes ...syscall.Errno) provider {
	return provider{
		lookup: func(context.Context, string, string) (ips []netip.Addr, _ error) {
			for i := range outcomes {
				ips = append(ips, netip.AddrFrom4([4]byte{127, 0, 1, byte(i)}))
			}
			return ips, nil
		},
		dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			switch outcome := outcomes[netip.MustParseAddrPort(address).Addr().As4()[3]]; outcome {
			case 0:
				conn, _ := net.Pipe()
				return conn, nil
			case silence:
				<-ctx.Done()
				return nil, ctx.Err()
			default:
				return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", outcome)}
			}
		},
		checkLink: func(netip.AddrPort) error { return nil },
	}
}

func TestOnlyTheHostsFailureIsOff(t *testing.T) {
	unplugged, nameless := network(silence), network(syscall.ECONNREFUSED)
	unplugged.checkLink = func(netip.AddrPort) error { return errors.New("no link") }
	nameless.lookup = func(ctx context.Context, _, _ string) ([]netip.Addr, error) {
		<-ctx.Done()
		return nil, &net.DNSError{IsTimeout: true}
	}
	for name, c := range map[string]struct {
		provider
		want providers.State
		// hurry is the caller's deadline.
		hurry time.Duration
	}{
		"refused":                 {network(syscall.ECONNREFUSED), providers.Off, time.Hour},
		"silent":                  {network(silence), providers.Off, time.Hour},
		"no route to the host":    {network(syscall.EHOSTUNREACH), providers.Off, time.Hour},
		"one address answers":     {network(silence, syscall.ENETUNREACH, 0), providers.On, time.Hour},
		"one address is in doubt": {network(syscall.ENETUNREACH, syscall.ECONNREFUSED), providers.Unknown, time.Hour},
		"our network is down":     {network(syscall.ENETDOWN), providers.Unknown, time.Hour},
		"no file descriptors":     {network(syscall.EMFILE), providers.Unknown, time.Hour},
		"our firewall":            {network(syscall.EPERM), providers.Unknown, time.Hour},
		"our cable is out":        {unplugged, providers.Unknown, time.Hour},
		"a silent name server":    {nameless, providers.Unknown, time.Hour},
		"the caller's deadline":   {network(silence), providers.Unknown, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.hurry)
			defer cancel()
			got, err := c.Read(ctx, providertest.Device(t, Kind(), "nas", at("nas:22")))
			if got != c.want || errors.Is(err, providers.ErrUnreachable) != (got == providers.Unknown) {
				t.Errorf("%s: Read = %v, %v; want %v", name, got, err, c.want)
			}
		})
	}
}

func TestLoopbackHasALink(t *testing.T) {
	if err := checkLink(netip.MustParseAddrPort(port(t).Settings.Get("address").Text)); err != nil {
		t.Error(err)
	}
}

func TestSettings(t *testing.T) {
	if got := providertest.Device(t, Kind(), "nas", at("[::1]:22")).Settle; got != time.Minute {
		t.Errorf("Settle = %v", got)
	}
	for _, address := range []string{"nas", "::1", "nas:ssh", "0.0.0.0:22", ""} {
		if got := testkit.InvalidAttributes(t, Kind(), at(address)); !slices.Equal(got, []string{"address"}) {
			t.Errorf("%q has faults in %v", address, got)
		}
	}
}

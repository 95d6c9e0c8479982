// Package wol is the provider that starts a machine with a Wake-on-LAN packet.
package wol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
)

// Nothing acknowledges a packet, and a spare one does no harm.
const copies = 3

// Kind returns the wol provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "wol", Attributes: attributes, Describe: describe},
		New:          func(providers.Env) providers.Provider { return provider{} },
		Parallel:     64,
		Poll:         250 * time.Millisecond,
	}
}

type provider struct{}

func (provider) Read(context.Context, fleet.Device) (providers.State, error) {
	return providers.Unknown, errors.New("a wol block gives no status")
}

func (provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if op != fleet.PowerOn {
		return fmt.Errorf("a wol block can only switch on, and has no operation %q", op)
	}
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	if err := ulimit.Run(ctx, ulimit.Socket, func() error { return t.wake(ctx) }); err != nil {
		// Nothing answers a packet, so every failure is one to send it.
		return fmt.Errorf("%s %w: %w", t.destination, providers.ErrUnreachable, fault.Mark(err, providers.ErrLocal))
	}
	return nil
}

func (provider) Close() error { return nil }

func (t target) wake(ctx context.Context) error {
	to, err := t.resolve(ctx)
	if err != nil {
		return err
	}
	network := "udp6"
	if to.Is4() {
		network = "udp4"
	}
	// Not connected, or a "port unreachable" for one copy would fail the next.
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(netip.AddrPortFrom(t.source, 0)))
	if err != nil {
		return fmt.Errorf("cannot send from its source: %w", err)
	}
	defer conn.Close()
	if err := ctx.Err(); err != nil {
		return err
	}
	packet := append(bytes.Repeat([]byte{0xff}, 6), bytes.Repeat(t.mac, 16)...)
	for range copies {
		if _, err := conn.WriteToUDPAddrPort(packet, netip.AddrPortFrom(to, t.destination.Port)); err != nil {
			return err
		}
	}
	trace.Printf(ctx, "wol", "sent %d packets for %s to %s", copies, t.mac, netip.AddrPortFrom(to, t.destination.Port))
	return nil
}

// resolve takes a name's IPv4 address, unless the source is IPv6.
func (t target) resolve(ctx context.Context) (netip.Addr, error) {
	if ip, err := netip.ParseAddr(t.destination.Host); err == nil {
		return ip, nil
	}
	family := "ip4"
	if t.source.Is6() {
		family = "ip6"
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, family, t.destination.Host)
	if err != nil {
		return netip.Addr{}, err
	}
	return ips[0].Unmap(), nil
}

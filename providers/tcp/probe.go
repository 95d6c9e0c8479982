package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

var errSilent = errors.New("no answer")

// provider holds the network as functions, since loopback cannot fail in most of the ways that matter here.
type provider struct {
	lookup    func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial      func(ctx context.Context, network, address string) (net.Conn, error)
	checkLink func(to netip.AddrPort) error
}

// Read reports Off only if the port is closed or silent at every address of the host.
func (p provider) Read(ctx context.Context, device fleet.Device) (state providers.State, err error) {
	err = providers.WithSocket(ctx, func() (err error) {
		state, err = p.read(ctx, device)
		return err
	})
	return state, err
}

func (p provider) read(ctx context.Context, device fleet.Device) (providers.State, error) {
	address, timeout, err := parse(device.Settings)
	if err != nil {
		return providers.Unknown, err
	}
	unknown := func(err error) (providers.State, error) {
		return providers.Unknown, fmt.Errorf("%s %w from this machine: %w", address, providers.ErrUnreachable, err)
	}
	ips, err := p.resolve(ctx, address.Host, timeout)
	if err != nil {
		return unknown(err)
	}

	// A timer and no deadline, so that the caller's deadline is not mistaken for a silent host.
	probing, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(timeout, func() { cancel(errSilent) }).Stop()
	type answer struct {
		state providers.State
		err   error
	}
	answers := make(chan answer, len(ips))
	for _, ip := range ips {
		go func() {
			state, err := p.probe(probing, netip.AddrPortFrom(ip.Unmap(), address.Port))
			answers <- answer{state, err}
		}()
	}
	for range ips {
		if a := <-answers; a.state == providers.On {
			return providers.On, nil
		} else if a.err != nil {
			err = a.err
		}
	}
	if err != nil {
		return unknown(err)
	}
	return providers.Off, nil
}

// resolve has its own timeout, so that a silent name server cannot pass for a silent host.
func (p provider) resolve(ctx context.Context, host string, timeout time.Duration) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.lookup(ctx, "ip", host)
}

func (p provider) probe(ctx context.Context, to netip.AddrPort) (providers.State, error) {
	began := time.Now()
	conn, err := p.dial(ctx, "tcp", to.String())
	trace.Exchange(ctx, "tcp", began, "connect to "+to.String(), "open", cmp.Or(context.Cause(ctx), err))
	switch {
	case err == nil:
		_ = conn.Close()
		return providers.On, nil
	case errors.Is(err, syscall.ECONNREFUSED):
		return providers.Off, nil
	case errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errSilent),
		errors.Is(err, syscall.ETIMEDOUT), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.EHOSTDOWN):
		if err = p.checkLink(to); err == nil {
			return providers.Off, nil
		}
		err = fault.Mark(err, providers.ErrLocal)
	}
	return providers.Unknown, err
}

// checkLink fails if this machine's interface towards the host is down. With a
// cable pulled the routes remain, and every host seems silent.
func checkLink(to netip.AddrPort) error {
	// This sends nothing, and only asks the routing table.
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return err
	}
	defer conn.Close()
	source := conn.LocalAddr().(*net.UDPAddr).IP
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Flags&net.FlagRunning == 0 {
			continue
		}
		addresses, err := link.Addrs()
		if err != nil {
			return err
		}
		for _, address := range addresses {
			if network, isIP := address.(*net.IPNet); isIP && network.IP.Equal(source) {
				return nil
			}
		}
	}
	return fmt.Errorf("the interface with the address %s has no link", source)
}

package sim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

var _ providers.Hypervisor = provider{}

func loadOf(device fleet.Device) int64 { return int64(device.Settings.Get("load").Int) }

func delayOf(device fleet.Device) time.Duration { return device.Settings.Get("delay").Duration }

func (p provider) Guests(ctx context.Context, device fleet.Device) ([]providers.Guest, error) {
	if err := injectedFailure(device, failList); err != nil {
		return nil, err
	}
	defer lock(device.Node)()
	h, err := p.loadHost(ctx, device)
	if err != nil {
		return nil, err
	}
	var guests []providers.Guest
	now := time.Now()
	for _, name := range slices.Sorted(maps.Keys(h.guests)) {
		guests = append(guests, h.guests[name].reportAt(now, name, loadOf(device)))
	}
	return guests, nil
}

// change lets f change one guest of a host, and saves that guest.
func (p provider) change(ctx context.Context, device fleet.Device, name, action string, f func(host) error) error {
	defer lock(device.Node)()
	h, err := p.loadForCommand(ctx, device, action)
	if err == nil {
		err = f(h)
	}
	if err != nil {
		return err
	}
	return p.saveGuest(ctx, h, name, h.guests[name])
}

func (p provider) StartGuest(ctx context.Context, device fleet.Device, name string, _ fleet.Secret) error {
	if err := sleep(ctx, delayOf(device)); err != nil {
		return err
	}
	return p.change(ctx, device, name, failStart, func(h host) error {
		if err := h.checkNotActive(name); err != nil {
			return err
		}
		h.guests[name] = h.guests[name].startedAt(time.Now())
		return nil
	})
}

func (p provider) ShutDownGuest(ctx context.Context, device fleet.Device, name string) error {
	return p.change(ctx, device, name, failStop, func(h host) error {
		now := time.Now()
		if now.Before(h.guests[name].Stops) {
			return nil
		}
		g, err := h.running(name)
		if err == nil && device.Settings.Get("fail").Text != failShutdown {
			g.Stops = now.Add(delayOf(device))
			h.guests[name] = g
		}
		return err
	})
}

func (p provider) SetQuota(ctx context.Context, device fleet.Device, name string, quota int64) error {
	if quota < 0 {
		return errors.New("a quota must not be negative")
	}
	return p.change(ctx, device, name, failQuota, func(h host) error {
		g, err := h.running(name)
		if err == nil {
			now := time.Now()
			h.guests[name] = guest{Since: now, Used: g.cpuTimeAt(now, loadOf(device)), Quota: quota}
		}
		return err
	})
}

func (p provider) Migrate(ctx context.Context, from, to fleet.Device, name string) error {
	if err := sleep(ctx, max(delayOf(from), delayOf(to))); err != nil {
		return err
	}
	defer lock(from.Node, to.Node)()
	source, err := p.loadForCommand(ctx, from, failMigrate)
	if err != nil {
		return err
	}
	g, err := source.running(name)
	if err != nil {
		return err
	}
	destination, err := p.loadForCommand(ctx, to, failMigrate)
	if errors.Is(err, providers.ErrRefused) {
		// Without ErrRefused, which would make napctl stop using the source's account.
		return errors.New(to.Node + ": " + err.Error())
	}
	if err == nil {
		err = destination.checkNotActive(name)
	}
	if err != nil {
		return err
	}
	return p.move(context.WithoutCancel(ctx), source, destination, name, g)
}

// move writes in an order that no interruption can turn into a guest that is lost, or runs twice.
func (p provider) move(ctx context.Context, source, destination host, name string, g guest) error {
	if err := p.saveGuest(ctx, destination, name, g.halted()); err != nil {
		return err
	}
	if err := p.editGuests(ctx, source, func(guests map[string]guest) { delete(guests, name) }); err != nil {
		return err
	}
	return p.saveGuest(ctx, destination, name, g.startedAt(time.Now()))
}

func sleep(ctx context.Context, delay time.Duration) error {
	wait.For(ctx, delay)
	return ctx.Err()
}

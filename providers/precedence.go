package providers

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/wait"
)

// ErrGaveWay is the cause with which the context of a Measure ends when another call needs the device. The provider
// should then keep its session open for that call. Measure is called again afterwards.
var ErrGaveWay = errors.New("the device is needed for something else")

// precedence makes the reading of sensors give way to every other call to the same endpoint, so that a slow sensor delays no switch.
type precedence struct {
	mu        sync.Mutex
	endpoints map[string]*endpointUse
}

type endpointUse struct {
	// urgent counts the other calls that are under way.
	urgent    int
	measuring map[context.Context]context.CancelCauseFunc
}

// useOf must be called with mu held. Devices that share an endpoint share an Account.
func (p *precedence) useOf(device fleet.Device) *endpointUse {
	key := cmp.Or(device.Account, device.Node)
	if p.endpoints == nil {
		p.endpoints = map[string]*endpointUse{}
	}
	if p.endpoints[key] == nil {
		p.endpoints[key] = &endpointUse{}
	}
	return p.endpoints[key]
}

func (p *precedence) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// takeOver ends the measurements of a device's endpoint, and holds new ones back until done is called.
func (p *precedence) takeOver(device fleet.Device) (done func()) {
	var use *endpointUse
	p.locked(func() {
		use = p.useOf(device)
		use.urgent++
		for _, cancel := range use.measuring {
			cancel(ErrGaveWay)
		}
	})
	return func() { p.locked(func() { use.urgent-- }) }
}

// whenFree calls measure until it ends without having given way.
func (p *precedence) whenFree(ctx context.Context, device fleet.Device, measure func(context.Context) error) error {
	const lookEvery = 20 * time.Millisecond
	for {
		attempt, cancel := context.WithCancelCause(ctx)
		var use *endpointUse
		p.locked(func() {
			use = p.useOf(device)
			if use.measuring == nil {
				use.measuring = map[context.Context]context.CancelCauseFunc{}
			}
			use.measuring[attempt] = cancel
			if use.urgent > 0 {
				cancel(ErrGaveWay)
			}
		})
		err := context.Cause(attempt)
		if err == nil {
			err = measure(attempt)
		}
		gaveWay := err != nil && errors.Is(context.Cause(attempt), ErrGaveWay)
		p.locked(func() { delete(use.measuring, attempt) })
		cancel(nil)
		if !gaveWay || !wait.For(ctx, lookEvery) {
			return err
		}
	}
}

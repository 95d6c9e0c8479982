// Package http is the provider for smart plugs, and for anything else that is read and switched by HTTP requests.
package http

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/jsonpath"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

// shortAnswer is the length up to which an answer is quoted. A longer one may have the device's other credentials in it.
const shortAnswer = 100

// Kind returns the "http" provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "http", Attributes: attributes(), Describe: describe},
		New: func(env providers.Env) providers.Provider {
			return &provider{clients: httpdevice.Factory{Topic: "http", Dir: env.Dir}}
		},
		Parallel: 1024,
		Poll:     time.Second,
	}
}

type provider struct {
	clients httpdevice.Factory
	// takesBasic has the endpoints that have accepted basic authentication, and so need not be asked how to log in.
	takesBasic sync.Map
}

// withReply makes the request that an attribute describes, and passes a successful reply to take.
func (p *provider) withReply(ctx context.Context, device fleet.Device, name string, take func(*client, httpdevice.Reply) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	if !t.Has(name) {
		return fmt.Errorf("the power block has no %s request", name)
	}
	err = providers.WithSocket(ctx, func() error {
		c, err := p.newClient(t)
		if err != nil {
			return err
		}
		defer c.Close()
		reply, err := c.send(ctx, name)
		if err != nil {
			return err
		}
		return take(c, reply)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", t.endpoint, err)
	}
	return nil
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (state providers.State, err error) {
	err = p.withReply(ctx, device, "status", func(c *client, reply httpdevice.Reply) error {
		switch value, err := valueAt(c.statePath, reply); {
		case err != nil && len(reply.Body) <= shortAnswer:
			return fmt.Errorf("%s; it is %s; check status, state_path and the login", c.Quote(err.Error()), c.Quote(string(reply.Body)))
		case err != nil:
			return fmt.Errorf("%s; check status and state_path", c.Quote(err.Error()))
		case containsFold(c.stateOn, value):
			state = providers.On
		case containsFold(c.stateOff, value):
			state = providers.Off
		case c.statePath == nil && strings.HasPrefix(value, "{"):
			return errors.New("the answer is JSON; set state_path to the place of the state in it")
		default:
			return fmt.Errorf("the state is %q, which is neither on %q nor off %q; check state_path, state_on and state_off", c.Quote(value), c.stateOn, c.stateOff)
		}
		return nil
	})
	return state, err
}

// valueAt returns the value at a JSON path in the reply, or the whole body if path is nil.
func valueAt(path jsonpath.Path, reply httpdevice.Reply) (string, error) {
	if path == nil {
		return strings.Trim(string(reply.Body), "\" \t\r\n"), nil
	}
	return path.Find(reply.Body)
}

func (p *provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if !device.Offers(op) {
		return fmt.Errorf("the power block has no request for the operation %q", op)
	}
	return p.withReply(ctx, device, requestFor[op], func(c *client, reply httpdevice.Reply) error {
		// A device may answer 200 to a command that it does not know.
		trace.Printf(ctx, "http", "the answer to the command is %q", c.Quote(string(reply.Body)))
		return nil
	})
}

func (p *provider) Measure(ctx context.Context, device fleet.Device) (m providers.Measurement, err error) {
	name := "watts"
	if !device.Settings.Has(name) {
		name = "status"
		if !device.Settings.Has("watts_path") {
			return m, nil
		}
	}
	err = p.withReply(ctx, device, name, func(c *client, reply httpdevice.Reply) error {
		value, err := valueAt(c.wattsPath, reply)
		if err != nil {
			return fmt.Errorf("%s; check watts_path", c.Quote(err.Error()))
		}
		watts, err := strconv.ParseFloat(value, 64)
		draw := httpdevice.Draw(watts)
		if err != nil || draw == nil {
			return fmt.Errorf("the watts are %q, which is no draw; check watts_path", c.Quote(value))
		}
		m.Draw, m.DrawSensor = draw, "the "+name+" request"
		return nil
	})
	return m, err
}

// Inspect makes only the status request, since nothing tells what the others would do.
func (p *provider) Inspect(ctx context.Context, device fleet.Device) (found providers.Inspection, err error) {
	if device.SendOnly {
		return found, nil
	}
	err = p.withReply(ctx, device, "status", func(c *client, reply httpdevice.Reply) error {
		found.Add("firmware", c.Quote(reply.Header.Get("Server")))
		found.Add("login", c.scheme)
		found.Add("status request", strings.TrimSuffix(c.requests["status"].String()+", at "+strings.Join(c.statePath, "."), ", at "))
		for _, op := range device.Operations {
			found.Add(requestFor[op]+" request", c.requests[requestFor[op]].String()+" (not tried)")
		}
		return nil
	})
	return found, err
}

func (*provider) Close() error { return nil }

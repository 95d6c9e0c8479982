package providertest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

func (s suite) deadDeviceIsUnknownAndFailsAlone(t *testing.T) {
	p, dead := s.unguarded(t), Device(t, s.Kind, "dead", s.Dead)
	s.wantNoSecret(t, fmt.Sprintf("%+v", dead.DeviceInfo))
	s.setStates(t, all(true))
	var calls sync.WaitGroup
	calls.Go(func() {
		_, err := s.read(t.Context(), t, p, dead)
		if err == nil {
			t.Error("Read of a dead device succeeded")
		}
		// These errors would make napctl retry the read, stop using a good login, or never cut a hung node.
		for _, verdict := range []error{providers.ErrTransient, providers.ErrRefused, providers.ErrGone, providers.ErrLocal} {
			if errors.Is(err, verdict) {
				t.Errorf("Read of a dead device = %q, which wraps %q", err, verdict)
			}
		}
	})
	for _, device := range s.devices {
		calls.Go(func() { s.await(t, p, device, true) })
	}
	calls.Wait()
	// Over some protocols a command is taken before the device is reached, so
	// only its effect on the others is checked.
	_ = s.send(t.Context(), t, p, dead, operationTo(dead, false))
	s.wantStates(t, all(true))
}

func (s suite) callsEndWithTheirContext(t *testing.T) {
	p, silent := s.unguarded(t), Device(t, s.Kind, "silent", s.Silent)
	for name, call := range map[string]func(context.Context) error{
		"Read": func(ctx context.Context) error {
			_, err := s.read(ctx, t, p, silent)
			return err
		},
		"Switch": func(ctx context.Context) error { return s.send(ctx, t, p, silent, fleet.PowerOn) },
	} {
		// Cancelled and not timed out, since a deadline can be copied to a socket.
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		done := make(chan error, 1)
		go func() { done <- call(ctx) }()
		select {
		case err := <-done:
			if err == nil {
				t.Errorf("%s of a silent device succeeded", name)
			}
		case <-time.After(hangTimeout):
			t.Fatalf("%s went on after its context ended", name)
		}
	}
}

func (s suite) refusedLogin(t *testing.T) {
	refused := Device(t, s.Kind, NodeName(0), s.Refused)
	s.wantNoSecret(t, fmt.Sprintf("%+v", refused.DeviceInfo))
	if refused.Account == "" {
		t.Error("the device has no Account, so a refused login would be tried again at every poll")
	}
	s.wantFailure(t, refused, providers.ErrRefused, "ErrRefused")
}

func (s suite) localFault(t *testing.T) {
	s.wantFailure(t, Device(t, s.Kind, NodeName(0), s.Local), providers.ErrLocal, "ErrLocal")
}

// wantFailure checks that reading and switching a device both fail with the named error, and switch nothing off.
func (s suite) wantFailure(t *testing.T, device fleet.Device, want error, name string) {
	t.Helper()
	s.setStates(t, all(true))
	if _, err := s.read(t.Context(), t, s.unguarded(t), device); !errors.Is(err, want) {
		t.Errorf("Read = %v, want %s", err, name)
	}
	if err := s.send(t.Context(), t, s.unguarded(t), device, operationTo(device, false)); !errors.Is(err, want) {
		t.Errorf("Switch = %v, want %s", err, name)
	}
	s.wantStates(t, all(true))
}

package providertest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

var everyOperation = []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut}

func (s suite) kindIsComplete(t *testing.T) {
	if s.Kind.Name == "" || s.Kind.Parallel < 1 || s.Kind.Poll <= 0 {
		t.Errorf("Name = %q, Parallel = %d, Poll = %v; want all set", s.Kind.Name, s.Kind.Parallel, s.Kind.Poll)
	}
	seen := map[string]bool{}
	for _, attribute := range s.Kind.Attributes {
		if seen[attribute.Name] {
			t.Errorf("the attribute %q is declared twice", attribute.Name)
		}
		seen[attribute.Name] = true
	}
	for _, device := range s.devices {
		switch {
		case device.SendOnly != s.SendOnly:
			t.Errorf("%s has SendOnly = %t, want %t", device.Node, device.SendOnly, s.SendOnly)
		case (len(device.Operations) == 0) != s.StatusOnly:
			t.Errorf("%s offers %v, and StatusOnly is %t", device.Node, device.Operations, s.StatusOnly)
		case s.StatusOnly || s.SendOnly:
		case !device.Offers(fleet.PowerOn) || !device.Offers(operationTo(device, false)):
			t.Errorf("%s offers %v, want a way on and a way off", device.Node, device.Operations)
		}
	}
}

func (s suite) identitiesTellDevicesApart(t *testing.T) {
	owners := map[string]string{}
	for _, device := range s.devices {
		s.wantNoSecret(t, fmt.Sprintf("%+v", device.DeviceInfo))
		if (device.Identity == "") != s.Anonymous {
			t.Errorf("%s has the identity %q, and Anonymous is %t", device.Node, device.Identity, s.Anonymous)
		}
		if again := Device(t, s.Kind, "other", device.Settings); again.Identity != device.Identity {
			t.Errorf("the same settings are both %q and %q", device.Identity, again.Identity)
		}
		if device.Host != s.Host {
			t.Errorf("%s has the host %q, want %q", device.Node, device.Host, s.Host)
		}
		if owner, taken := owners[device.Identity]; taken && !s.Anonymous {
			t.Errorf("%s and %s are both %q", owner, device.Node, device.Identity)
		}
		owners[device.Identity] = device.Node
	}
}

func (s suite) readsAreFreshAndChangeNothing(t *testing.T) {
	p := s.unguarded(t)
	for _, on := range []func(int) bool{even, odd} {
		s.setStates(t, on)
		for i, device := range s.devices {
			want := stateOf(on(i))
			if s.SendOnly {
				want = providers.Unknown
			}
			if state, err := s.read(t.Context(), t, p, device); state != want {
				t.Errorf("Read(%s) = %v, %v; want %v", device.Node, state, err, want)
			}
		}
		s.wantStates(t, on)
	}
}

func (s suite) operationsReachOnlyTheirDevice(t *testing.T) {
	p := s.unguarded(t)
	// The first and the last, so that a provider that always picks one end fails.
	for _, chosen := range []int{0, len(s.devices) - 1} {
		device := s.devices[chosen]
		for _, op := range device.Operations {
			on := op == fleet.PowerOn
			s.setStates(t, all(!on))
			if err := s.send(t.Context(), t, p, device, op); err != nil {
				t.Fatalf("Switch(%s, %s): %v", device.Node, op, err)
			}
			s.await(t, p, device, on)
			s.wantStates(t, func(i int) bool { return (i == chosen) == on })
			if last := s.Targets[chosen].LastOperation; last != nil && last(t) != op {
				t.Errorf("%s was sent %s in place of %s", device.Node, last(t), op)
			}
		}
	}
}

func (s suite) repeatedCommandsDoNotToggle(t *testing.T) {
	p, device := s.unguarded(t), s.devices[0]
	for _, op := range device.Operations {
		on := op == fleet.PowerOn
		s.setStates(t, all(on))
		// A device may reject a command for the state that it is in.
		_ = s.send(t.Context(), t, p, device, op)
		s.await(t, p, device, on)
		s.wantStates(t, all(on))
	}
}

func (s suite) operationsNotOfferedAreRefused(t *testing.T) {
	p, device := s.unguarded(t), s.devices[0]
	for _, on := range []bool{true, false} {
		s.setStates(t, all(on))
		for _, op := range slices.Concat(everyOperation, []fleet.Operation{"", "off", "reboot"}) {
			if device.Offers(op) {
				continue
			}
			if err := s.send(t.Context(), t, p, device, op); err == nil {
				t.Errorf("Switch(%q) succeeded, but the device offers only %v", op, device.Operations)
			}
		}
		s.wantStates(t, all(on))
	}
}

func (s suite) concurrentCallsDoNotMix(t *testing.T) {
	p := closeAtEnd(t, s.Kind.Open(s.Env))
	s.setStates(t, even)
	// Each device is switched to the opposite state, if it offers an operation for that.
	turns := func(i int) bool { return s.devices[i].Offers(operationTo(s.devices[i], odd(i))) }
	var calls sync.WaitGroup
	for i, device := range s.devices {
		calls.Go(func() {
			if !turns(i) {
				s.await(t, p, device, even(i))
				return
			}
			if err := s.send(t.Context(), t, p, device, operationTo(device, odd(i))); err != nil {
				t.Errorf("Switch(%s): %v", device.Node, err)
				return
			}
			s.await(t, p, device, odd(i))
		})
		for range 4 {
			calls.Go(func() {
				if _, err := s.read(t.Context(), t, p, device); (err != nil) != s.SendOnly {
					t.Errorf("Read(%s): %v", device.Node, err)
				}
			})
		}
	}
	calls.Wait()
	s.wantStates(t, func(i int) bool { return odd(i) == turns(i) })
}

func (s suite) cancelledCallsSendNothing(t *testing.T) {
	p, device := s.unguarded(t), s.devices[0]
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, op := range device.Operations {
		on := op != fleet.PowerOn
		s.setStates(t, all(on))
		// With a session open, nothing but the context stands in the command's way.
		s.await(t, p, device, on)
		if err := s.send(cancelled, t, p, device, op); err == nil {
			t.Errorf("Switch(%s) succeeded with a cancelled context", op)
		}
		s.await(t, p, device, on)
		s.wantStates(t, all(on))
	}
	for _, on := range []bool{true, false} {
		s.setStates(t, all(on))
		if _, err := s.read(cancelled, t, p, device); err == nil {
			t.Error("Read succeeded with a cancelled context")
		}
		s.await(t, p, device, on)
	}
}

func (s suite) closeTwiceChangesNothing(t *testing.T) {
	s.setStates(t, even)
	unused, used := s.Kind.New(s.Env), s.Kind.New(s.Env)
	s.await(t, used, s.devices[0], true)
	for _, err := range []error{unused.Close(), unused.Close(), used.Close(), used.Close()} {
		if err != nil {
			t.Errorf("Close: %v", err)
		}
	}
	s.wantStates(t, even)
}

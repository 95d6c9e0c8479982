package providertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

// hangTimeout keeps a broken provider from hanging the tests.
const hangTimeout = 30 * time.Second

// Run checks a provider against the contract of providers.Provider. Its
// subtests share the fixture's devices, and so run one after another.
func Run(t *testing.T, fixture Fixture) {
	if len(fixture.Targets) < 2 {
		t.Fatal("a fixture needs two targets, to show that a command reaches only one")
	}
	if fixture.Env.Dir == "" {
		fixture.Env.Dir = t.TempDir()
	}
	if fixture.Env.Notes == nil {
		fixture.Env.Notes = &Notes{}
	}
	s := suite{Fixture: fixture}
	for i, target := range s.Targets {
		s.devices = append(s.devices, Device(t, s.Kind, NodeName(i), target.Settings))
	}

	defer s.watchTrace(t)()

	t.Run("KindIsComplete", s.kindIsComplete)
	t.Run("IdentitiesTellDevicesApart", s.identitiesTellDevicesApart)
	t.Run("ReadsAreFreshAndChangeNothing", s.readsAreFreshAndChangeNothing)
	t.Run("InspectingChangesNothing", s.inspectingChangesNothing)
	if !s.StatusOnly {
		t.Run("OperationsReachOnlyTheirDevice", s.operationsReachOnlyTheirDevice)
		t.Run("RepeatedCommandsDoNotToggle", s.repeatedCommandsDoNotToggle)
	}
	t.Run("OperationsNotOfferedAreRefused", s.operationsNotOfferedAreRefused)
	t.Run("ConcurrentCallsDoNotMix", s.concurrentCallsDoNotMix)
	t.Run("CancelledCallsSendNothing", s.cancelledCallsSendNothing)
	t.Run("CloseTwiceChangesNothing", s.closeTwiceChangesNothing)
	if s.Dead != nil {
		t.Run("DeadDeviceIsUnknownAndFailsAlone", s.deadDeviceIsUnknownAndFailsAlone)
	}
	if s.Silent != nil {
		t.Run("CallsEndWithTheirContext", s.callsEndWithTheirContext)
	}
	if s.Local != nil {
		t.Run("LocalFaultIsToldFromADeadDevice", s.localFault)
	}
	if s.Refused != nil {
		t.Run("RefusedLoginSwitchesNothingAndLeaksNoSecret", s.refusedLogin)
	}
}

type suite struct {
	Fixture
	devices []fleet.Device
}

// watchTrace looks for secrets in every event until stop.
func (s suite) watchTrace(t *testing.T) (stop func()) {
	var (
		mu    sync.Mutex
		texts []string
	)
	stopListening := trace.Listen(func(event trace.Event) {
		mu.Lock()
		defer mu.Unlock()
		texts = append(texts, event.Text, event.Body)
	})
	return func() {
		stopListening()
		mu.Lock()
		defer mu.Unlock()
		for _, text := range texts {
			s.wantNoSecret(t, text)
		}
	}
}

func (s suite) inspectingChangesNothing(t *testing.T) {
	inspector, isInspector := s.unguarded(t).(providers.Inspector)
	if !isInspector {
		return
	}
	s.setStates(t, even)
	for _, device := range s.devices {
		found, err := inspector.Inspect(t.Context(), device)
		s.wantNoSecret(t, fmt.Sprint(found))
		if err != nil || len(found.Warnings) > 0 {
			t.Errorf("Inspect(%s) = %v, %v; want no warning for a working device", device.Node, found, err)
		}
	}
	s.wantStates(t, even)
}

// unguarded makes the provider without the safeguards of Kind.Open, which would hide its faults.
func (s suite) unguarded(t *testing.T) providers.Provider {
	return closeAtEnd(t, s.Kind.New(s.Env))
}

func closeAtEnd(t *testing.T, p providers.Provider) providers.Provider {
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return p
}

// read is Read, with the checks that hold for every call of it.
func (s suite) read(ctx context.Context, t *testing.T, p providers.Provider, device fleet.Device) (providers.State, error) {
	t.Helper()
	state, err := p.Read(ctx, device)
	if (state == providers.Unknown) != (err != nil) {
		t.Errorf("Read(%s) = %v, %v; want Unknown if and only if there is an error", device.Node, state, err)
	}
	s.wantNoSecret(t, fmt.Sprintf("%+v", err))
	return state, err
}

// send is Switch, with the checks that hold for every call of it.
func (s suite) send(ctx context.Context, t *testing.T, p providers.Provider, device fleet.Device, op fleet.Operation) error {
	t.Helper()
	err := p.Switch(ctx, device, op)
	s.wantNoSecret(t, fmt.Sprintf("%+v", err))
	return err
}

func (s suite) wantNoSecret(t *testing.T, text string) {
	t.Helper()
	for _, secret := range slices.Concat(s.Secrets, []string{Canary}) {
		if strings.Contains(text, secret) {
			t.Errorf("a secret shows in %q", text)
		}
	}
}

// await polls until the device reads as wanted, or, if it cannot be read, until
// it really is so. It is safe in any goroutine.
func (s suite) await(t *testing.T, p providers.Provider, device fleet.Device, on bool) {
	t.Helper()
	for deadline := time.Now().Add(hangTimeout); ; time.Sleep(10 * time.Millisecond) {
		state, err := s.observe(t, p, device)
		if state == stateOf(on) {
			return
		}
		if err != nil || time.Now().After(deadline) {
			t.Errorf("Read(%s) = %v, %v; want %v", device.Node, state, err, stateOf(on))
			return
		}
	}
}

func (s suite) observe(t *testing.T, p providers.Provider, device fleet.Device) (providers.State, error) {
	t.Helper()
	if !s.SendOnly {
		return s.read(t.Context(), t, p, device)
	}
	i := slices.IndexFunc(s.devices, func(d fleet.Device) bool { return d.Node == device.Node })
	return stateOf(s.Targets[i].IsOn(t)), nil
}

// setStates puts each target in the state that on gives for its position.
func (s suite) setStates(t *testing.T, on func(i int) bool) {
	t.Helper()
	for i, target := range s.Targets {
		target.SetOn(t, on(i))
	}
}

// wantStates checks each target's true state.
func (s suite) wantStates(t *testing.T, on func(i int) bool) {
	t.Helper()
	for i, target := range s.Targets {
		if got := target.IsOn(t); got != on(i) {
			t.Errorf("%s is really %v, want %v", NodeName(i), stateOf(got), stateOf(on(i)))
		}
	}
}

func all(on bool) func(int) bool { return func(int) bool { return on } }

func even(i int) bool { return i%2 == 0 }

func odd(i int) bool { return !even(i) }

func stateOf(on bool) providers.State {
	if on {
		return providers.On
	}
	return providers.Off
}

// operationTo returns an operation of the device that leads to the given state.
func operationTo(device fleet.Device, on bool) fleet.Operation {
	switch {
	case on:
		return fleet.PowerOn
	case device.Offers(fleet.Shutdown):
		return fleet.Shutdown
	default:
		return fleet.Cut
	}
}

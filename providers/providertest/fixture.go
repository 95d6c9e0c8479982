// Package providertest is the conformance suite that every provider passes. Call [Run] from a test with
// a [Fixture], and also [RunHypervisor] if the provider runs virtual machines.
//
// The suite switches the fixture's devices on and off many times. Give it simulators, or machines that you can spare.
package providertest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Canary is a secret to use in a fixture's settings. The suite fails if it appears in an error, a trace or a DeviceInfo.
// It is short enough for an IPMI password, and long enough for an SNMPv3 password.
const Canary = "canary-7Qx2vK9m"

// Fixture is a provider and the devices to test it on. Kind and Targets are required.
type Fixture struct {
	Kind providers.Kind
	// Env is given to each provider that the suite makes. Dir defaults to a temporary directory, and Notes to a new [Notes].
	Env providers.Env
	// Targets are two or more working devices, in any state. Their nodes are named NodeName(0), NodeName(1) and so on.
	Targets []Target
	// Anonymous declares that the provider cannot tell what it switches, so that every Identity is empty.
	Anonymous bool
	// Host is the DeviceInfo.Host that every target must have, such as "127.0.0.1".
	Host string
	// StatusOnly declares that the devices offer no operation, and SendOnly that they cannot be read.
	// The suite does not infer these, so a provider that loses an ability by mistake fails the suite.
	StatusOnly, SendOnly bool

	// Dead is a device that cannot be reached. Give it a short timeout.
	// The suite leaves out the checks that need Dead, Silent, Refused or Local if that field is nil.
	Dead fleet.Settings
	// Silent is a device that never answers. Give it a timeout of a minute or more, so that only the context can end a call.
	Silent fleet.Settings
	// Refused is Targets[0] with a login that the device rejects.
	Refused fleet.Settings
	// Local is Targets[0] with a fault on napctl's side, such as a missing program, which must give ErrLocal.
	Local fleet.Settings
	// Secrets are further texts that the suite treats like [Canary].
	Secrets []string
}

// Target is a working device, with functions that reach it without going through the provider.
type Target struct {
	Settings fleet.Settings
	// IsOn returns the true state.
	IsOn func(t testing.TB) bool
	// SetOn sets the true state, and returns once that has taken effect.
	SetOn func(t testing.TB, on bool)
	// LastOperation is optional. It returns the command that the device last received,
	// so that the suite notices a Cut that was sent in place of a Shutdown.
	LastOperation func(t testing.TB) fleet.Operation
}

// Notes is a providers.Notes in memory. The zero value is ready to use.
type Notes struct {
	mu    sync.Mutex
	texts map[string]string
}

// Note returns the text saved under key, or "".
func (n *Notes) Note(_ context.Context, key string) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.texts[key], nil
}

// SetNote saves text under key.
func (n *Notes) SetNote(ctx context.Context, key, text string) error {
	return n.EditNote(ctx, key, func(string) (string, error) { return text, nil })
}

// EditNote replaces the text under key with the result of edit.
func (n *Notes) EditNote(_ context.Context, key string, edit func(string) (string, error)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	text, err := edit(n.texts[key])
	if err != nil {
		return err
	}
	if n.texts == nil {
		n.texts = map[string]string{}
	}
	n.texts[key] = text
	return nil
}

// NodeName returns the name of the node that the suite makes for Targets[i].
func NodeName(i int) string { return "node" + strconv.Itoa(i) }

// Device builds a node's device as the configuration would, and fails the test
// if the settings do not fit the kind's schema or Describe rejects them.
func Device(t testing.TB, kind providers.Kind, node string, settings fleet.Settings) fleet.Device {
	t.Helper()
	for name := range settings {
		if !slices.ContainsFunc(kind.Attributes, func(a fleet.Attribute) bool { return a.Name == name }) {
			t.Fatalf("%s has no attribute %q", kind.Name, name)
		}
	}
	for _, attribute := range kind.Attributes {
		if attribute.Required && !settings.Has(attribute.Name) {
			t.Fatalf("%s requires the attribute %q", kind.Name, attribute.Name)
		}
	}
	info, err := kind.Describe(settings)
	if err != nil {
		t.Fatalf("describing %s: %v", node, err)
	}
	if !strings.Contains(info.Identity, info.Host) || strings.ContainsAny(info.Host, "[]") {
		t.Fatalf("the host %q is not as the identity %q spells it", info.Host, info.Identity)
	}
	return fleet.Device{Node: node, Kind: kind.Name, Settings: settings, DeviceInfo: info}
}

// Package conformance is the one test suite that every provider passes, and
// the helpers that providers' own tests share. Only tests import it.
package conformance

import (
	"context"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Canary is the secret to put in a Fixture's Dead, Silent and Refused settings.
// It fits an IPMI password, and is long enough for an SNMPv3 one.
const Canary = "canary-7Qx2vK9m"

// Fixture is a provider and the devices to try it on.
type Fixture struct {
	Kind providers.Kind
	// Env is given to each provider that the suite makes. An empty Dir becomes
	// a temporary one, and nil Notes a new Notes.
	Env providers.Env
	// Targets are two or more working devices, in any state. They are named
	// NodeName(0), NodeName(1) and so on.
	Targets []Target
	// Anonymous says that the provider cannot tell what it switches, so that
	// every Identity is empty.
	Anonymous bool
	// Host is the DeviceInfo.Host of every target, if they have one.
	Host string
	// StatusOnly says that the devices offer no operation, and SendOnly that they
	// cannot be read. Both are declared, so that a provider which loses an ability
	// fails, where it would otherwise be tested less.
	StatusOnly, SendOnly bool

	// The rest are optional.

	// Dead is a device that cannot be reached. Give it a short timeout.
	Dead fleet.Settings
	// Silent is a device that never answers, with a timeout of a minute or
	// more, so that only the context can end a call.
	Silent fleet.Settings
	// Refused is Targets[0] with a login that the device rejects.
	Refused fleet.Settings
	// Local is Targets[0] with a fault on this side, so that the device is never asked.
	Local fleet.Settings
	// Secrets must appear in no error and no DeviceInfo. Nor must Canary.
	Secrets []string
}

// Target is a working device, and a way to it that bypasses the provider.
type Target struct {
	Settings fleet.Settings
	// IsOn tells the true state.
	IsOn func(t testing.TB) bool
	// SetOn sets the true state, and returns once it has taken effect.
	SetOn func(t testing.TB, on bool)
	// LastOperation, which is optional, tells which command the device last
	// received, so that a Cut cannot pass for a Shutdown.
	LastOperation func(t testing.TB) fleet.Operation
}

// Notes is a providers.Notes in memory. The zero value is ready to use.
type Notes struct {
	mu            sync.Mutex
	texts         map[string]string
	reads, writes int
}

// Note returns the text saved under key, or "".
func (n *Notes) Note(_ context.Context, key string) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reads++
	return n.texts[key], nil
}

// SetNote saves text under key.
func (n *Notes) SetNote(ctx context.Context, key, text string) error {
	return n.EditNote(ctx, key, func(string) (string, error) { return text, nil })
}

// EditNote saves what edit makes of the text under key.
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
	n.writes++
	n.texts[key] = text
	return nil
}

// Calls tells how often a note has been read, and how often one has been saved.
func (n *Notes) Calls() (reads, writes int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.reads, n.writes
}

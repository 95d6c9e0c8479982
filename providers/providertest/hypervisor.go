package providertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// HypervisorFixture is a provider and two hosts without guests, which can migrate guests to each other.
type HypervisorFixture struct {
	Kind providers.Kind
	Env  providers.Env
	// Hosts belong to the nodes NodeName(0) and NodeName(1).
	Hosts [2]Host
	// Definition returns the definition that StartGuest needs for a guest. Put [Canary] in it.
	Definition func(name string) string
	// Broken is Hosts[1] with settings under which its guests can be listed, but a migration to it fails.
	Broken fleet.Settings
	// Slow makes the next migration of a guest from Hosts[0] take a second or more.
	// It returns the settings for Hosts[1], and a function that waits until the migration is under way.
	Slow func(t testing.TB, name string) (_ fleet.Settings, await func())
	// Dead is a host whose guests cannot be listed.
	Dead fleet.Settings
	// Anonymous declares that every Identity is empty, IgnoresShutdown that guests keep running
	// after ShutDownGuest, and NoQuota that SetQuota always fails.
	Anonymous, IgnoresShutdown, NoQuota bool
}

// Host is a working hypervisor, with a function that reaches it without going through the provider.
type Host struct {
	Settings fleet.Settings
	// Guest returns the true state of a guest: "running", "off" or "absent".
	Guest func(t testing.TB, name string) string
}

// HypervisorDevice is [Device] for a hypervisor block.
func HypervisorDevice(t testing.TB, kind providers.Kind, node string, settings fleet.Settings) fleet.Device {
	t.Helper()
	return Device(t, providers.Kind{ProviderKind: *kind.Hypervisor}, node, settings)
}

// RunHypervisor checks a provider against the contract of providers.Hypervisor. Since a
// guest is costly to start, its subtests share one, and the first failure ends them.
//
// Errors must have certain words: "already active" when the host has an active guest of that name,
// "not running" when a guest that is off is to be migrated, and "quota" when a quota is negative.
func RunHypervisor(t *testing.T, fixture HypervisorFixture) {
	p := closeAtEnd(t, fixture.Kind.Open(fixture.Env))
	s := hypervisorSuite{HypervisorFixture: fixture, Hypervisor: p.(providers.Hypervisor)}
	s.a, s.b = s.device(t, 0, s.Hosts[0].Settings), s.device(t, 1, s.Hosts[1].Settings)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"KindIsComplete", s.kindIsComplete},
		{"AnUnknownGuestIsNoTarget", s.unknownGuest},
		{"ADeadHostGivesNoList", s.deadHost},
		{"StartReachesOnlyItsHost", s.start},
		{"CancelledCallsDoNothing", s.cancelledCalls},
		{"QuotaIsReadBack", s.quota},
		{"AFailedMigrationLeavesTheGuest", s.failedMigration},
		{"ACancelledMigrationLeavesTheGuest", s.cancelledMigration},
		{"MigrationThereAndBack", s.thereAndBack},
		{"AnActiveNamesakeBarsAMigration", s.duplicateName},
		{"ShutdownIsGraceful", s.shutdown},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

const guestName = "vm"

type hypervisorSuite struct {
	HypervisorFixture
	providers.Hypervisor
	a, b fleet.Device
}

func (s hypervisorSuite) device(t *testing.T, i int, settings fleet.Settings) fleet.Device {
	return HypervisorDevice(t, s.Kind, NodeName(i), settings)
}

func (s hypervisorSuite) startOn(ctx context.Context, host fleet.Device) error {
	return s.StartGuest(ctx, host, guestName, fleet.NewSecret(s.Definition(guestName)))
}

// listed returns the zero Guest if the host has none of the name.
func (s hypervisorSuite) listed(t *testing.T, host fleet.Device) providers.Guest {
	t.Helper()
	guests, err := s.Guests(t.Context(), host)
	wantSuccess(t, err)
	if i := slices.IndexFunc(guests, func(g providers.Guest) bool { return g.Name == guestName }); i >= 0 {
		return guests[i]
	}
	return providers.Guest{}
}

// want checks the guest's true state on both hosts, and that Guests agrees.
func (s hypervisorSuite) want(t *testing.T, states ...string) {
	t.Helper()
	for i, host := range []fleet.Device{s.a, s.b} {
		want := states[i]
		if got := s.Hosts[i].Guest(t, guestName); got != want {
			t.Fatalf("on %s the guest is really %s, want %s", host.Node, got, want)
		}
		if g := s.listed(t, host); (g.Name == "") != (want == "absent") || g.Running != (want == "running") || g.Active != g.Running {
			t.Fatalf("on %s the guest is listed as %+v, and is %s", host.Node, g, want)
		}
	}
}

func wantSuccess(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, err error, words string) {
	t.Helper()
	if text := fmt.Sprintf("%+v", err); err == nil || !strings.Contains(text, words) || strings.Contains(text, Canary) {
		t.Errorf("%s = %v; want an error with %q and no secret", what, err, words)
	}
}

package providertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/napctl/napctl/providers"
)

func (s hypervisorSuite) kindIsComplete(t *testing.T) {
	if s.Kind.Hypervisor.Name != s.Kind.Name {
		t.Errorf("the hypervisor of %s is named %q", s.Kind.Name, s.Kind.Hypervisor.Name)
	}
	if a, b := s.a.Identity, s.b.Identity; (a == "") != s.Anonymous || (a == b) != s.Anonymous {
		t.Errorf("the identities are %q and %q, and Anonymous is %t", a, b, s.Anonymous)
	}
}

func (s hypervisorSuite) unknownGuest(t *testing.T) {
	for what, err := range map[string]error{
		"ShutDownGuest": s.ShutDownGuest(t.Context(), s.a, guestName),
		"Migrate":       s.Migrate(t.Context(), s.a, s.b, guestName),
		"SetQuota":      s.SetQuota(t.Context(), s.a, guestName, 500),
	} {
		if !errors.Is(err, providers.ErrNoTarget) {
			t.Errorf("%s = %v, want ErrNoTarget", what, err)
		}
	}
	s.want(t, "absent", "absent")
}

func (s hypervisorSuite) deadHost(t *testing.T) {
	if guests, err := s.Guests(t.Context(), s.device(t, 2, s.Dead)); err == nil || guests != nil {
		t.Errorf("Guests = %v, %v; want only an error", guests, err)
	}
}

func (s hypervisorSuite) start(t *testing.T) {
	wantSuccess(t, s.startOn(t.Context(), s.a))
	wantError(t, "a second StartGuest", s.startOn(t.Context(), s.a), "already active")
	s.want(t, "running", "absent")
}

func (s hypervisorSuite) cancelledCalls(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// Without the safeguards of Kind.Open, which would stop a cancelled call themselves.
	s.Hypervisor = closeAtEnd(t, s.Kind.New(s.Env)).(providers.Hypervisor)
	s.want(t, "running", "absent")
	_, listErr := s.Guests(ctx, s.a)
	for what, err := range map[string]error{
		"Guests":        listErr,
		"StartGuest":    s.startOn(ctx, s.b),
		"ShutDownGuest": s.ShutDownGuest(ctx, s.a, guestName),
		"Migrate":       s.Migrate(ctx, s.a, s.b, guestName),
		"SetQuota":      s.SetQuota(ctx, s.a, guestName, 500),
	} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s = %v, want it cancelled", what, err)
		}
	}
	s.want(t, "running", "absent")
}

// quota leaves a limit for the migrations to carry.
func (s hypervisorSuite) quota(t *testing.T) {
	wantError(t, "a negative quota", s.SetQuota(t.Context(), s.a, guestName, -1), "quota")
	for _, quota := range []int64{1500, 0, 250} {
		err := s.SetQuota(t.Context(), s.a, guestName, quota)
		if s.NoQuota {
			quota = 0
		}
		if got := s.listed(t, s.a).Quota; got != quota || (err != nil) != s.NoQuota {
			t.Errorf("SetQuota = %v, and then the quota is %d; want %d", err, got, quota)
		}
	}
}

func (s hypervisorSuite) failedMigration(t *testing.T) {
	wantError(t, "Migrate", s.Migrate(t.Context(), s.a, s.device(t, 1, s.Broken), guestName), "")
	s.want(t, "running", "absent")
}

func (s hypervisorSuite) cancelledMigration(t *testing.T) {
	settings, await := s.Slow(t, guestName)
	to := s.device(t, 1, settings)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- s.Migrate(ctx, s.a, to, guestName) }()
	await()
	if g := s.listed(t, s.a); !g.Active {
		t.Errorf("while it leaves, the guest is %+v", g)
	}
	if g := s.listed(t, s.b); g.Running {
		t.Errorf("while it arrives, the guest is %+v", g)
	}
	cancel()
	select {
	case err := <-done:
		if !errors.Is(err, context.Canceled) {
			t.Errorf("Migrate = %v, want it cancelled", err)
		}
	case <-time.After(hangTimeout):
		t.Fatal("Migrate went on after its context ended")
	}
	s.want(t, "running", "absent")
}

func (s hypervisorSuite) thereAndBack(t *testing.T) {
	quota := s.listed(t, s.a).Quota
	wantSuccess(t, s.Migrate(t.Context(), s.a, s.b, guestName))
	s.want(t, "absent", "running")
	wantSuccess(t, s.Migrate(t.Context(), s.b, s.a, guestName))
	s.want(t, "running", "absent")
	if got := s.listed(t, s.a).Quota; got != quota {
		t.Errorf("the quota has gone from %d to %d", quota, got)
	}
}

func (s hypervisorSuite) duplicateName(t *testing.T) {
	wantSuccess(t, s.startOn(t.Context(), s.b))
	wantError(t, "Migrate", s.Migrate(t.Context(), s.a, s.b, guestName), "already active")
	wantError(t, "Migrate to its own host", s.Migrate(t.Context(), s.a, s.a, guestName), "already active")
	s.want(t, "running", "running")
}

func (s hypervisorSuite) shutdown(t *testing.T) {
	wantSuccess(t, s.ShutDownGuest(t.Context(), s.b, guestName))
	if s.IgnoresShutdown {
		s.want(t, "running", "running")
		return
	}
	s.want(t, "running", "off")
	wantError(t, "Migrate of a guest that is off", s.Migrate(t.Context(), s.b, s.a, guestName), "not running")
	wantSuccess(t, s.Migrate(t.Context(), s.a, s.b, guestName))
	s.want(t, "absent", "running")
}

package providers_test

import (
	"context"
	"errors"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

type migrator struct {
	*scripted
	providers.Hypervisor
}

func (m migrator) Migrate(ctx context.Context, from, _ fleet.Device, _ string) error {
	return m.Switch(ctx, from, "")
}

func TestAMigrationIsNeverRepeated(t *testing.T) {
	// The calls that two migrations make: after a refusal, the second is not tried.
	for answer, want := range map[error]int32{nil: 2, errThrottled: 2, errPassword: 1} {
		s := &scripted{answer: always(answer)}
		kind := providers.Kind{New: func(providers.Env) providers.Provider { return migrator{scripted: s} }}
		h := kind.Open(providers.Env{}).(providers.Hypervisor)
		for range 2 {
			if err := h.Migrate(t.Context(), ofAccount("a"), ofAccount("b"), "vm"); !errors.Is(err, answer) {
				t.Errorf("Migrate = %v, want %v", err, answer)
			}
		}
		if got := s.calls.Load(); got != want {
			t.Errorf("with %v there were %d calls, want %d", answer, got, want)
		}
	}
}

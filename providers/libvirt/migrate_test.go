package libvirt

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

// staged is a migration between two daemons with the test driver, which cannot migrate: the test plays that part.
type staged struct {
	provider
	source, destination *peer.Libvirt
	from, to            fleet.Device
}

func stage(t *testing.T, own answers) *staged {
	t.Parallel()
	s := &staged{provider: open(t).(provider), source: peer.StartLibvirt(t, "test"), destination: peer.StartLibvirt(t, "test")}
	s.source.Run(t, "vm")
	own[procJobStats] = always(success(uint32(virt.DomainJobNone), 0))
	s.from, s.to = relay(t, s.source, own), hostFor(t, s.destination.HypervisorSettings())
	return s
}

func (s *staged) migrate(ctx context.Context) error { return s.Migrate(ctx, s.from, s.to, "vm") }

func (s *staged) arrive(name string) reply {
	if _, err := s.destination.Client.DomainCreateXML(s.destination.Definition(name), 0); err != nil {
		return refusal(virt.ErrInternalError)
	}
	return success(0)
}

func TestAMigrationOutlastsTheTimeoutAndTheSharedConnection(t *testing.T) {
	const timeout = 500 * time.Millisecond
	var s *staged
	s = stage(t, answers{procStats: always(reply{}), procMigrate: func(args []byte) reply {
		if flags := args[len(args)-4:]; string(flags) != string(words(1|2|8|16)) {
			t.Errorf("the flags are %v, want live, peer to peer, persist and undefine", flags)
		}
		if _, err := s.Guests(t.Context(), s.from); !errors.Is(err, providers.ErrUnreachable) {
			t.Errorf("Guests = %v, want a timeout", err)
		}
		// The shared connection is closed one timeout later.
		time.Sleep(timeout * 3 / 2)
		return s.arrive("vm")
	}})
	s.from.Settings["timeout"] = testkit.Duration(timeout)
	must(t, s.migrate(t.Context()))
}

func TestAnAbortIsRepeatedAndMayComeTooLate(t *testing.T) {
	var (
		s      *staged
		aborts atomic.Int32
	)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s = stage(t, answers{
		procAbort: func([]byte) reply {
			aborts.Add(1)
			return refusal(virt.ErrOperationInvalid)
		},
		procMigrate: func([]byte) reply {
			for cancel(); aborts.Load() < 2 && t.Context().Err() == nil; {
				time.Sleep(time.Millisecond)
			}
			return s.arrive("vm")
		},
	})
	must(t, s.migrate(ctx))
}

func TestAnUnansweredAbortIsUnconfirmed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := stage(t, answers{procAbort: always(reply{}), procMigrate: func(call []byte) reply {
		cancel()
		return always(reply{})(call)
	}})
	s.from.Settings["timeout"] = testkit.Duration(500 * time.Millisecond)
	if err := s.migrate(ctx); !errors.Is(err, providers.ErrUnconfirmed) || !errors.Is(err, context.Canceled) {
		t.Errorf("Migrate = %v", err)
	}
}

func TestAGuestThatArrivesElsewhereIsNoSuccess(t *testing.T) {
	wantError(t, stage(t, answers{procMigrate: always(success(0))}).migrate(t.Context()), "peer_uri")
}

func TestOnlyTheSourcesOwnRefusalBarsItsAccount(t *testing.T) {
	s := stage(t, answers{procMigrate: always(refusal(virt.ErrAuthFailed))})
	locked := relay(t, s.destination, answers{procOpen: always(refusal(virt.ErrAuthFailed))})
	for _, s.to = range []fleet.Device{s.to, locked} {
		err := s.migrate(t.Context())
		wantError(t, err, "nope")
		if errors.Is(err, providers.ErrRefused) {
			t.Errorf("%q is held against the source", err)
		}
	}
	s.from = locked
	if !errors.Is(s.migrate(t.Context()), providers.ErrRefused) {
		t.Error("the source's refusal is not ErrRefused")
	}
}

func TestArrivalsAtOneSocketTakeTurns(t *testing.T) {
	var underWay atomic.Int32
	s := stage(t, answers{procMigrate: func([]byte) reply {
		defer underWay.Add(-1)
		if underWay.Add(1) > 1 {
			t.Error("two migrations share a socket")
		}
		time.Sleep(50 * time.Millisecond)
		return refusal(virt.ErrOperationFailed)
	}})
	var calls sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		s.source.Run(t, name)
		calls.Go(func() { wantError(t, s.Migrate(t.Context(), s.from, s.to, name), "nope") })
	}
	calls.Wait()
}

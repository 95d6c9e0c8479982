package providers_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

var (
	errThrottled = fmt.Errorf("%w: throttled", providers.ErrTransient)
	errPassword  = fmt.Errorf("%w: wrong password", providers.ErrRefused)
)

// scripted answers its nth call, counted from 1, with answer. Even a failed
// Read says Off, which the wrappers must not pass on.
type scripted struct {
	answer        func(ctx context.Context, n int) error
	calls, closes atomic.Int32
}

func (s *scripted) Read(ctx context.Context, _ fleet.Device) (providers.State, error) {
	return providers.Off, s.answer(ctx, int(s.calls.Add(1)))
}

func (s *scripted) Switch(ctx context.Context, _ fleet.Device, _ fleet.Operation) error {
	return s.answer(ctx, int(s.calls.Add(1)))
}

func (s *scripted) Close() error {
	s.closes.Add(1)
	return nil
}

func open(parallel int, answer func(ctx context.Context, n int) error) (providers.Provider, *scripted) {
	s := &scripted{answer: answer}
	kind := providers.Kind{Parallel: parallel, New: func(providers.Env) providers.Provider { return s }}
	return kind.Open(providers.Env{}), s
}

func always(err error) func(context.Context, int) error {
	return func(context.Context, int) error { return err }
}

func ofAccount(account string) fleet.Device {
	return fleet.Device{DeviceInfo: fleet.DeviceInfo{Account: account}}
}

func TestABusyDeviceIsReadAgainNoFasterThanItIsPolled(t *testing.T) {
	for poll, want := range map[time.Duration][]int64{
		0: {0, 250, 750, 1750, 3750}, time.Second: {0, 1000, 2000, 3000, 5000}, 5 * time.Second: {0, 5000, 10000},
	} {
		synctest.Test(t, func(t *testing.T) {
			var times []int64
			began := time.Now()
			s := &scripted{answer: func(context.Context, int) error {
				times = append(times, time.Since(began).Milliseconds())
				return errThrottled
			}}
			p := providers.Kind{Poll: poll, New: func(providers.Env) providers.Provider { return s }}.Open(providers.Env{})
			if _, err := p.Read(t.Context(), fleet.Device{}); !errors.Is(err, errThrottled) || !slices.Equal(times, want) {
				t.Errorf("got %v after attempts at %v ms, want the cause after %v", err, times, want)
			}
		})
	}
}

func TestACommandIsLeftToTheCallerToSendAgain(t *testing.T) {
	p, s := open(1, always(errThrottled))
	if err := p.Switch(t.Context(), fleet.Device{}, fleet.Cut); !errors.Is(err, errThrottled) || s.calls.Load() != 1 {
		t.Errorf("got %v after %d calls, want the cause after 1", err, s.calls.Load())
	}
}

func TestRetriesEndAtTheFirstSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := open(1, func(_ context.Context, n int) error { return map[int]error{1: errThrottled, 2: errThrottled}[n] })
		if state, err := p.Read(t.Context(), fleet.Device{}); state != providers.Off || s.calls.Load() != 3 {
			t.Errorf("Read = %v, %v after %d calls; want off after 3", state, err, s.calls.Load())
		}
	})
}

func TestOtherErrorsAreNotRetriedAndReadAsUnknown(t *testing.T) {
	for _, want := range []error{errPassword, providers.ErrGone, providers.ErrUnconfirmed, errors.New("silence")} {
		p, s := open(1, always(want))
		if state, err := p.Read(t.Context(), fleet.Device{}); state != providers.Unknown || !errors.Is(err, want) || s.calls.Load() != 1 {
			t.Errorf("Read = %v, %v after %d calls; want unknown, %v after 1", state, err, s.calls.Load(), want)
		}
	}
}

func TestDeadlineCoversRetriesAndTheCauseIsShown(t *testing.T) {
	// The first ends during a wait, and the second during an attempt.
	for _, limit := range []time.Duration{100 * time.Millisecond, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := open(1, func(ctx context.Context, n int) error {
				if n == 1 {
					return errThrottled
				}
				<-ctx.Done()
				return ctx.Err()
			})
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			if _, err := p.Read(ctx, fleet.Device{}); !errors.Is(err, errThrottled) || time.Since(began) != limit {
				t.Errorf("got %v after %v, want the cause after %v", err, time.Since(began), limit)
			}
		})
	}
}

func TestCallWaitingToRetryHoldsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := open(1, func(_ context.Context, n int) error { return map[int]error{1: errThrottled}[n] })
		var first sync.WaitGroup
		first.Go(func() { _, _ = p.Read(t.Context(), fleet.Device{}) })
		synctest.Wait()
		began := time.Now()
		if _, err := p.Read(t.Context(), fleet.Device{}); err != nil || time.Since(began) != 0 {
			t.Errorf("got %v after %v, want an answer at once", err, time.Since(began))
		}
		first.Wait()
	})
}

func TestParallelBoundsCallsAndAnAbandonedCommandIsNotSent(t *testing.T) {
	for parallel, want := range map[int]int32{3: 3, 0: 1} {
		synctest.Test(t, func(t *testing.T) {
			p, s := open(parallel, func(ctx context.Context, _ int) error {
				<-ctx.Done()
				return ctx.Err()
			})
			ctx, cancel := context.WithCancel(t.Context())
			var calls sync.WaitGroup
			for range 100 {
				calls.Go(func() { _ = p.Switch(ctx, fleet.Device{}, fleet.Cut) })
			}
			synctest.Wait()
			cancel()
			calls.Wait()
			for range 100 { // Now with slots free.
				_ = p.Switch(ctx, fleet.Device{}, fleet.Cut)
			}
			if got := s.calls.Load(); got != want {
				t.Errorf("Parallel = %d: %d commands were sent, want %d", parallel, got, want)
			}
		})
	}
}

func TestRefusedLoginIsNotRetriedWithinARun(t *testing.T) {
	p, s := open(1, func(_ context.Context, n int) error { return map[int]error{1: errPassword}[n] })
	for range 3 {
		_, readErr := p.Read(t.Context(), ofAccount("admin"))
		switchErr := p.Switch(t.Context(), ofAccount("admin"), fleet.PowerOn)
		if !errors.Is(readErr, errPassword) || !errors.Is(switchErr, errPassword) {
			t.Errorf("got %v and %v, want the refusal", readErr, switchErr)
		}
	}
	if got := s.calls.Load(); got != 1 {
		t.Errorf("%d logins, want 1", got)
	}
	if _, err := p.Read(t.Context(), ofAccount("operator")); err != nil {
		t.Errorf("another account: %v", err)
	}
}

func TestOnlyARefusalOfANamedAccountIsRemembered(t *testing.T) {
	for account, first := range map[string]error{"": errPassword, "admin": errors.New("silence")} {
		p, _ := open(1, func(_ context.Context, n int) error { return map[int]error{1: first}[n] })
		_, _ = p.Read(t.Context(), ofAccount(account))
		if _, err := p.Read(t.Context(), ofAccount(account)); err != nil {
			t.Errorf("account %q after %v: %v", account, first, err)
		}
	}
}

func TestCloseReachesTheProvider(t *testing.T) {
	p, s := open(1, always(nil))
	if err := p.Close(); err != nil || s.closes.Load() != 1 {
		t.Errorf("Close = %v, and reached the provider %d times", err, s.closes.Load())
	}
}

func TestStateNames(t *testing.T) {
	var zero providers.State
	got := fmt.Sprint(zero, providers.Off, providers.On, providers.Starting, providers.Stopping)
	if want := "unknown off on starting stopping"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStateThatDoesNotExistPrintsAsUnknown(t *testing.T) {
	if got := (providers.Stopping + 1).String(); got != "unknown" {
		t.Errorf("got %q", got)
	}
}

type hangingMeter struct{ scripted }

func (m *hangingMeter) Measure(ctx context.Context, _ fleet.Device) (providers.Measurement, error) {
	<-ctx.Done()
	return providers.Measurement{}, context.Cause(ctx)
}

func TestASensorTakesNoSlotFromASwitch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := providers.Kind{Parallel: 1, New: func(providers.Env) providers.Provider { return &hangingMeter{scripted{answer: always(nil)}} }}.Open(providers.Env{})
		go func() { _, _ = p.(providers.Meter).Measure(t.Context(), ofAccount("one")) }()
		synctest.Wait()
		began := time.Now()
		if err := p.Switch(t.Context(), ofAccount("another"), fleet.PowerOn); err != nil || time.Since(began) > 0 {
			t.Errorf("the switch took %v, and gave %v", time.Since(began), err)
		}
	})
}

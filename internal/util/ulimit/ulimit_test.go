package ulimit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

var errLate = errors.New("late")

func TestWaitingForAPlaceTakesNoneOfTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBudget(2*Command.Tasks, unlimited), time.Now()
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() {
				ctx, cancel := WithTimeoutCause(t.Context(), time.Second, errLate)
				defer cancel()
				err := b.run(ctx, Command, func() error {
					start := time.Now()
					<-ctx.Done()
					if time.Since(start) != time.Second {
						t.Errorf("the work had %v", time.Since(start))
					}
					return context.Cause(ctx)
				})
				if !errors.Is(err, errLate) || errors.Is(err, ErrNoPlace) {
					t.Errorf("got %v", err)
				}
			})
		}
		calls.Wait()
		if time.Since(began) != 5*time.Second {
			t.Errorf("ten calls in two places took %v", time.Since(began))
		}
	})
}

func TestWorkThatFindsNoPlaceIsNotBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(1, unlimited)
		_ = b.run(t.Context(), Command, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := b.run(ctx, Command, func() error { return nil }); !errors.Is(err, ErrNoPlace) {
				t.Errorf("got %v", err)
			}
			if err := b.run(t.Context(), Socket, func() error { return nil }); err != nil {
				t.Errorf("work that needs no process got %v", err)
			}
			return nil
		})
	})
}

func TestAShortageIsOutlastedButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for lasts, want := range map[time.Duration]error{maxShortage / 2: nil, time.Hour: syscall.EAGAIN} {
			ctx, cancel := WithTimeoutCause(t.Context(), time.Second, errLate)
			began := time.Now()
			err := retry(ctx, new(atomic.Pointer[time.Time]), func() error {
				if time.Since(began) < lasts {
					return syscall.EAGAIN
				}
				return ctx.Err()
			})
			cancel()
			if !errors.Is(err, want) {
				t.Errorf("a shortage of %v gave %v", lasts, err)
			}
		}
	})
}

func TestWhatIsKeptLeavesRoomForWork(t *testing.T) {
	b, kept := newBudget(unlimited, 4*Command.Files), 0
	for range 4 {
		if _, isKept := b.keep(Command); isKept {
			kept++
		}
	}
	if err := b.run(t.Context(), Cost{Files: unlimited}, func() error { return nil }); kept != 2 || err != nil {
		t.Errorf("%d were kept, and work got %v", kept, err)
	}
}

func TestTheTightestCgroupCounts(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }
	for want, root := range map[int64]fstest.MapFS{
		unlimited: {},
		60: {
			"proc/self/cgroup":                  file("0::/slice/unit"),
			"sys/fs/cgroup/slice/unit/pids.max": file("max"),
			"sys/fs/cgroup/slice/pids.max":      file("100"),
			"sys/fs/cgroup/slice/pids.current":  file("40"),
			"sys/fs/cgroup/other/pids.max":      file("1"),
		},
		// A container in version 1.
		45: {
			"proc/self/cgroup":                file("9:cpu:/docker/a\n8:pids:/docker/a"),
			"sys/fs/cgroup/pids/pids.max":     file("50"),
			"sys/fs/cgroup/pids/pids.current": file("5"),
		},
	} {
		if got := cgroupRoom(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

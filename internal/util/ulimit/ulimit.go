// Package ulimit keeps napctl below the system's limits on processes and open files, by making work wait for a slot. Reacting to a
// failure would be too late, because Go aborts when it cannot create a thread.
package ulimit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/internal/util/fault"
)

const (
	retryPause = 100 * time.Millisecond
	// maxShortage is how long work is retried while every attempt fails for lack of descriptors or processes.
	maxShortage = 30 * time.Second
)

// ErrNoPlace is wrapped by the error of work that never started, because its context ended while it waited for a slot.
var ErrNoPlace = errors.New("napctl was waiting below its limit on processes or open files")

// Cost is what some work holds while it runs. Tasks are processes and threads, which Linux counts together.
type Cost struct{ Tasks, Files int64 }

var (
	// Socket allows for two, since a name is looked up for IPv4 and IPv6 at once.
	Socket = Cost{Files: 2}
	// Command allows for a script that runs a short pipeline.
	Command = Cost{Tasks: 4, Files: 4}
)

// Run waits for a slot, and then calls work. If work fails for lack of a descriptor or a process, Run calls it again, so work must
// not have changed anything by then. Calls must not be nested.
func Run(ctx context.Context, cost Cost, work func() error) error {
	return system().run(ctx, cost, work)
}

// Keep takes a slot for something that stays open between calls, such as a session, if there is room to spare.
func Keep(cost Cost) (release func(), isKept bool) { return system().keep(cost) }

// Starting calls start, which starts a process. Starting a process briefly needs a thread and several descriptors beyond its Cost,
// so the lower the limits are, the fewer processes start at once.
func Starting(ctx context.Context, start func() error) error {
	b := system()
	var err error
	withTimeoutPaused(ctx, func() { err = b.awaitStart(ctx) })
	if err != nil {
		return err
	}
	defer b.starts.Release(1)
	return start()
}

// awaitStart waits until a process may start. It also waits while other programs, such as a second napctl, have used up the limit
// on tasks, since a script that cannot fork fails. If no command of this napctl is running, it lets one start anyway.
func (b *budget) awaitStart(ctx context.Context) error {
	b.running.Add(-1)
	defer b.running.Add(1)
	if err := b.starts.Acquire(ctx, 1); err != nil {
		return err
	}
	for ctx.Err() == nil && b.running.Load() > 0 && isNearTaskLimit() {
		time.Sleep(retryPause / 4)
	}
	return nil
}

type timeoutKey struct{}

// pausableTimeout is a timeout that does not run while its work waits for a slot.
type pausableTimeout struct {
	timer   *time.Timer
	timeout time.Duration
}

// WithTimeoutCause is like context.WithTimeoutCause, for a context that is given to one call of
// Run. The timeout starts again when the work does.
func WithTimeoutCause(ctx context.Context, timeout time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(cause) })
	return context.WithValue(ctx, timeoutKey{}, pausableTimeout{timer, timeout}), func() {
		timer.Stop()
		cancel(nil)
	}
}

// withTimeoutPaused calls wait with the context's timeout stopped.
func withTimeoutPaused(ctx context.Context, wait func()) {
	if c, isSet := ctx.Value(timeoutKey{}).(pausableTimeout); isSet {
		wasRunning := c.timer.Stop()
		if wasRunning {
			defer c.timer.Reset(c.timeout)
		}
	}
	wait()
}

// budget is all that work may hold at one time.
type budget struct {
	tasks, files resource
	starts       *semaphore.Weighted
	// running counts the commands that hold a slot and are not waiting to start.
	running atomic.Int64
	// These say since when commands, or sockets, have been failing for lack of resources. They are nil after any other outcome.
	commandsShortSince, socketsShortSince atomic.Pointer[time.Time]
}

// resource is a pool of tasks or of descriptors. Keep may take at most half of it, and one call of Run at most the other half.
type resource struct {
	all, kept  *semaphore.Weighted
	maxPerCall int64
}

func newResource(size int64) resource {
	size = max(size, 1)
	return resource{semaphore.NewWeighted(size), semaphore.NewWeighted(size / 2), size - size/2}
}

var system = sync.OnceValue(func() *budget {
	// A quarter is left for the state, the daemon's clients, the cloud's API and other programs.
	share := func(room int64) int64 { return room - room/4 }
	return newBudget(share(taskRoom()-ownThreads()), share(fileRoom()-startFiles))
})

func newBudget(tasks, files int64) *budget {
	return &budget{tasks: newResource(tasks), files: newResource(files), starts: semaphore.NewWeighted(max(min(tasks, files)/256, 1))}
}

func (b *budget) run(ctx context.Context, cost Cost, work func() error) error {
	// Always in this order, so that two calls cannot wait for each other.
	for _, need := range []struct {
		resource
		n int64
	}{{b.tasks, cost.Tasks}, {b.files, cost.Files}} {
		n := min(need.n, need.maxPerCall)
		// Work that needs none must not queue behind work that does.
		isAcquired := n <= 0 || need.all.TryAcquire(n)
		if !isAcquired {
			var err error
			withTimeoutPaused(ctx, func() { err = need.all.Acquire(ctx, n) })
			if err != nil {
				return fmt.Errorf("%w: %w", ErrNoPlace, context.Cause(ctx))
			}
		}
		defer need.all.Release(n)
	}
	if cost.Tasks > 0 {
		b.running.Add(1)
		defer b.running.Add(-1)
		return retry(ctx, &b.commandsShortSince, work)
	}
	return retry(ctx, &b.socketsShortSince, work)
}

// retry repeats work during a shortage that the budget did not foresee, as when another program shares the limit.
func retry(ctx context.Context, shortSince *atomic.Pointer[time.Time], work func() error) error {
	for {
		err := work()
		if !fault.IsShortage(err) {
			shortSince.Store(nil)
			return err
		}
		shortSince.CompareAndSwap(nil, new(time.Now()))
		if since := shortSince.Load(); since != nil && time.Since(*since) > maxShortage {
			return err
		}
		withTimeoutPaused(ctx, func() { time.Sleep(retryPause) })
		if ctx.Err() != nil {
			return err
		}
	}
}

func (b *budget) keep(cost Cost) (release func(), isKept bool) {
	semaphores := []*semaphore.Weighted{b.tasks.kept, b.tasks.all, b.files.kept, b.files.all}
	amounts := []int64{cost.Tasks, cost.Tasks, cost.Files, cost.Files}
	taken := 0
	release = func() {
		for i := range taken {
			semaphores[i].Release(amounts[i])
		}
	}
	for ; taken < len(semaphores); taken++ {
		isAcquired := amounts[taken] == 0 || semaphores[taken].TryAcquire(amounts[taken])
		if !isAcquired {
			release()
			return nil, false
		}
	}
	return release, true
}

// Package wait has helpers for sleeping and for waiting on goroutines, for code that runs on the real clock.
package wait

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// For sleeps for a length of time. It returns false if ctx ends first.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// Backoff sleeps between two attempts, like For. The pause grows with the time since the first attempt began.
func Backoff(ctx context.Context, began time.Time) bool {
	const shortest, longest = 50 * time.Millisecond, 5 * time.Second
	return For(ctx, min(shortest+time.Since(began)/10, longest))
}

// All calls work with each index below n, in order and with at most limit at a time, and returns when they have ended.
func All(n, limit int, work func(i int)) {
	if n == 1 {
		work(0)
		return
	}
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait() // work reports through its own variables.
}

// Outlive returns a context that ends a grace period after ctx does, for work that must clean up after itself.
func Outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	outliving, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) }) })
	return outliving, func() {
		stop()
		cancel(nil)
	}
}

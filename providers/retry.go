package providers

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/internal/util/wait"
)

const (
	firstRetryDelay = 250 * time.Millisecond
	// Few and short enough that a throttled read does not hold up a whole plan.
	maxAttempts  = 5
	maxRetryTime = 10 * time.Second
)

// withRetries repeats a call that failed with ErrTransient, other than a Switch. It waits twice as long each time,
// and never less than poll. When it gives up it returns the device's own last error, since "deadline exceeded"
// would hide the cause.
func withRetries(p Provider, poll time.Duration) Provider {
	return wrapped{p, func(ctx context.Context, c call) error {
		err, waited := c.run(), time.Duration(0)
		for attempt := 1; attempt < maxAttempts && !c.isSwitch && errors.Is(err, ErrTransient); attempt++ {
			delay := max(firstRetryDelay<<(attempt-1), poll)
			waited += delay
			if waited > maxRetryTime || !wait.For(ctx, delay) {
				return err
			}
			previous := err
			if err = c.run(); err != nil && ctx.Err() != nil {
				return previous
			}
		}
		return err
	}}
}

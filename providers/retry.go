package providers

import (
	"context"
	"errors"
	"time"
)

const (
	firstRetryDelay = 250 * time.Millisecond
	// Few enough that a shortage of capacity shows within seconds, and that a
	// throttled read does not hold up a whole plan.
	maxAttempts = 5
)

// withRetries repeats a call that failed with ErrTransient, waiting twice as
// long each time. When it gives up it returns the device's own last error,
// since "deadline exceeded" would hide the cause.
func withRetries(p Provider) Provider {
	return wrapped{p, func(ctx context.Context, c call) error {
		err := c.run()
		for attempt := 1; attempt < maxAttempts && errors.Is(err, ErrTransient); attempt++ {
			select {
			case <-time.After(firstRetryDelay << (attempt - 1)):
			case <-ctx.Done():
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

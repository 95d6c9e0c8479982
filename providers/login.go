package providers

import (
	"context"
	"errors"
	"sync"
)

// withLoginGuard answers for an account once its login has been refused, so
// that polling with an outdated password cannot lock it.
func withLoginGuard(p Provider) Provider {
	var (
		mu       sync.Mutex
		refusals = map[string]error{}
	)
	return wrapped{p, func(_ context.Context, c call) error {
		account := c.device.Account
		if account == "" {
			return c.run()
		}
		mu.Lock()
		err := refusals[account]
		mu.Unlock()
		if err != nil {
			return err
		}
		if err = c.run(); errors.Is(err, ErrRefused) {
			mu.Lock()
			refusals[account] = err
			mu.Unlock()
		}
		return err
	}}
}

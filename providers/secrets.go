package providers

import (
	"cmp"
	"context"

	"github.com/napctl/napctl/internal/util/fault"
)

// withSecretGuard fails a call that lacks a secret. An empty password in its place could lock the account.
func withSecretGuard(p Provider) Provider {
	return wrapped{p, func(_ context.Context, c call) error {
		if err := cmp.Or(c.device.Settings.Err(), c.lost); err != nil {
			return fault.Mark(err, ErrLocal)
		}
		return c.run()
	}}
}

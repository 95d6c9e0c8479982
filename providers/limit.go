package providers

import (
	"context"

	"github.com/napctl/napctl/internal/util/fault"
)

// withLimit lets at most n calls be under way at one time.
func withLimit(p Provider, n int) Provider {
	slots := make(chan struct{}, max(n, 1))
	return wrapped{p, func(ctx context.Context, c call) error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
		}
		// A select picks at random when both are ready, and an abandoned
		// command must not be sent.
		if err := ctx.Err(); err != nil {
			return fault.Mark(err, ErrLocal)
		}
		return c.run()
	}}
}

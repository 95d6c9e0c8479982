package ipmi

import (
	"context"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
)

// loginInterval is the least time between two logins to a BMC, and between two polls.
// OpenStack Ironic keeps the same distance, because some BMCs crash under less.
const loginInterval = 5 * time.Second

// processLogins outlives each provider, since a daemon opens new ones whenever it has been idle.
var processLogins = &loginLimiter{interval: loginInterval}

// loginLimiter keeps the logins to each BMC apart.
type loginLimiter struct {
	interval time.Duration
	// last has a time.Time by target.
	last sync.Map
}

func (p *loginLimiter) record(t target) { p.last.Store(t, time.Now()) }

// await waits until the next login is due. It does not wait if the call would then miss its deadline, as in an emergency.
func (p *loginLimiter) await(ctx context.Context, t target) error {
	last, found := p.last.Load(t)
	if !found {
		return nil
	}
	left := p.interval - time.Since(last.(time.Time))
	if deadline, isSet := ctx.Deadline(); left <= 0 || isSet && time.Until(deadline) < left+time.Second {
		return nil
	}
	trace.Printf(ctx, topic, "waiting %v, so that logins are %v apart", left.Round(time.Millisecond), p.interval)
	if !wait.For(ctx, left) {
		return context.Cause(ctx)
	}
	return nil
}

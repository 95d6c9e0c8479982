package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/state"
)

// waitFlags is for a command that waits for the nodes of a lease.
type waitFlags struct {
	*siteFlags
	patience time.Duration
	// leavesEarly ends a run once its own nodes are ready, and leaves the other steps to the next.
	leavesEarly bool
}

func (a *app) withWaiting(command *cobra.Command, patience time.Duration) *waitFlags {
	f := &waitFlags{siteFlags: a.withStateOnly(command), patience: patience}
	command.Flags().Var((*durationFlag)(&f.patience), "wait-timeout", "give up waiting for the nodes after `DURATION`")
	return f
}

func (f *waitFlags) withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	outliveOutput()
	return context.WithTimeoutCause(ctx, f.patience, fmt.Errorf("--wait-timeout of %s has passed", f.patience))
}

func (f *waitFlags) awaitDaemon(ctx context.Context, daemon *server.Client, lease state.Lease) error {
	ctx, cancel := f.withPatience(ctx)
	defer cancel()
	return daemon.Await(ctx, lease, func(pending string) { views.Notice(f.stderr(), "Waiting for `napctl manage` to start "+pending+".") })
}

func (f *waitFlags) await(ctx context.Context, site *control.Site, lease state.Lease) error {
	ctx, cancel := f.withPatience(ctx)
	defer cancel()
	return f.serveAndAwait(ctx, site, lease)
}

func (f *waitFlags) serveAndAwait(ctx context.Context, site *control.Site, lease state.Lease) error {
	serve := func(run *control.Run) error {
		round := run.Prepare(ctx, control.Request{LeasesOnly: true, Unattended: true, Host: hostName()})
		if round.Err == nil {
			running, leave := context.WithCancel(ctx)
			defer leave()
			if f.leavesEarly {
				go leaveOnceServed(running, site, lease, leave)
			}
			f.execute(running, run, &round, nil)
		}
		if round.Result != nil && round.Result.GaveWay {
			return control.ErrGaveWay
		}
		if _, isPaused := errors.AsType[*control.PausedError](round.Err); isPaused && !errors.Is(round.Err, control.ErrSuperseded) {
			return nil // The nodes may be up all the same.
		}
		if ctx.Err() != nil && (round.Result == nil || !site.IsServed(ctx, lease)) {
			return context.Cause(ctx)
		}
		if round.Err != nil {
			return round.Err
		}
		return round.Result.Err
	}
	told := ""
	err := site.Await(ctx, lease, serve, func(whom string) {
		if told != whom {
			told = whom
			views.Notice(f.stderr(), "Waiting for "+whom+".")
		}
	})
	if errors.Is(err, control.ErrSuperseded) {
		return f.again(ctx, func(site *control.Site) error { return f.serveAndAwait(ctx, site, lease) })
	}
	return err
}

// leaveOnceServed gives a run a moment to tidy up, as by stopping a helper.
func leaveOnceServed(ctx context.Context, site *control.Site, lease state.Lease, leave func()) {
	const every, grace = 250 * time.Millisecond, time.Second
	for ctx.Err() == nil && !site.IsServed(ctx, lease) {
		time.Sleep(every)
	}
	time.Sleep(grace)
	leave()
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/views"
	"github.com/napctl/napctl/state"
	"github.com/spf13/cobra"
)

// waitFlags is for a command that waits for the nodes of a lease.
type waitFlags struct {
	*siteFlags
	patience time.Duration
}

func (a *app) withWaiting(command *cobra.Command, patience time.Duration) *waitFlags {
	f := &waitFlags{siteFlags: a.withStateOnly(command), patience: patience}
	command.Flags().Var((*durationFlag)(&f.patience), "wait-timeout", "give up waiting for the nodes after `DURATION`")
	return f
}

func (f *waitFlags) await(ctx context.Context, site *reconcile.Site, lease state.Lease) error {
	outliveOutput()
	ctx, cancel := context.WithTimeoutCause(ctx, f.patience, fmt.Errorf("--wait-timeout of %s has passed", f.patience))
	defer cancel()
	serve := func(run *reconcile.Run) error {
		round := run.Prepare(ctx, reconcile.Request{LeasesOnly: true, Unattended: true, Host: hostName()})
		if round.Err == nil {
			f.execute(ctx, run, &round, nil)
		}
		if _, isPaused := errors.AsType[*reconcile.PausedError](round.Err); isPaused {
			return nil // The nodes may be up all the same.
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if round.Err != nil {
			return round.Err
		}
		return round.Result.Err
	}
	told := ""
	return site.Await(ctx, lease, serve, func(whom string) {
		if told != whom {
			told = whom
			views.Notice(f.stderr(), "Waiting for "+whom+".")
		}
	})
}

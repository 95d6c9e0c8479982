package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/propose"
)

// idleFlags is for a command that can drain its nodes, and wait until they are idle.
type idleFlags struct {
	run                      *runFlags
	flags                    *pflag.FlagSet
	whenIdle, cancel, resume bool
	rolling, maxFailures     int
}

func withWhenIdle(run *runFlags, command *cobra.Command) *idleFlags {
	f := &idleFlags{run: run, flags: command.Flags()}
	f.flags.BoolVar(&f.whenIdle, "when-idle", false, "drain the nodes, and stop each only once its jobs have ended and its idle checks pass")
	f.flags.BoolVar(&f.cancel, "cancel", false, "end an earlier command that waits for these nodes to be idle, or forget one that was interrupted")
	checkRun := command.PreRunE
	command.PreRunE = func(command *cobra.Command, args []string) error { return cmp.Or(checkRun(command, args), f.check()) }
	return f
}

func (f *idleFlags) withRolling() {
	f.flags.IntVar(&f.rolling, "rolling", 0, "as --when-idle, but with at most `N` nodes down at a time, and with every demand kept met")
	f.flags.IntVar(&f.maxFailures, "max-failures", 1, "with --rolling or --when-idle, give up once `N` nodes have failed")
	f.flags.BoolVar(&f.resume, "resume", false, "with --rolling or --when-idle, carry on a restart that was interrupted more than a day ago")
}

func (f *idleFlags) waits() bool { return f.whenIdle || f.rolling > 0 }

// isGiven reports whether the command is for maintain.
func (f *idleFlags) isGiven() bool { return f.waits() || f.cancel }

func (f *idleFlags) check() error {
	switch {
	case f.flags.Changed("rolling") && f.rolling < 1:
		return errors.New("--rolling must be at least 1")
	case f.flags.Changed("max-failures") && f.maxFailures < 1:
		return errors.New("--max-failures must be at least 1; 1 gives up at the first failure")
	case f.flags.Changed("max-failures") && !f.waits():
		return errors.New("--max-failures is for --rolling or --when-idle; give one of them too")
	case f.resume && !f.waits():
		return errors.New("--resume is for --rolling or --when-idle; give one of them too")
	case f.waits() && slices.Contains(f.run.request.Allow, propose.RunningJobsHazard):
		return errors.New("--allow running_jobs cannot be used with --rolling or --when-idle, which kill no job")
	default:
		// --force is for a node that hangs, and so may never be idle. It would also cut the power under a host's guests.
		return cmp.Or(refuseTogether(f.flags, "force", "rolling", "when-idle"), refuseTogether(f.flags, "emergency", "when-idle", "cancel"),
			refuseTogether(f.flags, "cancel", "resume"))
	}
}

// maintain carries out a restart, a stop or an --all-off that waits for idle nodes, or cancels one.
func (f *idleFlags) maintain(ctx context.Context, c *control.Controller, request propose.Request) error {
	site, a := f.run.site, f.run.site.app
	if f.cancel {
		cancelled, err := c.CancelMaintenance(ctx, request)
		if err != nil {
			return err
		}
		return a.view().Cancelled(cancelled)
	}
	request.Rolling = f.rolling
	if !f.run.autoApprove {
		request.Oversight = propose.Reviewed
	}
	result, err := c.Maintain(ctx, control.MaintenanceJob{
		Request: request, MaxFailures: f.maxFailures, Resume: f.resume, Watch: site.watch, WindDown: a.signals.windDown,
		Approve: func(preview *control.MaintenancePreview) error { return f.approve(ctx, preview) },
		Waiting: func(reasons control.Reasons) { views.Waiting(a.stderr(), c.Workspace.Config.Fleet, reasons) },
	})
	if err != nil {
		return err
	}
	if err := errors.Join(result.Err, a.view().Maintained(result)); err != nil {
		views.Error(a.stderr(), err)
	}
	if !result.IsComplete() {
		return exitIncomplete
	}
	return nil
}

// approve shows the preview and asks. From then on the first interruption only winds the maintenance down.
func (f *idleFlags) approve(ctx context.Context, preview *control.MaintenancePreview) error {
	err := f.run.textView().MaintenancePreview(preview)
	if err == nil && !f.run.autoApprove && len(preview.Nodes) > 0 {
		err = confirm(ctx, "Drain and switch these nodes?")
	}
	f.run.site.app.signals.switching.Store(err == nil)
	return err
}

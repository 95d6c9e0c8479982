package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
)

type cronFlags struct {
	run         *runFlags
	metricsFile string
	verbose     bool
	dryRun      bool

	outcome metrics.Run
}

func reconcileCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "reconcile",
		Short: "Plan and apply with nobody watching, as from cron",
		Long: "Reconcile plans and applies with no prompt. It prints nothing when there is nothing to do,\n" +
			"and steps aside, with exit code 0, while another run has the lock or the site is paused.",
		Example: "  napctl -C /etc/napctl reconcile --metrics-file /var/lib/node_exporter/napctl.prom\n  napctl -C /etc/napctl reconcile --dry-run",
		Args:    noArgs,
	}
	f := &cronFlags{run: withRun(a, command)}
	command.Flags().StringVar(&f.metricsFile, "metrics-file", "", "write the outcome to `FILE`, for node_exporter's textfile collector")
	command.Flags().BoolVar(&f.verbose, "verbose", false, "print the plan even if it has no steps, or the reason for stepping aside")
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "switch nothing, but read the sensors, and record what would have been done for report --shadow")
	command.RunE = func(command *cobra.Command, _ []string) error {
		f.outcome.Time, f.run.site.quiet = time.Now(), true
		if !f.dryRun {
			f.run.site.choice = followedSite
		}
		err := f.run.site.withController(command.Context(), func(c *control.Controller) error { return f.reconcile(command.Context(), c) })
		// The metrics are left to whoever has the lock. If that run hangs they grow old, which is the alarm.
		if locked, isLocked := errors.AsType[*state.LockedError](err); isLocked {
			return f.stepAside(locked)
		}
		if paused, isPaused := errors.AsType[*workspace.PausedError](err); isPaused {
			f.outcome.Paused, err = true, f.stepAside(paused)
		}
		return f.writeMetrics(err)
	}
	return command
}

func (f *cronFlags) stepAside(reason error) error {
	if !f.verbose && !f.run.site.app.json {
		return nil
	}
	return f.run.site.app.view().SteppedAside(reason.Error())
}

func (f *cronFlags) reconcile(ctx context.Context, c *control.Controller) error {
	job := f.run.job(f.run.request.Request)
	job.Request.Oversight, job.Notify, job.Samples, job.DryRun = propose.Unattended, true, true, f.dryRun
	job.Watch = func(p *propose.Proposal) (run.Watcher, func()) {
		if f.verbose || p.IsNews() {
			f.run.site.announce(p)
		}
		return f.run.site.watch(p)
	}
	round := c.Run(ctx, job)
	if errors.Is(round.Err, workspace.ErrSuperseded) {
		return f.run.site.reopen(ctx, func(c *control.Controller) error { return f.reconcile(ctx, c) })
	}
	f.outcome.Fleet, f.outcome.Energy = round.Metrics(c.Workspace.Config.Fleet), round.Energy
	if f.metricsFile != "" && round.Observation != nil {
		problems, _ := c.Problems(context.WithoutCancel(ctx), round) // Without the state, it still has the round's own.
		f.outcome.Problems = problem.Count(problems)
	}
	if f.dryRun {
		return f.showDryRun(c.Workspace.Config.Fleet, round)
	}
	err := f.run.site.conclude(round)
	if round.NotifyErr == nil {
		return err
	}
	_, f.outcome.Paused = errors.AsType[*workspace.PausedError](err)
	if f.outcome.Paused {
		err = f.stepAside(err)
	}
	return f.run.site.app.alsoFailed(err, round.NotifyErr)
}

// showDryRun prints as little as a real run would: the plan if it is news, and what has changed in the shadow.
func (f *cronFlags) showDryRun(nodes *fleet.Fleet, round control.Round) error {
	a := f.run.site.app
	if round.Err == nil && (f.verbose || a.json || round.Proposal.IsNews()) {
		if err := a.view().Plan(round.Proposal, f.run.site.loadTook); err != nil {
			return err
		}
		views.Notice(a.stderr(), "This is a dry run, so nothing was switched.")
	}
	views.ShadowChanged(a.stderr(), nodes, round.Shadow)
	return round.Err
}

func (f *cronFlags) writeMetrics(err error) error {
	if f.metricsFile == "" {
		return err
	}
	f.outcome.Took, f.outcome.ExitCode = time.Since(f.outcome.Time), int(exitCode(err))
	if failure := metrics.Write(f.run.site.app.userPath(f.metricsFile), f.outcome); failure != nil {
		return f.run.site.app.alsoFailed(err, failure)
	}
	return err
}

// alsoFailed reports a failure that came after the run, which may have switched nodes.
func (a *app) alsoFailed(err, failure error) error {
	views.Error(a.stderr(), failure)
	if err == nil {
		return exitIncomplete
	}
	return err
}

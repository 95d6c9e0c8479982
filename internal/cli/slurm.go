package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// slurmPatience outlasts any ResumeTimeout, after which Slurm kills its program anyway.
const slurmPatience = 24 * time.Hour

func slurmCommand(a *app) *cobra.Command {
	return commandGroup(&cobra.Command{Use: "slurm", Short: "Serve as Slurm's power-saving programs"}, "what to do",
		slurmResumeCommand(a),
		slurmEndCommand(a, "suspend", "Stop nodes, and what only they needed, as SuspendProgram", "suspended by Slurm"),
		slurmEndCommand(a, "fail", "Give up on nodes, as ResumeFailProgram", "Slurm has given up on its start"),
	)
}

func slurmResumeCommand(a *app) *cobra.Command {
	command := &cobra.Command{Use: "resume HOSTLIST", Short: "Start nodes, and all that they need, as ResumeProgram", Args: someNodes}
	f := withWaiting(a, command, slurmPatience)
	command.RunE = f.site.onSlurmNodes("", func(ctx context.Context, c *control.Controller, ids []fleet.NodeID, recorded func()) error {
		lease, err := ledger.SlurmResume(ctx, c.Workspace, ids)
		if err != nil {
			return err
		}
		recorded()
		notReady := f.await(ctx, f.site.local(c), lease)
		if err := f.site.app.view().Leased(lease, true, notReady == nil); err != nil || notReady != nil {
			return incomplete{errors.Join(notReady, err)}
		}
		return nil
	})
	return command
}

func slurmEndCommand(a *app, name, short, why string) *cobra.Command {
	command := &cobra.Command{Use: name + " HOSTLIST", Short: short, Args: someNodes}
	f := &cronFlags{run: withRun(a, command)}
	f.run.lockTimeout = slurmPatience
	command.RunE = f.run.site.onSlurmNodes(why, func(ctx context.Context, c *control.Controller, ids []fleet.NodeID, recorded func()) error {
		if err := ledger.SlurmSuspend(ctx, c.Workspace, ids, why); err != nil {
			return err
		}
		recorded()
		// Until they are off, Slurm must not resume them. The reconcile reports a Slurm that cannot be told.
		_ = c.TellSchedulers(ctx)
		if c.Workspace.Config.WithoutSecrets || len(c.Workspace.Config.Secrets.Lost) > 0 {
			return f.run.site.app.view().SteppedAside("it is recorded for the next `napctl reconcile`, since the devices' secrets are not at hand")
		}
		err := f.reconcile(ctx, c)
		if paused, isPaused := errors.AsType[*workspace.PausedError](err); isPaused {
			return f.run.site.app.view().SteppedAside(paused.Reason)
		}
		return err
	})
	return command
}

// onSlurmNodes serves the nodes that it knows, since one stray name must not keep a whole job's nodes off. suspends is empty for a resume.
// Until work says that it has recorded the call, that is kept for the next run.
func (s *siteFlags) onSlurmNodes(
	suspends string, work func(ctx context.Context, c *control.Controller, ids []fleet.NodeID, recorded func()) error,
) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, lists []string) error {
		names, err := nodeset.Expand(lists)
		if err != nil {
			return err
		}
		location, err := s.loader().Locate()
		if err != nil {
			return err
		}
		isRecorded := false
		done, unkept := ledger.SlurmCall{Time: time.Now(), Names: names, Suspends: suspends}.Keep(location)
		recorded := sync.OnceFunc(func() {
			isRecorded = true
			done(true)
		})
		s.switchesIfAble = true
		err = s.onSite(func(ctx context.Context, c *control.Controller, _ []string) error {
			ids, others := ledger.FindSlurmNodes(c.Workspace, names)
			if len(others) == 0 {
				return work(ctx, c, ids, recorded)
			}
			unknown := fmt.Errorf("no node of Slurm's is named %s. Slurm's nodes are those of a queue \"slurm\" block with power_save = true", fleet.FoldHosts(others))
			var strays sync.WaitGroup
			strays.Go(func() { unknown = errors.Join(unknown, mendStrays(ctx, c, others, suspends != "")) })
			if len(ids) == 0 {
				recorded()
				strays.Wait()
				return unknown
			}
			err := work(ctx, c, ids, recorded)
			strays.Wait()
			return s.app.alsoFailed(err, unknown)
		})(command, nil)
		if isRecorded {
			return err
		}
		// A state that has never seen an apply may be the wrong one.
		isKept := unkept == nil && (s.app.source == nil || s.app.source.Ledger.Applied)
		done(!isKept)
		if isKept {
			views.Notice(s.app.stderr(), "The call is kept, and the next run records it.")
		}
		return err
	}
}

// mendStrays says what has become of the nodes in a call of Slurm's that are not napctl's, and that are running.
func mendStrays(ctx context.Context, c *control.Controller, names []string, isSuspend bool) error {
	strays := queue.Strays{Site: c.Workspace.Config, Dir: c.Workspace.Dir, Names: names}
	mend, outcome := strays.Requeue, "is running already, so Slurm has been told to requeue its jobs and not to wait for a boot"
	if isSuspend {
		mend, outcome = strays.Revive, "is still running, so Slurm has it back"
	}
	mended, err := mend(ctx)
	if len(mended) > 0 {
		return errors.Join(fmt.Errorf("%s %s. Add it to SuspendExcNodes", fleet.FoldHosts(mended), outcome), err)
	}
	return err
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/spf13/cobra"
)

// slurmPatience outlasts any ResumeTimeout, after which Slurm kills its program anyway.
const slurmPatience = 24 * time.Hour

func (a *app) slurmCommand() *cobra.Command {
	return holding(&cobra.Command{Use: "slurm", Short: "Serve as Slurm's power-saving programs"}, "what to do",
		a.slurmResumeCommand(),
		a.slurmEndCommand("suspend", "Stop nodes, and what only they needed, as SuspendProgram", "suspended by Slurm"),
		a.slurmEndCommand("fail", "Give up on nodes, as ResumeFailProgram", "Slurm has given up on its start"),
	)
}

func (a *app) slurmResumeCommand() *cobra.Command {
	command := &cobra.Command{Use: "resume HOSTLIST", Short: "Start nodes, and all that they need, as ResumeProgram", Args: someNodes}
	f := a.withWaiting(command, slurmPatience)
	resume := f.onSlurmNodes(func(ctx context.Context, site *reconcile.Site, ids []fleet.NodeID) error {
		lease, err := site.SlurmResume(ctx, ids)
		if err != nil {
			return err
		}
		notReady := f.await(ctx, site, lease)
		if err := f.view().Leased(lease, true, notReady == nil); err != nil || notReady != nil {
			return incomplete{errors.Join(notReady, err)}
		}
		return nil
	})
	command.RunE = func(command *cobra.Command, lists []string) error {
		f.useSecretsIfAtHand()
		return resume(command, lists)
	}
	return command
}

func (a *app) slurmEndCommand(name, short, why string) *cobra.Command {
	command := &cobra.Command{Use: name + " HOSTLIST", Short: short, Args: someNodes}
	f := &cronFlags{runFlags: a.withRun(command)}
	f.lockTimeout = slurmPatience
	end := f.onSlurmNodes(func(ctx context.Context, site *reconcile.Site, ids []fleet.NodeID) error {
		if err := site.SlurmSuspend(ctx, ids, why); err != nil {
			return err
		}
		if site.WithoutSecrets {
			return f.view().SteppedAside("it is recorded for the next `napctl reconcile`, since the devices' secrets are not at hand")
		}
		err := f.reconcile(ctx, site)
		if paused, isPaused := errors.AsType[*reconcile.PausedError](err); isPaused {
			return f.view().SteppedAside(paused.Reason)
		}
		return err
	})
	command.RunE = func(command *cobra.Command, lists []string) error {
		f.useSecretsIfAtHand()
		return end(command, lists)
	}
	return command
}

// onSlurmNodes serves the nodes that it knows, since one stray name must not keep a whole job's nodes off.
func (s *siteFlags) onSlurmNodes(work func(context.Context, *reconcile.Site, []fleet.NodeID) error) func(*cobra.Command, []string) error {
	return s.onSite(func(ctx context.Context, site *reconcile.Site, lists []string) error {
		names, err := reconcile.ExpandLists(lists)
		if err != nil {
			return err
		}
		ids, others := site.FindSlurmNodes(names)
		if len(others) == 0 {
			return work(ctx, site, ids)
		}
		unknown := fmt.Errorf("no node of Slurm's is named %s; a queue \"slurm\" block with power_save = true lists them", fleet.FoldHosts(others))
		if len(ids) == 0 {
			return unknown
		}
		return s.alsoFailed(work(ctx, site, ids), unknown)
	})
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/views"
	"github.com/napctl/napctl/internal/wrapped"
	"github.com/spf13/cobra"
)

// wrapperNames are the commands whose arguments are all another program's.
var wrapperNames = []string{"ssh", "scp", "rsync", "qsub", "sbatch"}

type wrapperFlags struct {
	*waitFlags
	// submitter is set for qsub and sbatch.
	submitter *wrapped.Submitter
}

func (a *app) withWrapping(command *cobra.Command) *wrapperFlags {
	f := &wrapperFlags{waitFlags: a.withWaiting(command, 15*time.Minute)}
	f.leavesEarly = true
	return f
}

func (a *app) wrapperCommands() (commands []*cobra.Command) {
	hostsOf := map[string]func([]string) []string{
		"ssh": wrapped.SSHHosts, "scp": wrapped.SCPHosts, "rsync": wrapped.RsyncHosts, "qsub": wrapped.Qsub.Hosts, "sbatch": wrapped.Sbatch.Hosts,
	}
	for _, name := range wrapperNames {
		submitter := map[string]*wrapped.Submitter{"qsub": &wrapped.Qsub, "sbatch": &wrapped.Sbatch}[name]
		command := &cobra.Command{
			Use: name + " ARGUMENTS...", Short: "Wake the host, and run " + name, DisableFlagsInUseLine: true,
			Long: fmt.Sprintf("All arguments are those of %s. napctl's own flags go first: napctl --wait-timeout 5m %[1]s ...", name),
		}
		if submitter != nil {
			command.Short = "Wake the nodes that a job names, run " + name + ", and keep them until the job ends"
		}
		f := a.withWrapping(command)
		f.submitter = submitter
		command.RunE = func(command *cobra.Command, args []string) error {
			return f.wrap(command, append([]string{name}, args...), func(site *fleet.Fleet) ([]fleet.NodeID, error) {
				ids, _ := reconcile.FindHosts(site, hostsOf[name](args))
				return ids, nil
			})
		}
		commands = append(commands, command)
	}
	return commands
}

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "run --nodes HOSTLIST -- COMMAND...",
		Short:   "Wake nodes, and keep them on while a command runs",
		Example: "  napctl run --nodes nas -- restic backup /home",
	}
	f := a.withWrapping(command)
	lists := command.Flags().StringArray("nodes", nil, "the `HOSTLIST` to keep on")
	command.Flags().SetInterspersed(false)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(*lists) == 0 || len(args) == 0 {
			return errors.New("name the nodes and the command, as in `napctl run --nodes nas -- backup.sh`")
		}
		return f.wrap(command, args, func(site *fleet.Fleet) ([]fleet.NodeID, error) { return reconcile.FindNodes(site, *lists...) })
	}
	return command
}

func (f *wrapperFlags) wrap(command *cobra.Command, args []string, find func(*fleet.Fleet) ([]fleet.NodeID, error)) error {
	var status syscall.WaitStatus
	f.quiet = true
	f.useSecretsIfAtHand()
	if err := f.onSite(func(ctx context.Context, site *reconcile.Site, _ []string) (err error) {
		var ids []fleet.NodeID
		if err := f.whereStarted(func() (err error) {
			if _, err := exec.LookPath(args[0]); err != nil {
				return fmt.Errorf("cannot run %s: %w", args[0], errors.Unwrap(err))
			}
			ids, err = find(site.Fleet)
			return err
		}); err != nil {
			return err
		}
		status, err = f.runWith(ctx, site, ids, args)
		return err
	})(command, nil); err != nil {
		return err
	}
	wrapped.ExitLike(status)
	return nil
}

func (f *wrapperFlags) runWith(ctx context.Context, site *reconcile.Site, ids []fleet.NodeID, args []string) (status syscall.WaitStatus, err error) {
	run := func(seen io.Writer) error {
		if err := f.signals.handOver(); err != nil {
			return incomplete{fmt.Errorf("%w, so %s was not run", err, args[0])}
		}
		// A session with a BMC must not stay open for as long as somebody is logged in.
		_ = site.CloseDevices()
		return f.whereStarted(func() (err error) {
			if status, err = wrapped.Run(args, seen); err != nil {
				return incomplete{err}
			}
			return nil
		})
	}
	if len(ids) == 0 {
		return status, run(nil)
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	lease, err := site.Keep(renewing, ids)
	if err != nil {
		return status, err
	}
	var receipt strings.Builder
	submits := f.submitter != nil && !f.submitter.IsInteractive(args[1:])
	if err = f.await(ctx, site, lease); err != nil {
		err = incomplete{fmt.Errorf("%w. %s was not run", err, args[0])}
	} else if submits {
		err = run(&receipt)
	} else {
		err = run(nil)
	}
	stop()
	var ending error
	if submits && err == nil && status == 0 {
		ending = site.KeepForJob(context.WithoutCancel(ctx), lease, f.submitter.Kind, f.submitter.JobID(receipt.String()))
	} else {
		ending = site.EndKept(context.WithoutCancel(ctx), lease)
	}
	if ending != nil {
		views.Error(f.stderr(), fmt.Errorf("lease %d runs out in a few minutes: %w", lease.ID, ending))
	}
	return status, err
}

// whereStarted does some work in the user's own directory, which NAPCTL_DIR must not move.
func (a *app) whereStarted(work func() error) error {
	if a.startedIn == "" {
		return work()
	}
	site, err := os.Getwd()
	if err := errors.Join(err, os.Chdir(a.startedIn)); err != nil {
		return err
	}
	return errors.Join(work(), os.Chdir(site))
}

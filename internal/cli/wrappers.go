package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/cli/wrappers"
)

// wrapperNames are the commands whose arguments are all another program's.
var wrapperNames = []string{"ssh", "scp", "rsync", "qsub", "sbatch"}

type wrapperFlags struct {
	waiting *waitFlags
	// submitter is set for qsub and sbatch.
	submitter *wrappers.Submitter
}

func withWrapping(a *app, command *cobra.Command) *wrapperFlags {
	f := &wrapperFlags{waiting: withWaiting(a, command, 15*time.Minute)}
	f.waiting.site.leavesEarly, f.waiting.site.switchesIfAble, f.waiting.site.quiet = true, true, true
	return f
}

func wrapperCommands(a *app) (commands []*cobra.Command) {
	hostsOf := map[string]func([]string) []string{
		"ssh": wrappers.SSHHosts, "scp": wrappers.SCPHosts, "rsync": wrappers.RsyncHosts, "qsub": wrappers.Qsub.Hosts, "sbatch": wrappers.Sbatch.Hosts,
	}
	for _, name := range wrapperNames {
		submitter := map[string]*wrappers.Submitter{"qsub": &wrappers.Qsub, "sbatch": &wrappers.Sbatch}[name]
		command := &cobra.Command{
			Use: name + " ARGUMENTS...", Short: "Wake the host, and run " + name, DisableFlagsInUseLine: true,
			Long: fmt.Sprintf("All arguments are those of %s. napctl's own flags go first: napctl --wait-timeout 5m %[1]s ...", name),
		}
		if submitter != nil {
			command.Short = "Wake the nodes that a job names, run " + name + ", and keep them until the job ends"
		}
		f := withWrapping(a, command)
		f.submitter = submitter
		command.RunE = func(command *cobra.Command, args []string) error {
			return f.wrap(command, append([]string{name}, args...), func() []string { return hostsOf[name](args) }, nil)
		}
		commands = append(commands, command)
	}
	return commands
}

func runCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "run --nodes HOSTLIST -- COMMAND...",
		Short:   "Wake nodes, and keep them on while a command runs",
		Example: "  napctl run --nodes nas -- restic backup /home",
	}
	f := withWrapping(a, command)
	lists := command.Flags().StringArray("nodes", nil, "the `HOSTLIST` to keep on")
	f.waiting.site.completeNodesOf(command, "nodes")
	command.Flags().SetInterspersed(false)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(*lists) == 0 || len(args) == 0 {
			return errors.New("name the nodes and the command, as in `napctl run --nodes nas -- backup.sh`")
		}
		return f.wrap(command, args, func() []string { return nil }, *lists)
	}
	return command
}

// wrap runs a program with some hosts awake, where they are nodes, and the nodes of some host lists.
func (f *wrapperFlags) wrap(command *cobra.Command, args []string, findHosts func() []string, lists []string) error {
	var status syscall.WaitStatus
	err := f.waiting.site.onService(func(ctx context.Context, service api.Service, _ []string) (err error) {
		var hosts []string
		if err := f.waiting.site.app.whereStarted(func() error {
			if _, err := exec.LookPath(args[0]); err != nil {
				return fmt.Errorf("cannot run %s: %w", args[0], errors.Unwrap(err))
			}
			hosts = findHosts()
			return nil
		}); err != nil {
			return err
		}
		status, err = f.runWith(ctx, service, hosts, lists, args)
		return err
	})(command, nil)
	if err == nil {
		wrappers.ExitLike(status)
	}
	return err
}

func (f *wrapperFlags) runWith(ctx context.Context, service api.Service, hosts, lists, args []string) (status syscall.WaitStatus, err error) {
	run := func(seen io.Writer) error {
		if err := f.waiting.site.app.signals.handOver(); err != nil {
			return incomplete{fmt.Errorf("%w, so %s was not run", err, args[0])}
		}
		return f.waiting.site.app.whereStarted(func() (err error) {
			if status, err = wrappers.Run(args, seen); err != nil {
				return incomplete{err}
			}
			return nil
		})
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	lease, err := service.Keep(renewing, f.waiting.site.command(), hosts, lists)
	if err != nil {
		return status, err
	}
	if len(lease.Nodes) == 0 {
		err = run(nil)
		return status, err
	}
	var receipt strings.Builder
	submits := f.submitter != nil && !f.submitter.IsInteractive(args[1:])
	if err = f.waiting.await(ctx, service, lease); err != nil {
		err = incomplete{fmt.Errorf("%w. %s was not run", err, args[0])}
	} else if submits {
		err = run(&receipt)
	} else {
		err = run(nil)
	}
	stop()
	var ending error
	if submits && err == nil && status == 0 {
		ending = service.KeepForJob(context.WithoutCancel(ctx), lease, f.submitter.Kind, f.submitter.JobID(receipt.String()))
	} else {
		ending = service.EndKept(context.WithoutCancel(ctx), lease)
	}
	if ending != nil {
		views.Error(f.waiting.site.app.stderr(), fmt.Errorf("lease %d runs out in a few minutes: %w", lease.ID, ending))
	}
	return status, err
}

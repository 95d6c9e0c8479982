package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/state"
)

type leaseFlags struct {
	waiting *waitFlags
	ledger.LeaseRequest
	wait bool
}

func requestCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:        "request HOSTLIST... | --count N --from HOSTLIST|TAG | --count N --kind KIND",
		Short:      "Borrow nodes for a time",
		SuggestFor: []string{"start", "on", "wake", "up"},
		Long: "Request records a lease, which keeps nodes on until it ends. It gets all of the nodes or none.\n" +
			"The same request again extends the lease.",
		Example: "  napctl request gpu01 --for 4h --reason 'training run' --wait\n  napctl request --count 8 --from compute\n  napctl request --count 4 --kind gpu",
	}
	f, flags := &leaseFlags{waiting: withWaiting(a, command, 30*time.Minute)}, command.Flags()
	flags.Var((*durationFlag)(&f.Term), "for", "keep the nodes for `DURATION` from now (default: the site's default_lease)")
	flags.StringVar(&f.Reason, "reason", "", "tell others why, in `TEXT`")
	flags.IntVar(&f.Count, "count", 0, "pick `N` free nodes")
	flags.StringVar(&f.From, "from", "", "pick from a `HOSTLIST` or a tag")
	flags.StringVar(&f.Kind, "kind", "", "have steering find nodes of one `KIND`, all in one group")
	flags.BoolVar(&f.Shared, "shared", false, "let others who also give --shared have the same nodes")
	flags.StringVar(&f.Owner, "owner", "", "as an administrator, request for `USER`")
	flags.BoolVar(&f.wait, "wait", false, "return only once the nodes are ready")
	command.ValidArgsFunction = f.waiting.site.completeNodes
	f.waiting.site.completeNodesOf(command, "from")
	command.Args = func(_ *cobra.Command, lists []string) error {
		switch picks := flags.Changed("count") || flags.Changed("from") || flags.Changed("kind"); {
		case picks == (len(lists) > 0):
			return errors.New("name the nodes, as in `napctl request gpu01`, or give --count with --from or --kind, but not both")
		case picks && (f.Count < 1 || flags.Changed("from") == flags.Changed("kind")):
			return errors.New("--count goes with one of --from and --kind, and must be at least 1")
		case flags.Changed("kind") && f.Kind == "":
			return errors.New("--kind is empty; give it a value, such as gpu")
		case flags.Changed("wait-timeout") && !f.wait:
			return errors.New("--wait-timeout is for --wait; give both")
		}
		return nil
	}
	command.PreRun = func(*cobra.Command, []string) { f.waiting.site.switchesIfAble = f.wait }
	command.RunE = f.waiting.site.onService(func(ctx context.Context, service api.Service, lists []string) error {
		lease, extended, err := service.Request(ctx, lists, f.LeaseRequest)
		if err != nil {
			return err
		}
		var notReady error
		if f.wait {
			notReady = f.waiting.await(ctx, service, lease)
		}
		if err := a.view().Leased(lease, extended, f.wait && notReady == nil); err != nil || notReady == nil {
			return err
		}
		return incomplete{fmt.Errorf("%w. The request was recorded", notReady)}
	})
	return command
}

func releaseCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "release HOSTLIST... | --all",
		Short:   "Give borrowed nodes back",
		Long:    "Release takes nodes out of your leases. The next reconcile stops those that nothing else needs.",
		Example: "  napctl release gpu01\n  napctl release --all",
	}
	flags := withStateOnly(a, command)
	all := command.Flags().Bool("all", false, "every node of your leases")
	owner := command.Flags().String("owner", "", "as an administrator, release the leases of `USER`")
	command.ValidArgsFunction = flags.completeNodes
	command.Args = func(command *cobra.Command, lists []string) error { return nodesOrAll(command, lists, *all) }
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, lists []string) error {
		released, err := service.Release(ctx, lists, *owner)
		if err != nil {
			return err
		}
		return a.view().Changed(views.Released, released)
	})
	return command
}

// waitFlags is for a command that waits for the nodes of a lease.
type waitFlags struct {
	site    *siteFlags
	timeout time.Duration
}

func withWaiting(a *app, command *cobra.Command, patience time.Duration) *waitFlags {
	f := &waitFlags{site: withStateOnly(a, command), timeout: patience}
	command.Flags().Var((*durationFlag)(&f.timeout), "wait-timeout", "give up waiting for the nodes after `DURATION`")
	return f
}

// await waits for a lease's nodes until --wait-timeout.
func (f *waitFlags) await(ctx context.Context, service api.Service, lease state.Lease) error {
	outliveOutput()
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("--wait-timeout of %s has passed", f.timeout))
	defer cancel()
	return service.Await(ctx, lease, func(what string) { views.Notice(f.site.app.stderr(), "Waiting for "+what+".") })
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status [HOSTLIST...]",
		Short:   "Read the devices, and show each node's power and each VM's host",
		Example: "  napctl status\n  napctl status 'worker[001-020]' --json\n  napctl status --cached --leased",
	}
	flags := a.withVariables(command).withRetry(command)
	flags.measure, flags.mayLackSecrets = true, true
	var selection control.Selection
	command.Flags().StringSliceVar(&selection.States, "state", nil, "only nodes in a `STATE`: "+strings.Join(control.NodeStates(), ", "))
	command.Flags().BoolVar(&selection.Leased, "leased", false, "only leased nodes")
	command.Flags().IntVar(&selection.Lease, "lease", 0, "only the nodes of the lease `ID`")
	command.Flags().StringVar(&selection.User, "user", "", "only nodes that `USER` has leased or holds")
	command.Flags().BoolVar(&flags.withoutSecrets, "cached", false, "show the last readings, which needs no device and no secret")
	members := command.Flags().Bool("members", false, "show the members, their groups, the fences and the steering tree, in the place of the nodes")
	command.ValidArgsFunction = flags.completeNodes
	command.RunE = func(command *cobra.Command, lists []string) error {
		if *members {
			flags.withoutSecrets = true
			return flags.onSite(a.showMembers)(command, lists)
		}
		if err := selection.Check(); err != nil {
			return fmt.Errorf("--state: %w", err)
		}
		flags.only = lists
		site, err := flags.load()
		if err != nil {
			return err
		}
		// Only the hosts can tell whether a name is that of a guest.
		if _, err := control.FindNodes(site.Fleet, lists...); err != nil && site.Placement == nil {
			return err
		}
		observation, err := flags.observe(command.Context(), site)
		if err != nil {
			return err
		}
		status := views.NewStatus(site, observation)
		if status.Shown, status.VMs, err = selection.Pick(site.Fleet, status.Observation, status.VMs, lists); err != nil {
			return err
		}
		status.Cached = site.WithoutSecrets
		return a.view().Status(status)
	}
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, lists []string) error {
		if *members {
			shown, err := daemon.Members(ctx)
			if err != nil {
				return err
			}
			return a.view().Members(shown)
		}
		status, err := daemon.Status(ctx, lists, selection, !flags.withoutSecrets)
		if err != nil {
			return err
		}
		return a.view().Status(status)
	})
	return command
}

func (a *app) showMembers(ctx context.Context, site *control.Site, _ []string) error {
	members, err := site.Members(ctx)
	if err != nil {
		return err
	}
	return a.view().Members(views.NewMembers(site.Site, members))
}

func (a *app) whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why NODE|VM",
		Short: "Explain why a node is on, off, stuck or unknown, or where a VM is to run",
		Long: "Why makes a plan, and shows the chain from a demand to the node, or else why it is off, stuck or unknown.\n" +
			"For a VM it shows the steps, or else why there are none.",
	}
	flags := a.withPlanning(command)
	command.ValidArgsFunction = flags.completeNodes
	command.RunE = func(command *cobra.Command, args []string) error {
		site, err := flags.load()
		if err != nil {
			return err
		}
		// Only the hosts can tell whether a name is that of a guest.
		if ids, err := control.FindNodes(site.Fleet, args...); err != nil && site.Placement == nil {
			return err
		} else if err == nil && len(ids) != 1 {
			return errors.New("name one node, as in `napctl why NODE`")
		}
		proposal, err := flags.propose(command.Context(), site)
		if err != nil {
			return err
		}
		vms := proposal.Observation.VMs(site)
		ids, named, err := control.FindNodesAndVMs(site.Fleet, vms, args...)
		switch {
		case err != nil:
			return err
		case len(ids)+len(named) != 1:
			return errors.New("name one node or one VM")
		case len(ids) == 1:
			return a.view().Why(proposal, ids[0])
		default:
			i := slices.IndexFunc(vms, func(vm control.VM) bool { return named[vm.Name] })
			return a.view().WhyVM(site.Fleet, proposal.FateOf(vms[i]))
		}
	}
	return command
}

func (a *app) graphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "graph",
		Short:   "Draw the needs, coloured by power, for Graphviz or Mermaid",
		Example: "  napctl graph | dot -Tsvg > site.svg\n  napctl graph --format mermaid",
		Args:    noArgs,
	}
	flags := a.withVariables(command).withRetry(command).withWhatIf(command)
	name := command.Flags().String("format", string(views.DOT), "`FORMAT` is dot or mermaid")
	command.RunE = func(command *cobra.Command, _ []string) error {
		format := views.GraphFormat(*name)
		if format != views.DOT && format != views.Mermaid {
			return fmt.Errorf("--format is dot or mermaid, not %q", format)
		}
		site, err := flags.load()
		if err != nil {
			return err
		}
		observation, err := flags.observe(command.Context(), site)
		if err != nil {
			return err
		}
		return a.view().Graph(views.NewGraph(site.Fleet, site.Demands, observation), format)
	}
	return command
}

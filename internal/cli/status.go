package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/nodeset"
)

func statusCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "status [HOSTLIST...]",
		Short:   "Read the devices, and show each node's power and each VM's host",
		Example: "  napctl status\n  napctl status 'worker[001-020]' --json\n  napctl status --cached --leased",
	}
	flags := withVariables(a, command).withRetry(command)
	flags.mayLackSecrets = true
	var selection observe.Selection
	command.Flags().StringSliceVar(&selection.States, "state", nil, "only nodes in a `STATE`: "+strings.Join(observe.NodeStates(), ", "))
	command.Flags().BoolVar(&selection.Leased, "leased", false, "only leased nodes")
	command.Flags().IntVar(&selection.Lease, "lease", 0, "only the nodes of the lease `ID`")
	command.Flags().StringVar(&selection.User, "user", "", "only nodes that `USER` has leased or holds")
	command.Flags().BoolVar(&flags.withoutSecrets, "cached", false, "show the last readings, which needs no device and no secret")
	members := command.Flags().Bool("members", false, "show the members, their groups, the fences and the steering tree, in the place of the nodes")
	command.ValidArgsFunction = flags.completeNodes
	command.PreRunE = func(_ *cobra.Command, lists []string) error {
		flags.only, flags.withoutSecrets = lists, flags.withoutSecrets || *members
		if err := selection.Check(); err != nil {
			return fmt.Errorf("--state: %w", err)
		}
		return nil
	}
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, lists []string) error {
		if *members {
			shown, err := service.Members(ctx)
			if err != nil {
				return err
			}
			return a.view().Members(shown)
		}
		status, err := service.Status(ctx, lists, selection, !flags.withoutSecrets)
		if err != nil {
			return err
		}
		return a.view().Status(status)
	})
	return command
}

func whyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "why NODE|VM",
		Short: "Explain why a node is on, off, stuck or unknown, or where a VM is to run",
		Long: "Why makes a plan, and shows the chain from a demand to the node, or else why it is off, stuck or unknown.\n" +
			"For a VM it shows the steps, or else why there are none.",
	}
	flags := withPlanning(a, command)
	command.ValidArgsFunction = flags.site.completeNodes
	command.RunE = func(command *cobra.Command, args []string) error {
		site, err := flags.site.load()
		if err != nil {
			return err
		}
		// Only the hosts can tell whether a name is that of a guest.
		if ids, err := nodeset.Find(site.Fleet, args...); err != nil && site.Placement == nil {
			return err
		} else if err == nil && len(ids) != 1 {
			return errors.New("name one node, as in `napctl why NODE`")
		}
		proposal, err := flags.propose(command.Context(), site)
		if err != nil {
			return err
		}
		vms := proposal.Observation.VMs(site)
		ids, named, err := nodeset.FindWithVMs(site.Fleet, observe.VMNames(vms), args...)
		switch {
		case err != nil:
			return err
		case len(ids)+len(named) != 1:
			return errors.New("name one node or one VM")
		case len(ids) == 1:
			return a.view().Why(proposal, ids[0])
		default:
			i := slices.IndexFunc(vms, func(vm observe.VM) bool { return named[vm.Name] })
			return a.view().WhyVM(site.Fleet, proposal.OutcomeOf(vms[i]))
		}
	}
	return command
}

func graphCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "graph",
		Short:   "Draw the needs, coloured by power, for Graphviz or Mermaid",
		Example: "  napctl graph | dot -Tsvg > site.svg\n  napctl graph --format mermaid",
		Args:    noArgs,
	}
	flags := withVariables(a, command).withRetry(command).withWhatIf(command)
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

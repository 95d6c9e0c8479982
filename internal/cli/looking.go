package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/server"
	"github.com/napctl/napctl/internal/views"
	"github.com/spf13/cobra"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status [HOSTLIST...]",
		Short:   "Read the devices, and show each node's power",
		Example: "  napctl status\n  napctl status 'worker[001-020]' --json\n  napctl status --cached --leased",
	}
	flags := a.withVariables(command).withRetry(command)
	flags.measure = true
	var selection reconcile.Selection
	command.Flags().StringSliceVar(&selection.States, "state", nil, "only nodes in a `STATE`: "+strings.Join(reconcile.NodeStates(), ", "))
	command.Flags().BoolVar(&selection.Leased, "leased", false, "only leased nodes")
	command.Flags().IntVar(&selection.Lease, "lease", 0, "only the nodes of the lease `ID`")
	command.Flags().StringVar(&selection.User, "user", "", "only nodes that `USER` has leased or holds")
	command.Flags().BoolVar(&flags.withoutSecrets, "cached", false, "show the last readings, which needs no device and no secret")
	command.ValidArgsFunction = flags.completeNodes
	command.RunE = func(command *cobra.Command, lists []string) error {
		if err := selection.Check(); err != nil {
			return fmt.Errorf("--state: %w", err)
		}
		site, err := flags.load()
		if err != nil {
			return err
		}
		ids := reconcile.AllNodes(site.Fleet)
		if len(lists) > 0 {
			if ids, err = reconcile.FindNodes(site.Fleet, lists...); err != nil {
				return err
			}
		}
		observation, err := flags.observe(command.Context(), site)
		if err != nil {
			return err
		}
		return a.view().Status(views.Status{
			Fleet: site.Fleet, Observation: observation, Shown: selection.Among(ids, observation), Cached: site.WithoutSecrets,
			Paused: reconcile.Paused(site, observation.Ledger, observation.At),
		})
	}
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, lists []string) error {
		status, err := daemon.Status(ctx, lists, selection, !flags.withoutSecrets)
		if err != nil {
			return err
		}
		return a.view().Status(status)
	})
	return command
}

func (a *app) whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why NODE",
		Short: "Explain why a node is on, off, stuck or unknown",
		Long:  "Why makes a plan, and shows the chain from a demand to the node, or else why it is off, stuck or unknown.",
	}
	flags := a.withPlanning(command)
	command.ValidArgsFunction = flags.completeNodes
	command.RunE = func(command *cobra.Command, args []string) error {
		site, err := flags.load()
		if err != nil {
			return err
		}
		ids, err := reconcile.FindNodes(site.Fleet, args...)
		if err != nil {
			return err
		}
		if len(ids) != 1 {
			return errors.New("name one node, as in `napctl why NODE`")
		}
		proposal, err := flags.propose(command.Context(), site)
		if err != nil {
			return err
		}
		return a.view().Why(proposal, ids[0])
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

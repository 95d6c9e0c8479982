package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/nodeset"
)

func (a *app) adoptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "adopt HOSTLIST... | --all",
		Short: "Let napctl stop nodes that it did not start",
		Long: "napctl stops only nodes that it has started at some time, or that were handed to it.\n" +
			"Adopt hands them over. It switches nothing.",
		Example: "  napctl adopt 'worker[001-020]'\n  napctl adopt --all\n  napctl adopt --undo worker007",
	}
	flags := a.withStateOnly(command)
	all := command.Flags().Bool("all", false, "every node of the configuration")
	undo := command.Flags().Bool("undo", false, "take the nodes back")
	command.ValidArgsFunction = flags.completeNodes
	command.Args = func(command *cobra.Command, lists []string) error { return nodesOrAll(command, lists, *all) }
	adopt := flags.onSite(func(ctx context.Context, c *control.Controller, lists []string) error {
		ids, err := observe.Find(ctx, c.Workspace, lists...)
		if err != nil {
			return err
		}
		if *all {
			ids = nodeset.All(c.Workspace.Config.Fleet)
		}
		changed, err := ledger.Adopt(ctx, c.Workspace, ids, !*undo)
		if err != nil {
			return err
		}
		return a.view().Adopted(c.Workspace.Config.Fleet, changed, !*undo)
	})
	command.RunE = func(command *cobra.Command, lists []string) error {
		err := adopt(command, lists)
		// The plan that says what adopting would stop is of the files, which may have new nodes.
		if nodeset.IsMissing(err) && flags.source.IsAccepted {
			flags.basis, flags.quiet = previewOfFiles, true
			if inFiles := adopt(command, lists); !errors.As(inFiles, new(config.Diagnostics)) {
				return inFiles
			}
		}
		return err
	}
	return command
}

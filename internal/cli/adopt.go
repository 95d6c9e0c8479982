package cli

import (
	"errors"

	"github.com/napctl/napctl/internal/reconcile"
	"github.com/spf13/cobra"
)

func (a *app) adoptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "adopt HOSTLIST... | --all",
		Short: "Let napctl stop nodes that it did not start",
		Long: "napctl stops only nodes that it has started at some time, or that were handed to it.\n" +
			"Adopt hands them over. It switches nothing.",
		Example: "  napctl adopt 'worker[001-020]'\n  napctl adopt --all\n  napctl adopt --undo worker007",
	}
	flags := a.withVariables(command)
	all := command.Flags().Bool("all", false, "every node of the configuration")
	undo := command.Flags().Bool("undo", false, "take the nodes back")
	command.ValidArgsFunction = flags.completeNodes
	command.RunE = func(command *cobra.Command, lists []string) error {
		if *all == (len(lists) > 0) {
			return errors.New("name the nodes, as in `napctl adopt 'worker[001-020]'`, or give --all, but not both")
		}
		loaded, err := flags.load()
		if err != nil {
			return err
		}
		ids, err := reconcile.FindNodes(loaded.Fleet, lists...)
		if err != nil {
			return err
		}
		if *all {
			ids = reconcile.AllNodes(loaded.Fleet)
		}
		site, err := flags.open(command.Context(), loaded)
		if err != nil {
			return err
		}
		defer site.Close()
		changed, err := site.Adopt(command.Context(), ids, !*undo)
		if err != nil {
			return err
		}
		return a.view().Adopted(loaded.Fleet, changed, !*undo)
	}
	return command
}

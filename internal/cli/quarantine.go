package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
)

func unquarantineCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "unquarantine HOSTLIST...",
		Short: "Use nodes again that were left out for failed boots",
		Long: "A node that has failed to boot quarantine_after times in a row is left out until a person clears it.\n" +
			"Unquarantine clears it, and switches nothing. `napctl restart` clears it only if it boots.",
		Example: "  napctl unquarantine worker007",
	}
	flags := withStateOnly(a, command)
	command.Args, command.ValidArgsFunction = someNodes, flags.completeNodes
	command.RunE = flags.onSite(func(ctx context.Context, c *control.Controller, lists []string) error {
		ids, err := observe.Find(ctx, c.Workspace, lists...)
		if err != nil {
			return err
		}
		cleared, err := ledger.Unquarantine(ctx, c.Workspace, ids)
		if err != nil {
			return err
		}
		if len(cleared) > 0 {
			if err := c.TellSchedulers(ctx); err != nil {
				views.Notice(a.stderr(), "Warning: "+err.Error())
			}
		}
		return a.view().Changed(views.Unquarantined, c.Workspace.Config.Fleet.Names(cleared))
	})
	return command
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/cli/views"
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
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, lists []string) error {
		cleared, err := service.Unquarantine(ctx, lists)
		if err != nil {
			return err
		}
		return a.view().Changed(views.Unquarantined, cleared)
	})
	return command
}

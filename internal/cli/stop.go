package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
)

func stopCommand(a *app) *cobra.Command {
	return namedStop(a, propose.Stop, &cobra.Command{
		Use:        "stop HOSTLIST...",
		Short:      "Stop nodes in a safe order, and hold them off",
		SuggestFor: []string{"off", "shutdown", "poweroff", "down"},
		Long:       "Stop plans to stop the nodes whatever the demand, with all that cannot run without them,\nand asks for approval. The named nodes stay off until `napctl unhold`.",
		Example:    "  napctl stop leaf2 --reason 'new fan'",
	})
}

func restartCommand(a *app) *cobra.Command {
	return namedStop(a, propose.Restart, &cobra.Command{
		Use:     "restart HOSTLIST...",
		Short:   "Stop nodes and start them again, in a safe order",
		Long:    "Restart plans to stop the nodes, with all that cannot run without them, and to start them again.\nIt asks for approval.",
		Example: "  napctl restart files1\n  napctl restart worker007 --force",
	})
}

// namedStop completes the command for a stop or a restart.
func namedStop(a *app, mode propose.Mode, command *cobra.Command) *cobra.Command {
	f, reason := withApproval(a, command), withReason(command)
	force := command.Flags().Bool("force", false, "cut the power of the named nodes, with no shutdown")
	command.Args, command.ValidArgsFunction = someNodes, f.site.completeNodes
	command.RunE = f.site.onSite(func(ctx context.Context, c *control.Controller, lists []string) (err error) {
		request := f.request.Request
		request.Mode, request.Force, request.Reason = mode, *force, *reason
		if request.Named, err = observe.Find(ctx, c.Workspace, lists...); err != nil {
			return err
		}
		return f.site.conclude(f.showAndRun(ctx, c, request, nil))
	})
	return command
}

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
		Long:       "Stop plans to stop the nodes whatever the demand, with all that cannot run without them,\nand asks for approval. The named nodes stay off until `napctl unhold`, or for the time given with --for.",
		Example:    "  napctl stop leaf2 --reason 'new fan'\n  napctl stop worker007 --when-idle",
	})
}

func restartCommand(a *app) *cobra.Command {
	return namedStop(a, propose.Restart, &cobra.Command{
		Use:   "restart HOSTLIST...",
		Short: "Stop nodes and start them again, in a safe order",
		Long: "Restart plans to stop the nodes, with all that cannot run without them, and to start them again.\nIt asks for approval.\n\n" +
			"With --rolling or --when-idle it drains the nodes and waits for their jobs. If that is interrupted,\nthe same command resumes it.",
		Example: "  napctl restart files1\n  napctl restart worker007 --force\n  napctl restart 'worker[001-200]' --rolling 10",
	})
}

// namedStop completes the command for a stop or a restart.
func namedStop(a *app, mode propose.Mode, command *cobra.Command) *cobra.Command {
	f, reason := withApproval(a, command), withReason(command)
	force := command.Flags().Bool("force", false, "cut the power of the named nodes, with no shutdown")
	command.Flags().BoolVar(&f.request.SkipsHooks, "skip-hooks", false, "do not run the before_stop hooks of the named nodes, as for a node that hangs")
	idle := withWhenIdle(f, command)
	if mode == propose.Restart {
		idle.withRolling()
	} else {
		command.Flags().Var((*durationFlag)(&f.request.HoldFor), "for", "hold the nodes off for `DURATION` (default: until unhold)")
	}
	command.Args, command.ValidArgsFunction = someNodes, f.site.completeNodes
	command.RunE = f.site.onSite(func(ctx context.Context, c *control.Controller, lists []string) (err error) {
		request := f.request.Request
		request.Mode, request.Force, request.Reason = mode, *force, *reason
		if request.Named, err = observe.Find(ctx, c.Workspace, lists...); err != nil {
			return err
		}
		if idle.isGiven() {
			return idle.maintain(ctx, c, request)
		}
		return f.site.conclude(f.showAndRun(ctx, c, request, nil))
	})
	return command
}

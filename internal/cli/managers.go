package cli

import (
	"context"
	"fmt"

	"github.com/napctl/napctl/internal/api/server"
	"github.com/spf13/cobra"
)

// managerCommands administer the managers of a running daemon.
func (a *app) managerCommands() []*cobra.Command {
	newCommand := func(use, short string, arguments int, work func(context.Context, *server.Client, []string) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: func(_ *cobra.Command, args []string) error {
			if len(args) != arguments {
				return fmt.Errorf("the form is `napctl manage %s`", use)
			}
			return nil
		}}
		flags := a.withStateOnly(command)
		command.RunE = func(command *cobra.Command, args []string) error {
			client, err := flags.connect(command.Context())
			if err != nil {
				return err
			}
			a.warnOfTwoSites()
			return work(command.Context(), client, args)
		}
		return command
	}
	show := func(name, change string, err error) error {
		if err != nil {
			return err
		}
		return a.view().ManagerChanged(name, change)
	}
	var clearDemand bool
	stop := newCommand("stop NAME", "Stop a manager, and leave its demand", 1, func(ctx context.Context, c *server.Client, args []string) error {
		change := "is stopped, and its demand stays"
		if clearDemand {
			change = "is stopped, and its demand is cleared"
		}
		return show(args[0], change, c.StopManager(ctx, args[0], clearDemand))
	})
	stop.Flags().BoolVar(&clearDemand, "clear", false, "drop its demand too, so that its nodes may be stopped")
	return []*cobra.Command{
		newCommand("list", "Show the managers", 0, func(ctx context.Context, c *server.Client, _ []string) error {
			statuses, err := c.Managers(ctx)
			if err != nil {
				return err
			}
			return a.view().Managers(statuses)
		}),
		newCommand("profile NAME PROFILE", "Change a manager's profile", 2, func(ctx context.Context, c *server.Client, args []string) error {
			return show(args[0], "has the profile "+args[1], c.SetProfile(ctx, args[0], args[1]))
		}),
		stop,
		newCommand("start NAME", "Start a manager that is stopped or lost", 1, func(ctx context.Context, c *server.Client, args []string) error {
			return show(args[0], "is running", c.StartManager(ctx, args[0]))
		}),
	}
}

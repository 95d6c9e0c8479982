package cli

import "github.com/spf13/cobra"

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what would be switched, in which order and why",
		Long: "Plan reads every device, and shows the steps to the state that meets the demand on the\n" +
			"least power. It switches nothing.",
		Example: "  napctl plan\n  napctl plan --observed what-if.json --json",
		Args:    noArgs,
	}
	flags := a.withVariables(command).withRetry(command).withObserved(command).withRequest(command)
	detailed := command.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")
	command.RunE = func(command *cobra.Command, _ []string) error {
		site, err := flags.load()
		if err != nil {
			return err
		}
		proposal, err := flags.propose(command.Context(), site)
		if err != nil {
			return err
		}
		switch err := a.view().Plan(proposal, flags.loadTook); {
		case err != nil:
			return err
		case len(proposal.Unmet) > 0:
			return exitIncomplete
		case *detailed && len(proposal.Steps) > 0:
			return exitChanges
		default:
			return nil
		}
	}
	return command
}

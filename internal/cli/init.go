package cli

import (
	"github.com/napctl/napctl/internal/cli/starter"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/spf13/cobra"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a first configuration, on simulated devices",
		Long: "Init writes a small site with comments, in DIR or else in the working directory. It changes\n" +
			"nothing where there is a configuration already, and no other command depends on it.",
		Example: "  napctl init\n  napctl init demo",
		Args:    optionalArgument("directory"),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := a.typed(".")
			if len(args) > 0 {
				dir = a.typed(args[0])
			}
			paths, err := starter.Write(dir)
			if err != nil {
				return err
			}
			if a.startedIn != "" {
				views.Notice(a.stderr(), "Warning: NAPCTL_DIR names another site. Unset it, or give -C, to work on this one.")
			}
			return a.view().Initialised(dir, paths)
		},
	}
}

package cli

import (
	"github.com/napctl/napctl/internal/cli/reformat"
	"github.com/spf13/cobra"
)

func (a *app) fmtCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fmt [FILE|DIR...]",
		Short: "Put the configuration in the canonical layout",
		Long:  "Fmt rewrites the files that are not in the canonical layout, and lists them.",
	}
	check := command.Flags().Bool("check", false, "change nothing, and exit with 3 if a file would change")
	command.RunE = func(_ *cobra.Command, paths []string) error {
		changed, err := reformat.Files(a.typedAll(paths), !*check)
		if err != nil {
			return err
		}
		if err := a.view().Formatted(changed); err != nil || !*check || len(changed) == 0 {
			return err
		}
		return exitIncomplete
	}
	return command
}

package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/views"
)

func (a *app) validateCommand() *cobra.Command {
	command := &cobra.Command{Use: "validate", Short: "Check the configuration, and with --connect each device", Args: noArgs}
	flags := a.withVariables(command)
	connect := command.Flags().Bool("connect", false, "read every device, and say of each failure whether it was the network, the login or the outlet")
	command.RunE = func(command *cobra.Command, _ []string) error {
		site, err := flags.loadFiles()
		verdict := views.Validation{Site: site}
		if err == nil {
			verdict.Diagnostics = site.Warnings
		} else if !errors.As(err, &verdict.Diagnostics) {
			return err
		}
		if err != nil {
			return errors.Join(err, a.view().Validated(verdict))
		}
		if views.Diagnostics(a.stderr(), site.Warnings); *connect {
			flags.quiet, flags.basis = true, previewOfFiles
			if err := flags.onSite(func(ctx context.Context, site *reconcile.Site, _ []string) (err error) {
				verdict.Connections, err = site.Connect(ctx)
				return err
			})(command, nil); err != nil {
				return err
			}
		}
		if err := a.view().Validated(verdict); err != nil || !slices.ContainsFunc(verdict.Connections, reconcile.Connection.HasFailed) {
			return err
		}
		return exitError
	}
	return command
}

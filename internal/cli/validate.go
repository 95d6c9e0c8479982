package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/util/nodeset"
)

func (a *app) validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "validate [--connect [HOSTLIST...]]", Short: "Check the configuration, and with --connect each device",
		Example: "  napctl validate\n  napctl validate --connect\n  napctl validate --connect 'worker[01-04]'",
	}
	flags := a.withVariables(command)
	command.ValidArgsFunction = flags.completeNodes
	connect := command.Flags().Bool("connect", false,
		"read the devices of the named nodes, or of all; say of each failure whether it was the network, the login or the outlet, and warn of what will make a start or a stop fail")
	command.RunE = func(command *cobra.Command, lists []string) error {
		if len(lists) > 0 && !*connect {
			return errors.New("napctl validate takes nodes only with --connect; to check another directory, use -C DIR")
		}
		site, err := flags.loadFiles()
		verdict := views.Validation{Site: site}
		if err == nil {
			site.Warnings = append(site.Warnings, history.PriceWarnings(site, ".")...)
			verdict.Diagnostics = site.Warnings
		} else if !errors.As(err, &verdict.Diagnostics) {
			return err
		}
		if err != nil {
			return errors.Join(err, a.view().Validated(verdict))
		}
		views.Diagnostics(a.stderr(), site.Warnings)
		if *connect {
			flags.quiet, flags.basis, flags.only = true, previewOfFiles, lists
			if err := flags.onSite(func(ctx context.Context, c *control.Controller, _ []string) error {
				ids, err := nodeset.Find(c.Workspace.Config.Fleet, lists...)
				if err == nil {
					verdict.Connections, err = c.Checker.Connect(ctx, ids)
				}
				return err
			})(command, nil); err != nil {
				return err
			}
		}
		if err := a.view().Validated(verdict); err != nil {
			return err
		}
		return verdictOf(verdict.Connections)
	}
	return command
}

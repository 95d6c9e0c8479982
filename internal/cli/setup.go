package cli

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/reformat"
	"github.com/napctl/napctl/internal/views"
	"github.com/spf13/cobra"
)

func (a *app) validateCommand() *cobra.Command {
	command := &cobra.Command{Use: "validate", Short: "Check the configuration, and with --connect each device", Args: noArgs}
	flags := a.withVariables(command)
	connect := command.Flags().Bool("connect", false, "read every device, and say of each failure whether it was the network, the login or the outlet")
	command.RunE = func(command *cobra.Command, _ []string) error {
		site, err := flags.loadDeclared()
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
			flags.quiet = true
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

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the version", Args: noArgs,
		RunE: func(*cobra.Command, []string) error { return a.view().Version(buildVersion()) },
	}
}

func buildVersion() views.Version {
	v := views.Version{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, found := debug.ReadBuildInfo(); found {
		if version := info.Main.Version; version != "" && version != "(devel)" {
			v.Version = version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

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

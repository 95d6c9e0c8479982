package cli

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/reformat"
	"github.com/napctl/napctl/internal/cli/starter"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/util/nodeset"
)

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a first configuration, on simulated devices",
		Long: "Init writes a small site with comments, in DIR or else in the working directory. It changes\n" +
			"nothing where there is a configuration already, and no other command depends on it.",
		Example: "  napctl init\n  napctl init demo",
		Args:    optionalArgument("directory"),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := a.userPath(".")
			if len(args) > 0 {
				dir = a.userPath(args[0])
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

func fmtCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "fmt [FILE|DIR...]",
		Short: "Put the configuration in the canonical layout",
		Long:  "Fmt rewrites the files that are not in the canonical layout, and lists them.",
	}
	check := command.Flags().Bool("check", false, "change nothing, and exit with 3 if a file would change")
	command.RunE = func(_ *cobra.Command, paths []string) error {
		changed, err := reformat.Files(a.userPaths(paths), !*check)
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

func validateCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use: "validate [--connect [HOSTLIST...]]", Short: "Check the configuration, and with --connect each device",
		Example: "  napctl validate\n  napctl validate --connect\n  napctl validate --connect 'worker[01-04]'",
	}
	flags := withVariables(a, command)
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
			flags.quiet, flags.choice, flags.only = true, previewOfFiles, lists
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
		return exitCodeOf(verdict.Connections)
	}
	return command
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the version, and the commit that was built", Args: noArgs,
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

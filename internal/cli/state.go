package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/state"
)

func stateCommand(a *app) *cobra.Command {
	return commandGroup(&cobra.Command{Use: "state", Short: "Export, import or tidy the state"}, "what to do",
		stateExportCommand(a), stateImportCommand(a), forgetCommand(a), unfenceCommand(a))
}

func stateExportCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "export",
		Short:   "Print the whole state as JSON",
		Long:    "Export prints the state, which holds no secret, for a backup or for `napctl plan --snapshot`.",
		Example: "  napctl state export --out backup.json\n  napctl state export --no-history > snapshot.json",
		Args:    noArgs,
	}
	var options state.ExportOptions
	command.Flags().BoolVar(&options.WithoutJournal, "no-history", false, "leave the history out")
	out := command.Flags().String("out", "", "replace `FILE`, at once, and print nothing")
	flags := withStateOnly(a, command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		loaded, err := flags.load()
		if err != nil {
			return err
		}
		if err := flags.checkOut(loaded, "--out", *out); err != nil {
			return err
		}
		// An export of a state that was made for the occasion could take the place of a real backup.
		if flags.app.source.Ledger.Site == "" {
			return fmt.Errorf("there is no state in %s to export", flags.app.source.State)
		}
		site, err := flags.open(command.Context(), loaded)
		if err != nil {
			return err
		}
		defer site.Close()
		if *out == "" {
			return site.Workspace.Store.Export(command.Context(), os.Stdout, options)
		}
		file, err := renameio.NewPendingFile(a.userPath(*out), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
		if err != nil {
			return fmt.Errorf("cannot write to %s: %w", *out, err)
		}
		defer file.Cleanup() //nolint:errcheck // It only removes a temporary file.
		if err := site.Workspace.Store.Export(command.Context(), file, options); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	}
	return command
}

func stateImportCommand(a *app) *cobra.Command {
	command := &cobra.Command{Use: "import FILE", Short: "Replace the state with an export, and pause the site", Args: oneFile}
	force := command.Flags().Bool("force", false, "replace even a state that is in use")
	flags := withStateOnly(a, command)
	flags.choice = draftOfFiles
	command.RunE = flags.onSite(func(ctx context.Context, c *control.Controller, args []string) error {
		export, err := state.ReadExport(a.userPath(args[0]))
		if err != nil {
			return err
		}
		dropped, err := c.Import(ctx, export, args[0], *force)
		switch {
		case errors.Is(err, state.ErrNotEmpty) && len(dropped) > 0:
			return fmt.Errorf("%w. Nothing was imported; --force replaces it, and drops these: %s", err, accepted.Summarise(dropped))
		case errors.Is(err, state.ErrNotEmpty):
			return fmt.Errorf("%w. Nothing was imported; --force replaces it", err)
		case err != nil:
			return err
		default:
			return a.view().Imported(export, dropped)
		}
	})
	return command
}

func unfenceCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "unfence NAME",
		Short: "Say that a member will not send the steps that it claimed",
		Long:  "Unfence drops the claims of a member, or of another process, as `napctl status --members` names it.\nMake sure first that it is dead, and not merely paused or cut off.",
		Args:  oneArgument("member", "NAME"),
	}
	command.RunE = withStateOnly(a, command).onSite(func(ctx context.Context, c *control.Controller, args []string) error {
		names, err := ledger.Unfence(ctx, c.Workspace, args[0])
		if err != nil {
			return err
		}
		return a.view().Changed(views.Unfenced, names)
	})
	return command
}

func forgetCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "forget HOSTLIST...",
		Short: "Drop nodes that have left the configuration",
		Long:  "Forget drops the records, holds and leases of nodes that have left the configuration for good.\nThat ends their vanished hazard.",
		Args:  someNodes,
	}
	command.RunE = withStateOnly(a, command).onSite(func(ctx context.Context, c *control.Controller, lists []string) error {
		names, err := ledger.ForgetNodes(ctx, c.Workspace, lists)
		if err != nil {
			return err
		}
		return a.view().Changed(views.Forgotten, names)
	})
	return command
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/nodeset"
)

func withReason(command *cobra.Command) *string {
	return command.Flags().String("reason", "", "tell others why, in `TEXT`")
}

func holdCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "hold HOSTLIST...",
		Short:   "Leave nodes as they are, for maintenance",
		Long:    "napctl never switches a held node, and keeps on what a running one needs. Hold switches nothing.",
		Example: "  napctl hold worker007 --reason 'firmware update'\n  napctl hold worker008 --absent\n  napctl hold rack:r1 --for 2h",
	}
	absent, reason := command.Flags().Bool("absent", false, "the nodes are away: take them as off, and leave them out of every demand"), withReason(command)
	var term time.Duration
	command.Flags().Var((*durationFlag)(&term), "for", "hold for `DURATION` (default: until unhold)")
	flags := withStateOnly(a, command)
	command.Args, command.ValidArgsFunction = someNodes, flags.completeNodes
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, lists []string) error {
		held, running, err := service.Hold(ctx, lists, *absent, *reason, term)
		if err != nil {
			return err
		}
		if len(running) > 0 {
			views.Notice(a.stderr(), fmt.Sprintf("Warning: %s was on when last read. What it needs, its power supply too, may now be "+
				"switched off, and its VMs started elsewhere. If it is still running, unhold it at once.", fleet.FoldHosts(running)))
		}
		return a.view().Changed(views.Held(held), held.Nodes)
	})
	return command
}

func unholdCommand(a *app) *cobra.Command {
	command := &cobra.Command{Use: "unhold HOSTLIST...", Short: "End a hold, or the one that stop left"}
	flags := withStateOnly(a, command)
	command.Args, command.ValidArgsFunction = someNodes, flags.completeNodes
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, lists []string) error {
		freed, err := service.Unhold(ctx, lists)
		if err != nil {
			return err
		}
		return a.view().Changed(views.Unheld, freed)
	})
	return command
}

func markCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "mark HOSTLIST... on|off|unknown",
		Short: "Vouch for the power of nodes that cannot be read",
		Long: "A node that cannot be read keeps on all that it may need. Mark gives its power, until it can be\n" +
			"read again; unknown takes a mark back. A marked node is not switched.",
		Example: "  napctl mark worker007 off",
	}
	flags := withStateOnly(a, command)
	command.ValidArgsFunction = flags.completeNodes
	var power fleet.Power
	command.Args = func(_ *cobra.Command, args []string) (err error) {
		if len(args) >= 2 {
			if power, err = fleet.ParsePower(args[len(args)-1]); err == nil {
				return nil
			}
		}
		return errors.New("name the nodes and then on, off or unknown, as in `napctl mark worker007 off`")
	}
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, args []string) error {
		marked, readable, err := service.Mark(ctx, args[:len(args)-1], power)
		if err != nil {
			return err
		}
		if power == fleet.Unknown {
			return a.view().Changed(views.Unmarked, marked)
		}
		if len(readable) > 0 {
			views.Notice(a.stderr(), fmt.Sprintf("%s could be read last time, and the next reading takes the place of the mark.",
				fleet.FoldHosts(readable)))
		}
		return a.view().Changed(views.Marked, marked)
	})
	return command
}

func pauseCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "pause",
		Short:   "Stop all unattended switching",
		Long:    "While the site is paused, reconcile and request --wait switch nothing. Apply, stop and restart still do.",
		Example: "  napctl pause --for 2h --reason 'network work'",
		Args:    noArgs,
	}
	var term time.Duration
	command.Flags().Var((*durationFlag)(&term), "for", "pause for `DURATION` (default: until unpause)")
	reason := withReason(command)
	flags := withStateOnly(a, command)
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, _ []string) error {
		pause, err := service.Pause(ctx, term, *reason)
		if err != nil {
			return err
		}
		return a.view().Paused(pause)
	})
	return command
}

func unpauseCommand(a *app) *cobra.Command {
	command := &cobra.Command{Use: "unpause", Short: "Let unattended switching go on", Args: noArgs}
	flags := withStateOnly(a, command)
	command.RunE = flags.onService(func(ctx context.Context, service api.Service, _ []string) error {
		wasPaused, frozen, err := service.Unpause(ctx)
		if err != nil {
			return err
		}
		return a.view().Unpaused(wasPaused, frozen)
	})
	return command
}

func adoptCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "adopt HOSTLIST... | --all",
		Short: "Let napctl stop nodes that it did not start",
		Long: "napctl stops only nodes that it has started at some time, or that were handed to it.\n" +
			"Adopt hands them over. It switches nothing.",
		Example: "  napctl adopt 'worker[001-020]'\n  napctl adopt --all\n  napctl adopt --undo worker007",
	}
	flags := withStateOnly(a, command)
	all := command.Flags().Bool("all", false, "every node of the configuration")
	undo := command.Flags().Bool("undo", false, "take the nodes back")
	command.ValidArgsFunction = flags.completeNodes
	command.Args = func(command *cobra.Command, lists []string) error { return nodesOrAll(command, lists, *all) }
	adopt := flags.onSite(func(ctx context.Context, c *control.Controller, lists []string) error {
		ids, err := observe.Find(ctx, c.Workspace, lists...)
		if err != nil {
			return err
		}
		if *all {
			ids = nodeset.All(c.Workspace.Config.Fleet)
		}
		changed, err := ledger.Adopt(ctx, c.Workspace, ids, !*undo)
		if err != nil {
			return err
		}
		return a.view().Adopted(c.Workspace.Config.Fleet, changed, !*undo)
	})
	command.RunE = func(command *cobra.Command, lists []string) error {
		err := adopt(command, lists)
		// The plan that says what adopting would stop is of the files, which may have new nodes.
		if nodeset.IsMissing(err) && flags.app.source.IsAccepted {
			flags.choice, flags.quiet = previewOfFiles, true
			if inFiles := adopt(command, lists); !errors.As(inFiles, new(config.Diagnostics)) {
				return inFiles
			}
		}
		return err
	}
	return command
}

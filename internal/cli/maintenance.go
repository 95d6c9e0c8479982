package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/state"
)

func withReason(command *cobra.Command) *string {
	return command.Flags().String("reason", "", "tell others why, in `TEXT`")
}

func (a *app) holdCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "hold HOSTLIST...",
		Short:   "Leave nodes as they are, for maintenance",
		Long:    "napctl never switches a held node, and keeps on what a running one needs. Hold switches nothing.",
		Example: "  napctl hold worker007 --reason 'firmware update'\n  napctl hold worker008 --absent",
	}
	absent, reason := command.Flags().Bool("absent", false, "the nodes are away: take them as off, and leave them out of every demand"), withReason(command)
	show := func(held, running []string, err error) error {
		if err != nil {
			return err
		}
		if len(running) > 0 {
			views.Notice(a.stderr(), fmt.Sprintf("Warning: %s was on when last read. What it needs, its power supply too, may now be "+
				"switched off, and its VMs started elsewhere. If it is still running, unhold it at once.", fleet.FoldHosts(running)))
		}
		if *absent {
			return a.view().Changed(views.HeldAbsent, held)
		}
		return a.view().Changed(views.Held, held)
	}
	flags := a.withStateOnly(command)
	command.Args, command.ValidArgsFunction = someNodes, flags.completeNodes
	command.RunE = flags.onSite(func(ctx context.Context, site *control.Site, lists []string) error {
		return show(site.Hold(ctx, lists, *absent, *reason))
	})
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, lists []string) error {
		return show(daemon.Hold(ctx, lists, *absent, *reason))
	})
	return command
}

func (a *app) unholdCommand() *cobra.Command {
	command := &cobra.Command{Use: "unhold HOSTLIST...", Short: "End a hold, or the one that stop left"}
	show := func(freed []string, err error) error {
		if err != nil {
			return err
		}
		return a.view().Changed(views.Unheld, freed)
	}
	flags := a.withStateOnly(command)
	command.Args, command.ValidArgsFunction = someNodes, flags.completeNodes
	command.RunE = flags.onSite(func(ctx context.Context, site *control.Site, lists []string) error {
		return show(site.Unhold(ctx, lists))
	})
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, lists []string) error {
		return show(daemon.Unhold(ctx, lists))
	})
	return command
}

func (a *app) stopCommand() *cobra.Command {
	return a.byHand(false, &cobra.Command{
		Use:        "stop HOSTLIST...",
		Short:      "Stop nodes in a safe order, and hold them off",
		SuggestFor: []string{"off", "shutdown", "poweroff", "down"},
		Long:       "Stop plans to stop the nodes whatever the demand, with all that cannot run without them,\nand asks for approval. The named nodes stay off until `napctl unhold`.",
		Example:    "  napctl stop leaf2 --reason 'new fan'",
	})
}

func (a *app) restartCommand() *cobra.Command {
	return a.byHand(true, &cobra.Command{
		Use:     "restart HOSTLIST...",
		Short:   "Stop nodes and start them again, in a safe order",
		Long:    "Restart plans to stop the nodes, with all that cannot run without them, and to start them again.\nIt asks for approval.",
		Example: "  napctl restart files1\n  napctl restart worker007 --force",
	})
}

func (a *app) byHand(restart bool, command *cobra.Command) *cobra.Command {
	f, reason := a.withApproval(command), withReason(command)
	force := command.Flags().Bool("force", false, "cut the power of the named nodes, with no shutdown")
	f.onNodes(command, func(ctx context.Context, site *control.Site, ids []fleet.NodeID) error {
		request := f.asked.Request
		request.Stop, request.Restart, request.Force, request.Reason = ids, restart, *force, *reason
		return f.planAndApply(ctx, site, request)
	})
	return command
}

func (a *app) markCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "mark HOSTLIST... on|off|unknown",
		Short: "Vouch for the power of nodes that cannot be read",
		Long: "A node that cannot be read keeps on all that it may need. Mark gives its power, until it can be\n" +
			"read again; unknown takes a mark back. A marked node is not switched.",
		Example: "  napctl mark worker007 off",
	}
	flags := a.withStateOnly(command)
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
	show := func(marked, readable []string, err error) error {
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
	}
	command.RunE = flags.onSite(func(ctx context.Context, site *control.Site, args []string) error {
		ids, err := site.FindNodes(ctx, args[:len(args)-1]...)
		if err != nil {
			return err
		}
		readable, err := site.Mark(ctx, ids, power)
		return show(site.Fleet.Names(ids), site.Fleet.Names(readable), err)
	})
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, args []string) error {
		return show(daemon.Mark(ctx, args[:len(args)-1], power))
	})
	return command
}

func (a *app) pauseCommand() *cobra.Command {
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
	show := func(pause *state.Pause, err error) error {
		if err != nil {
			return err
		}
		return a.view().Paused(pause)
	}
	flags := a.withStateOnly(command)
	command.RunE = flags.onSite(func(ctx context.Context, site *control.Site, _ []string) error {
		return show(site.Pause(ctx, term, *reason))
	})
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, _ []string) error {
		return show(daemon.Pause(ctx, term, *reason))
	})
	return command
}

func (a *app) unpauseCommand() *cobra.Command {
	command := &cobra.Command{Use: "unpause", Short: "Let unattended switching go on", Args: noArgs}
	show := func(wasPaused bool, frozen string, err error) error {
		if err != nil {
			return err
		}
		return a.view().Unpaused(wasPaused, frozen)
	}
	flags := a.withStateOnly(command)
	command.RunE = flags.onSite(func(ctx context.Context, site *control.Site, _ []string) error { return show(site.Unpause(ctx)) })
	flags.throughDaemon(command, func(ctx context.Context, daemon *server.Client, _ []string) error { return show(daemon.Unpause(ctx)) })
	return command
}

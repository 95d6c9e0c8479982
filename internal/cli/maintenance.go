package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/views"
	"github.com/spf13/cobra"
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
	a.withStateOnly(command).onNodes(command, func(ctx context.Context, site *reconcile.Site, ids []fleet.NodeID) error {
		running, err := site.Hold(ctx, ids, *absent, *reason)
		if err != nil {
			return err
		}
		if len(running) > 0 {
			views.Notice(a.stderr(), fmt.Sprintf("Warning: %s was on when last read. What it needs, its power supply too, may now be "+
				"switched off. If it is still running, unhold it at once.", fleet.FoldHosts(site.Fleet.Names(running))))
		}
		if *absent {
			return a.view().Changed(views.HeldAbsent, site.Fleet.Names(ids))
		}
		return a.view().Changed(views.Held, site.Fleet.Names(ids))
	})
	return command
}

func (a *app) unholdCommand() *cobra.Command {
	command := &cobra.Command{Use: "unhold HOSTLIST...", Short: "End a hold, or the one that stop left"}
	a.withStateOnly(command).onNodes(command, func(ctx context.Context, site *reconcile.Site, ids []fleet.NodeID) error {
		freed, err := site.Unhold(ctx, ids)
		if err != nil {
			return err
		}
		return a.view().Changed(views.Unheld, site.Fleet.Names(freed))
	})
	return command
}

func (a *app) stopCommand() *cobra.Command {
	return a.byHand(false, &cobra.Command{
		Use:     "stop HOSTLIST...",
		Short:   "Stop nodes in a safe order, and hold them off",
		Long:    "Stop plans to stop the nodes whatever the demand, with all that cannot run without them,\nand asks for approval. The named nodes stay off until `napctl unhold`.",
		Example: "  napctl stop leaf2 --reason 'new fan'",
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
	f.onNodes(command, func(ctx context.Context, site *reconcile.Site, ids []fleet.NodeID) error {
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
	command.RunE = flags.onSite(func(ctx context.Context, site *reconcile.Site, args []string) error {
		usage := errors.New("name the nodes and then on, off or unknown, as in `napctl mark worker007 off`")
		if len(args) < 2 {
			return usage
		}
		power, err := fleet.ParsePower(args[len(args)-1])
		if err != nil {
			return usage
		}
		ids, err := reconcile.FindNodes(site.Fleet, args[:len(args)-1]...)
		if err != nil {
			return err
		}
		readable, err := site.Mark(ctx, ids, power)
		if err != nil {
			return err
		}
		if power == fleet.Unknown {
			return a.view().Changed(views.Unmarked, site.Fleet.Names(ids))
		}
		if len(readable) > 0 {
			views.Notice(a.stderr(), fmt.Sprintf("%s could be read last time, and the next reading takes the place of the mark.",
				fleet.FoldHosts(site.Fleet.Names(readable))))
		}
		return a.view().Changed(views.Marked, site.Fleet.Names(ids))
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
	command.RunE = a.withStateOnly(command).onSite(func(ctx context.Context, site *reconcile.Site, _ []string) error {
		pause, err := site.Pause(ctx, term, *reason)
		if err != nil {
			return err
		}
		return a.view().Paused(pause)
	})
	return command
}

func (a *app) unpauseCommand() *cobra.Command {
	command := &cobra.Command{Use: "unpause", Short: "Let unattended switching go on", Args: noArgs}
	command.RunE = a.withStateOnly(command).onSite(func(ctx context.Context, site *reconcile.Site, _ []string) error {
		wasPaused, frozen, err := site.Unpause(ctx)
		if err != nil {
			return err
		}
		return a.view().Unpaused(wasPaused, frozen)
	})
	return command
}

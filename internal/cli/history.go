package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/energy"
)

const defaultPast = 30 * 24 * time.Hour

func withPast(command *cobra.Command) *energy.Interval {
	past := &energy.Interval{}
	command.Flags().Var((*pastFlag)(&past.From), "since", "begin at a `TIME`, or a duration ago (default: 30d before the end)")
	command.Flags().Var((*pastFlag)(&past.To), "until", "end just before a `TIME`, or a duration ago (default: now)")
	command.PreRunE = func(*cobra.Command, []string) error {
		end := past.To
		if end.IsZero() {
			end = time.Now()
		}
		if past.From.IsZero() {
			past.From = end.Add(-defaultPast)
		}
		if !past.From.Before(end) {
			return errors.New("--since must be earlier than --until, which is now unless it is given")
		}
		return nil
	}
	return past
}

func historyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "history [HOSTLIST...]",
		Short:   "Show who did what, when, why and with what result",
		Example: "  napctl history worker007\n  napctl history --since 2d --action off --json",
	}
	flags, past := withStateOnly(a, command), withPast(command)
	var query history.Query
	command.Flags().StringVar(&query.User, "user", "", "only what `USER` did")
	command.Flags().StringVar((*string)(&query.Action), "action", "", "only one `ACTION`, such as on, off or request")
	command.ValidArgsFunction = flags.completeNodes
	command.RunE = flags.onSite(func(ctx context.Context, c *control.Controller, lists []string) error {
		query.Since, query.Until, query.Lists = past.From, past.To, lists
		entries, err := history.Read(ctx, c.Workspace, query)
		if err != nil {
			return err
		}
		return a.view().History(entries)
	})
	return command
}

func reportCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "report",
		Short:   "Estimate the energy, money and CO2 used and saved",
		Long:    "Report estimates, from the history and each node's declared watts, what was used, and what was\nsaved against having every node always on.",
		Example: "  napctl report\n  napctl report --since 2027-01-01 --by month,tag --csv",
		Args:    noArgs,
	}
	flags, past := withStateOnly(a, command), withPast(command)
	by := command.Flags().StringSlice("by", nil, "break down by `PART`: tag, and one of day, week, month or year")
	csv := command.Flags().Bool("csv", false, "print the rows as CSV")
	command.RunE = flags.onSite(func(ctx context.Context, c *control.Controller, _ []string) error {
		every, byTag, err := parseBreakdown(*by)
		if err := errors.Join(err, refuseTogether(command.Flags(), "csv", "json")); err != nil {
			return err
		}
		report, err := history.EnergyReport(ctx, c.Workspace, *past, every, byTag)
		if err != nil {
			return err
		}
		if *csv {
			return views.ReportCSV(os.Stdout, a.stderr(), report)
		}
		return a.view().Report(report)
	})
	return command
}

func parseBreakdown(parts []string) (every energy.Unit, byTag bool, err error) {
	for _, part := range parts {
		switch unit := energy.Unit(strings.ToLower(strings.TrimSpace(part))); {
		case unit == "tag":
			byTag = true
		case every == energy.Whole && slices.Contains([]energy.Unit{energy.Day, energy.Week, energy.Month, energy.Year}, unit):
			every = unit
		default:
			return every, byTag, fmt.Errorf("--by takes tag, and one of day, week, month or year; %q does not fit", part)
		}
	}
	return every, byTag, nil
}

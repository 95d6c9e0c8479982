package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/energy"
)

const defaultPastDays = 30

func withPast(command *cobra.Command, days int) *energy.Interval {
	past := &energy.Interval{}
	command.Flags().Var((*pastFlag)(&past.From), "since", fmt.Sprintf("begin at a `TIME`, or a duration ago (default: %dd before the end)", days))
	command.Flags().Var((*pastFlag)(&past.To), "until", "end just before a `TIME`, or a duration ago (default: now)")
	command.PreRunE = func(*cobra.Command, []string) error {
		end := past.To
		if end.IsZero() {
			end = time.Now()
		}
		if past.From.IsZero() {
			past.From = end.Add(-time.Duration(days) * 24 * time.Hour)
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
	flags, past := withStateOnly(a, command), withPast(command, defaultPastDays)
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

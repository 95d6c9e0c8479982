package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/metering"
)

func reportCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "report",
		Short: "Show the energy, money and CO2 used and saved",
		Long: "Report shows what the nodes used, measured where they have readings and estimated elsewhere, and\n" +
			"what napctl saved by switching them off. A period that has ended keeps the rates that it had.",
		Example: "  napctl report\n  napctl report --since 2027-01-01 --by month,tag --csv\n  napctl report --shadow --html trial.html",
		Args:    noArgs,
	}
	flags, past := withStateOnly(a, command), withPast(command, defaultPastDays)
	var question accounts.Question
	by := command.Flags().StringSlice("by", nil, "break down by `PART`: one of tag, rack or node, and one of day, week, month or year")
	csv := command.Flags().Bool("csv", false, "print the rows as CSV")
	html := command.Flags().String("html", "", "also write a web page with the figures and a chart to `FILE`")
	command.Flags().BoolVar(&question.Shadow, "shadow", false, "show what the runs with --dry-run would have saved")
	command.RunE = flags.onSite(func(ctx context.Context, c *control.Controller, _ []string) (err error) {
		question.Asked = *past
		question.Every, question.By, err = parseBreakdown(*by)
		if err := errors.Join(err, refuseTogether(command.Flags(), "csv", "json"), flags.checkOut(c.Workspace.Config, "--html", *html)); err != nil {
			return err
		}
		report, err := metering.Report(ctx, c.Workspace, question)
		if err == nil && *html != "" {
			err = writeReportPage(ctx, c, report, a.userPath(*html))
		}
		switch {
		case err != nil:
			return err
		case *csv:
			return views.ReportCSV(os.Stdout, a.stderr(), report)
		default:
			return a.view().Report(report)
		}
	})
	return command
}

func writeReportPage(ctx context.Context, c *control.Controller, report *accounts.Report, path string) error {
	daily, err := metering.Report(ctx, c.Workspace, accounts.Question{Asked: report.Asked, Every: accounts.ByDay, Shadow: report.Shadow})
	if err != nil {
		return err
	}
	page, err := views.ReportHTML(report, daily)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, page, 0o644)
}

func parseBreakdown(parts []string) (every accounts.Unit, by accounts.Group, err error) {
	for _, part := range parts {
		switch word := strings.ToLower(strings.TrimSpace(part)); {
		case (by == "" || by == accounts.Group(word)) && slices.Contains([]accounts.Group{accounts.Tagged, accounts.Racked, accounts.OneNode}, accounts.Group(word)):
			by = accounts.Group(word)
		case every == accounts.Whole && slices.Contains([]accounts.Unit{accounts.ByDay, accounts.ByWeek, accounts.ByMonth, accounts.ByYear}, accounts.Unit(word)):
			every = accounts.Unit(word)
		default:
			return every, by, fmt.Errorf("--by takes one of tag, rack or node, and one of day, week, month or year; %q does not fit", part)
		}
	}
	return every, by, nil
}

func calibrateCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "calibrate",
		Short: "Work out each node's watts and its start and stop times from what was measured",
		Long: "Calibrate shows each node's idle and peak watts and its start and stop times, beside the declared\n" +
			"values. It reads no device. Name its file as calibration in the settings block, and apply, to use them.",
		Example: "  napctl calibrate\n  napctl calibrate --since 7d --out calibration.csv",
		Args:    noArgs,
	}
	flags, past := withStateOnly(a, command), withPast(command, defaultPastDays)
	out := command.Flags().String("out", "", "save the figures in `FILE`, as CSV")
	command.RunE = flags.onSite(func(ctx context.Context, c *control.Controller, _ []string) error {
		if err := flags.checkOut(c.Workspace.Config, "--out", *out); err != nil {
			return err
		}
		nodes, err := metering.Calibrate(ctx, c.Workspace, *past)
		if err != nil {
			return err
		}
		found := views.Calibration{Fleet: c.Workspace.Config.Fleet, Nodes: nodes, SavedAs: *out}
		if *out != "" && !found.HasFigures() {
			return fmt.Errorf("%s was not written. %s", *out, views.NothingMeasured)
		}
		if *out != "" {
			if err := renameio.WriteFile(a.userPath(*out), found.File(), 0o644); err != nil {
				return err
			}
		}
		return a.view().Calibrated(found)
	})
	return command
}

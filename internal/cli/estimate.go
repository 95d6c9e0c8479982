package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/learn/heatfit"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

func estimateCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "estimate",
		Short:   "Estimate IT and cooling power, and inlet temperatures",
		Long:    "Estimate reads which nodes are on, and works out their power and its cooling from their\nwatts and the thermal block. It shows what the devices and meters measure beside that.\nIt switches nothing.",
		Example: "  napctl estimate --load 0.7\n  napctl estimate --observed what-if.json --json",
		Args:    noSuchCommand,
	}
	flags := withVariables(a, command).withRetry(command).withWhatIf(command)
	load := command.Flags().Float64("load", 0, "take running nodes at a `LOAD` from 0 (idle, the default) to 1")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if inRange := *load >= 0 && *load <= 1; !inRange {
			return fmt.Errorf("--load is from 0 (idle) to 1 (fully loaded), not %g; 70%% is 0.7", *load)
		}
		site, err := flags.load()
		if err != nil {
			return err
		}
		estimate := views.Estimate{Site: site}
		observation, err := flags.observeAnd(command.Context(), site, func(c *control.Controller, o *observe.Observation) {
			estimate.Measured = c.Measure(command.Context(), o)
		})
		if err != nil {
			return err
		}
		estimate.Estimate = observe.EstimateAt(site, observation, *load)
		return a.view().Estimate(estimate)
	}
	command.AddCommand(fitCommand(a))
	return command
}

// fitDays is how many days of hourly samples it takes for a noisy room of 50 slots to give good plans throughout.
const fitDays = 90

func fitCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "fit [FILE]",
		Short: "Fit a recirculation matrix to measured watts and inlet temperatures",
		Long: "Fit finds the matrix that best explains the stored samples of the thermal block's slots, and says how well\n" +
			"it predicts samples that it was not fitted to. With FILE it reads a table in their place, which has a\n" +
			"column supply_celsius, and the columns NAME_watts and NAME_inlet for each slot.",
		Example: "  napctl estimate fit --since 30d --out matrix.txt\n  napctl estimate fit log.csv --out matrix.txt",
		Args:    fileOrStoredSamples,
	}
	flags, past := withStateOnly(a, command), withPast(command, fitDays)
	out := command.Flags().String("out", "", "save the matrix in `FILE`")
	command.RunE = func(command *cobra.Command, args []string) error {
		site, err := flags.loader().Files()
		if err != nil {
			return err
		}
		if site.Thermal == nil || len(site.Thermal.Slots) == 0 {
			return errors.New("there are no slots to fit; add a thermal block with slots, or with no pue and nodes that have a rack")
		}
		if err := cmp.Or(heatfit.CheckSlots(site.Thermal.Slots), flags.checkOut(site, "--out", *out)); err != nil {
			return err
		}
		var fitted *heatfit.Result
		switch {
		case len(args) == 0:
			fitted, err = fitStoredSamples(command.Context(), flags, *past)
		case textfile.Same(a.userPath(*out), a.userPath(args[0])):
			err = errors.New("--out would replace the log; name another file")
		default:
			fitted, err = fitLog(a.userPath(args[0]), args[0], site.Thermal.Slots)
		}
		if err != nil {
			return err
		}
		if *out != "" {
			if err := renameio.WriteFile(a.userPath(*out), []byte(views.MatrixFile(site.Fleet, fitted)), 0o644); err != nil {
				return err
			}
		}
		return a.view().Fitted(site.Fleet, fitted, *out)
	}
	return command
}

// fileOrStoredSamples takes one file, or none for the stored samples. Only those can be chosen by time.
func fileOrStoredSamples(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if command.Flags().Changed("since") || command.Flags().Changed("until") {
		return errors.New("--since and --until choose among the stored samples; leave them out, or name no file")
	}
	return oneFile(command, args)
}

// fitStoredSamples goes by the files, since the slots and the supply need not have been applied yet.
func fitStoredSamples(ctx context.Context, flags *siteFlags, past energy.Interval) (fitted *heatfit.Result, _ error) {
	flags.choice = previewOfFiles
	err := flags.withController(ctx, func(c *control.Controller) error {
		samples, err := metering.HeatSamples(ctx, c.Workspace, past)
		if err == nil {
			fitted, err = heatfit.Fit(samples, c.Workspace.Config.Thermal.Slots)
		}
		return err
	})
	return fitted, err
}

func fitLog(path, name string, slots []fleet.Slot) (fitted *heatfit.Result, _ error) {
	log, err := textfile.Read(path, table.MaxBytes)
	if err != nil {
		return nil, err
	}
	samples, err := heatfit.ReadLog(string(log), slots)
	if err == nil {
		fitted, err = heatfit.Fit(samples, slots)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return fitted, nil
}

package cli

import (
	"errors"
	"fmt"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/learn/heatfit"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

func (a *app) estimateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "estimate",
		Short:   "Estimate IT and cooling power, and inlet temperatures",
		Long:    "Estimate reads which nodes are on, and works out their power and its cooling from the declared\nwatts and the thermal block. It switches nothing.",
		Example: "  napctl estimate --load 0.7\n  napctl estimate --observed what-if.json --json",
		Args:    noSuchCommand,
	}
	flags := a.withVariables(command).withRetry(command).withWhatIf(command)
	load := command.Flags().Float64("load", 0, "take running nodes at a `LOAD` from 0 (idle, the default) to 1")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if inRange := *load >= 0 && *load <= 1; !inRange {
			return fmt.Errorf("--load is from 0 (idle) to 1 (fully loaded), not %g; 70%% is 0.7", *load)
		}
		site, err := flags.load()
		if err != nil {
			return err
		}
		observation, err := flags.observe(command.Context(), site)
		if err != nil {
			return err
		}
		return a.view().Estimate(observe.EstimateAt(site, observation, *load))
	}
	command.AddCommand(a.fitCommand())
	return command
}

func (a *app) fitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fit FILE",
		Short: "Fit a recirculation matrix to logged watts and inlet temperatures",
		Long: "Fit reads a table with a column supply_celsius, and the columns NAME_watts and NAME_inlet for each\n" +
			"slot of the thermal block. It prints the matrix that explains them best, and how well it does.",
		Example: "  napctl estimate fit log.csv --out matrix.txt",
		Args:    oneFile,
	}
	flags := a.withStateOnly(command)
	out := command.Flags().String("out", "", "save the matrix in `FILE`")
	command.RunE = func(_ *cobra.Command, args []string) error {
		site, err := flags.loader().Files()
		if err != nil {
			return err
		}
		if site.Thermal == nil || len(site.Thermal.Slots) == 0 {
			return errors.New("there are no slots to fit; add a thermal block with slots, or with no pue and nodes that have a rack")
		}
		if err := flags.checkOut(site, "--out", *out); err != nil {
			return err
		}
		if textfile.Same(a.typed(*out), a.typed(args[0])) {
			return errors.New("--out would replace the log; name another file")
		}
		log, err := textfile.Read(a.typed(args[0]), table.MaxBytes)
		if err != nil {
			return err
		}
		fitted, err := heatfit.Fit(string(log), site.Thermal.Slots)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if *out != "" {
			if err := renameio.WriteFile(a.typed(*out), []byte(views.MatrixFile(site.Fleet, fitted)), 0o644); err != nil {
				return err
			}
		}
		return a.view().Fitted(site.Fleet, fitted, *out)
	}
	return command
}

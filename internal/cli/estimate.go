package cli

import (
	"errors"
	"fmt"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/learn"
	"github.com/napctl/napctl/internal/learn/heatfit"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

func estimateCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "estimate",
		Short:   "Estimate IT and cooling power, and inlet temperatures",
		Long:    "Estimate reads which nodes are on, and works out their power and its cooling from their\nwatts and the thermal block. It switches nothing.",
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
		observation, err := flags.observe(command.Context(), site)
		if err != nil {
			return err
		}
		return a.view().Estimate(observe.EstimateAt(site, observation, *load))
	}
	command.AddCommand(fitCommand(a))
	return command
}

func fitCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "fit FILE",
		Short: "Fit a recirculation matrix to logged watts and inlet temperatures",
		Long: "Fit reads a table with a column supply_celsius, and the columns NAME_watts and NAME_inlet for each\n" +
			"slot of the thermal block. It prints the matrix that explains them best, and how well it does.",
		Example: "  napctl estimate fit log.csv --out matrix.txt",
		Args:    oneFile,
	}
	flags := withStateOnly(a, command)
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
		if textfile.Same(a.userPath(*out), a.userPath(args[0])) {
			return errors.New("--out would replace the log; name another file")
		}
		log, err := textfile.Read(a.userPath(args[0]), table.MaxBytes)
		if err != nil {
			return err
		}
		fitted, err := heatfit.Fit(string(log), site.Thermal.Slots)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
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

func learnCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "learn FILE --target COLUMN",
		Short: "Fit a model to measurements, for predict() in the configuration",
		Long: "Learn reads a CSV or ARFF file, and fits a model tree or a linear regression that predicts one\n" +
			"column from others. It prints the model and its cross-validated error. It needs no configuration.",
		Example: "  napctl learn power.csv --target watts --inputs utilisation --out watts.json\n" +
			"  napctl learn monday.csv --target response_time --model linear --test tuesday.csv",
		Args: oneFile,
	}
	var o learn.Options
	flags := command.Flags()
	flags.StringVar(&o.Target, "target", "", "predict `COLUMN`")
	flags.StringSliceVar(&o.Inputs, "inputs", nil, "predict from the columns `A,B` (default: every other column of numbers)")
	flags.StringVar((*string)(&o.Kind), "model", string(model.Tree), "fit this `KIND` of model: tree or linear")
	flags.IntVar(&o.Folds, "folds", 10, "cross-validate with `N` folds")
	flags.IntVar(&o.Repeats, "repeats", 1, "average `N` cross-validations, each with the next seed")
	flags.IntVar(&o.Seed, "seed", 1, "shuffle the rows into folds with seed `N`")
	flags.StringVar(&o.TestFile, "test", "", "also measure the error on the rows of `FILE`")
	flags.StringVar(&o.Out, "out", "", "save the model in `FILE`")
	command.RunE = func(command *cobra.Command, args []string) error {
		o.File, o.TestFile, o.Out = a.userPath(args[0]), a.userPath(o.TestFile), a.userPath(o.Out)
		result, err := learn.Run(command.Context(), o)
		if err != nil {
			return err
		}
		return a.view().Learned(result, o.Out)
	}
	return command
}

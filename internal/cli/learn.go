package cli

import (
	"github.com/napctl/napctl/internal/learn"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/spf13/cobra"
)

func (a *app) learnCommand() *cobra.Command {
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
		o.File, o.TestFile, o.Out = a.typed(args[0]), a.typed(o.TestFile), a.typed(o.Out)
		result, err := learn.Run(command.Context(), o)
		if err != nil {
			return err
		}
		return a.view().Learned(result, o.Out)
	}
	return command
}

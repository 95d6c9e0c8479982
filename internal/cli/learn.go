package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/learn"
	"github.com/napctl/napctl/internal/learn/model"
)

func learnCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "learn [FILE] --target COLUMN",
		Short: "Fit a model to measurements, for predict() in the configuration",
		Long: "Learn reads a CSV or ARFF file, and fits a model tree or a linear regression that predicts one\n" +
			"column from others. It prints the model and its cross-validated error. With no FILE it\n" +
			"learns from the samples that the site has stored, with a row for each hour.",
		Example: "  napctl learn power.csv --target watts --inputs utilisation --out watts.json\n" +
			"  napctl learn monday.csv --target response_time --model linear --test tuesday.csv\n" +
			"  napctl learn --target rack1_watts --inputs requests --since 30d",
		Args: fileOrStoredSamples,
	}
	var o learn.Options
	site, past, flags := withStateOnly(a, command), withPast(command, defaultPastDays), command.Flags()
	flags.StringVar(&o.Target, "target", "", "predict `COLUMN`")
	flags.StringSliceVar(&o.Inputs, "inputs", nil, "predict from the columns `A,B` (default: every other column of numbers, or every signal)")
	flags.StringVar((*string)(&o.Kind), "model", string(model.Tree), "fit this `KIND` of model: tree or linear")
	flags.IntVar(&o.Folds, "folds", 10, "cross-validate with `N` folds")
	flags.IntVar(&o.Repeats, "repeats", 1, "average `N` cross-validations, each with the next seed")
	flags.IntVar(&o.Seed, "seed", 1, "shuffle the rows into folds with seed `N`")
	flags.StringVar(&o.TestFile, "test", "", "also measure the error on the rows of `FILE`")
	flags.StringVar(&o.Out, "out", "", "save the model in `FILE`")
	command.RunE = func(command *cobra.Command, args []string) error {
		o.TestFile, o.Out = a.userPath(o.TestFile), a.userPath(o.Out)
		if len(args) > 0 {
			o.File = a.userPath(args[0])
		} else if err := site.withController(command.Context(), func(c *control.Controller) error {
			return useStoredSamples(command.Context(), c, *past, &o)
		}); err != nil {
			return err
		}
		result, err := learn.Run(command.Context(), o)
		if err != nil {
			return err
		}
		return a.view().Learned(result, o.Out)
	}
	return command
}

func useStoredSamples(ctx context.Context, c *control.Controller, past energy.Interval, o *learn.Options) (err error) {
	if o.Target == "" {
		return errors.New("name a file to learn from, or the column of the stored samples to predict, as in `--target n1_watts`")
	}
	if o.Inputs == nil {
		for _, signal := range c.Workspace.Config.Signals {
			if model.Key(signal.Name) != model.Key(o.Target) {
				o.Inputs = append(o.Inputs, signal.Name)
			}
		}
	}
	if len(o.Inputs) == 0 {
		return errors.New("there is no signal to predict from; name a file to learn from, or name columns of the stored samples with --inputs")
	}
	o.File = "the stored samples"
	o.Table, err = metering.SampleTable(ctx, c.Workspace, past, append([]string{o.Target}, o.Inputs...))
	return err
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate"
)

const progressEvery = 5 * time.Second

type simulateFlags struct {
	site           *siteFlags
	compare        []string
	html           string
	csv, decisions bool
	step           time.Duration
}

func simulateCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate",
		Short: "Replay a workload against the configuration, on a virtual clock",
		Long: "Simulate runs the simulation block's work through the managers, the planner and the executor.\n" +
			"It touches no device and no state, runs no command, and needs no secret.",
		Example: "  napctl simulate --var trace=jobs.swf\n  napctl simulate --compare idle_after=10m,1h --html report.html\n" +
			"  napctl simulate --compare profile.system=green,sla",
		Args: noArgs,
	}
	f, flags := &simulateFlags{site: withStateOnly(a, command), step: 5 * time.Minute}, command.Flags()
	flags.StringArrayVar(&f.compare, "compare", nil, "run with each value of a variable, or of profile.AM_CLASS, as `NAME=A,B`; repeat it for every combination")
	flags.StringVar(&f.html, "html", "", "also write a report with plots to `FILE`")
	flags.BoolVar(&f.csv, "csv", false, "print the series over time as CSV")
	flags.Var((*durationFlag)(&f.step), "step", "the `DURATION` of each point of the series")
	flags.BoolVar(&f.decisions, "decisions", false, "log the managers' decisions")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := errors.Join(refuseTogether(flags, "csv", "json"), refuseTogether(flags, "compare", "decisions")); err != nil {
			return err
		}
		return f.simulate(command.Context())
	}
	return command
}

func parseChoices(items []string) (choices []simulate.Choice, err error) {
	for _, item := range items {
		name, list, _ := strings.Cut(item, "=")
		choice := simulate.Choice{Name: strings.TrimSpace(name)}
		for value := range strings.SplitSeq(list, ",") {
			choice.Values = append(choice.Values, strings.TrimSpace(value))
		}
		if choice.Name == "" || slices.Contains(choice.Values, "") || slices.ContainsFunc(choices, func(c simulate.Choice) bool { return c.Name == choice.Name }) {
			return nil, errors.New("--compare takes a name and its values, as in idle_after=10m,1h, and each name once")
		}
		choices = append(choices, choice)
	}
	return choices, nil
}

func (f *simulateFlags) comparison() (c simulate.Comparison, err error) {
	if c.Choices, err = parseChoices(f.compare); err != nil {
		return c, err
	}
	if f.step < time.Second {
		return c, errors.New("--step must be 1s or more")
	}
	if ext := strings.ToLower(filepath.Ext(f.html)); f.html != "" && ext != ".html" && ext != ".htm" {
		return c, errors.New("--html must name a *.html file")
	}
	if _, err := os.Stat(filepath.Dir(f.site.app.userPath(f.html))); err != nil && f.html != "" {
		return c, fmt.Errorf("--html cannot be written: %w", err)
	}
	// In full, so that an error says where a trace was looked for.
	c.Step, c.Traces = f.step, &simulate.Traces{}
	if c.Traces.Dir, err = os.Getwd(); err != nil {
		return c, err
	}
	c.Load = func(vars []string) (*config.Site, error) {
		with := *f.site
		with.vars = slices.Concat(f.site.vars, vars)
		site, err := with.loadFiles()
		if err == nil && !f.site.quiet {
			f.site.quiet = true
			views.Diagnostics(f.site.app.stderr(), site.Warnings)
		}
		return site, err
	}
	told := time.Now()
	c.Progress = func(share float64) {
		if time.Since(told) >= progressEvery {
			told = time.Now()
			views.Notice(f.site.app.stderr(), fmt.Sprintf("Simulating: %.0f%%", 100*share))
		}
	}
	if log := f.site.app.stderr(); f.decisions {
		c.Decided = func(d engine.Decision) { views.Decided(log, d) }
	}
	return c, nil
}

func (f *simulateFlags) simulate(ctx context.Context) error {
	c, err := f.comparison()
	if err != nil {
		return err
	}
	results, err := simulate.Compare(ctx, c)
	if err != nil {
		return err
	}
	if f.csv {
		err = views.SimulationCSV(os.Stdout, f.site.app.stderr(), results)
	} else {
		err = f.site.app.view().Simulated(results)
	}
	if err == nil && f.html != "" {
		var page []byte
		if page, err = views.SimulationHTML(results); err == nil {
			err = renameio.WriteFile(f.site.app.userPath(f.html), page, 0o644)
		}
	}
	if err == nil && slices.ContainsFunc(results, func(r *simulate.Result) bool { return r.Stalled }) {
		return exitIncomplete
	}
	return err
}

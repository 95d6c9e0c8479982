package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/diagnose"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/trace"
)

func probeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "probe HOSTLIST...",
		Short: "Ask some nodes' devices what they are, and what will make a start or a stop fail",
		Long: "Probe talks to the devices of the named nodes and to no others, from this machine, and switches nothing.\n" +
			"It goes by the files, so a change can be tried before it is applied.",
		Example: "  napctl probe worker01\n  napctl probe worker01 --trace\n  napctl probe worker01 --save worker01.json",
		Args:    someNodes,
	}
	flags := withVariables(a, command)
	flags.choice, command.ValidArgsFunction = previewOfFiles, flags.completeNodes
	showsTrace := command.Flags().Bool("trace", false, "show each exchange with a device, and its time")
	save := command.Flags().String("save", "", "write a report with the trace and without credentials to `FILE`, to attach to a bug report")
	command.RunE = func(command *cobra.Command, lists []string) error {
		flags.only = lists
		return flags.onSite(func(ctx context.Context, c *control.Controller, _ []string) error {
			if err := flags.checkOut(c.Workspace.Config, "--save", *save); err != nil {
				return err
			}
			probe, err := runProbe(ctx, c, lists, *showsTrace || *save != "")
			if err != nil {
				return err
			}
			shown := probe
			if !*showsTrace {
				shown.Trace = nil
			}
			if err := a.view().Probed(shown); err != nil {
				return err
			}
			if *save != "" {
				if err := saveProbe(a, probe, *save); err != nil {
					return fmt.Errorf("cannot write %s: %w", *save, err)
				}
			}
			return exitCodeOf(probe.Blocks)
		})(command, lists)
	}
	return command
}

func runProbe(ctx context.Context, c *control.Controller, lists []string, isTraced bool) (views.Probe, error) {
	ids, err := nodeset.Find(c.Workspace.Config.Fleet, lists...)
	if err != nil {
		return views.Probe{}, err
	}
	var (
		mu     sync.Mutex
		events []trace.Event
	)
	if isTraced {
		defer listen(func(event trace.Event) {
			mu.Lock()
			defer mu.Unlock()
			events = append(events, event)
		})()
	}
	probe := views.Probe{Version: buildVersion(), Began: time.Now()}
	probe.Blocks, err = c.Checker.Probe(ctx, ids)
	_ = c.CloseDevices() // Here, so that the trace has the logouts.
	mu.Lock()
	defer mu.Unlock()
	// By their ends, so that the outcome of a call follows the exchanges that it was made of.
	probe.Trace = slices.SortedStableFunc(slices.Values(events), func(a, b trace.Event) int { return a.Time.Add(a.Took).Compare(b.Time.Add(b.Took)) })
	return probe, err
}

func saveProbe(a *app, probe views.Probe, path string) error {
	var report bytes.Buffer
	if err := (views.JSON{Out: &report}).Probed(probe); err != nil {
		return err
	}
	if err := renameio.WriteFile(a.userPath(path), report.Bytes(), 0o644); err != nil {
		return err
	}
	views.Notice(a.stderr(), "Saved the report as "+path+". The credentials are left out. It has names, addresses, requests and serial numbers.")
	return nil
}

// exitCodeOf gives the exit code. A warning is no failure.
func exitCodeOf(connections []diagnose.Connection) error {
	if slices.ContainsFunc(connections, diagnose.Connection.HasFailed) {
		return exitError
	}
	return nil
}

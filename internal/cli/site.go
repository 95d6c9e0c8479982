package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cluster"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/server"
	"github.com/napctl/napctl/internal/views"
	"github.com/napctl/napctl/providers/all"
	"github.com/napctl/napctl/state"
	"github.com/spf13/cobra"
)

// siteFlags says how to load a site and observe it.
type siteFlags struct {
	*app
	// command is the name that the journal has for this run.
	command            func() string
	vars, varFiles     []string
	observed, snapshot string
	retry              bool
	// withoutSecrets is for a command that touches no device.
	withoutSecrets bool
	// quiet keeps warnings back, hurried takes discovered nodes as they were last found, and measure reads sensors too.
	quiet, hurried, measure bool

	loadTook time.Duration
	// daemon is set once findDaemon has found one.
	daemon *server.Client
}

func (a *app) withVariables(command *cobra.Command) *siteFlags {
	s := &siteFlags{app: a, command: func() string { return strings.TrimPrefix(command.CommandPath(), "napctl ") }}
	command.Flags().StringArrayVar(&s.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	command.Flags().StringArrayVar(&s.varFiles, "var-file", nil, "set variables from `FILE`")
	return s
}

// withStateOnly is withVariables for a command that touches no device, and so needs no secret.
func (a *app) withStateOnly(command *cobra.Command) *siteFlags {
	s := a.withVariables(command)
	s.withoutSecrets = true
	return s
}

func (s *siteFlags) withRetry(command *cobra.Command) *siteFlags {
	command.Flags().BoolVar(&s.retry, "retry", false, "try again the nodes that are backed off after a failure")
	return s
}

func (s *siteFlags) withWhatIf(command *cobra.Command) *siteFlags {
	command.Flags().StringVar(&s.observed, "observed", "", "take the nodes' power from a JSON `FILE`, and touch no device or state")
	command.Flags().StringVar(&s.snapshot, "snapshot", "", "take the state and the last readings from the `FILE` that state export wrote")
	return s
}

// loadDeclared leaves out the nodes of discover blocks.
func (s *siteFlags) loadDeclared() (*config.Site, error) {
	began := time.Now()
	input := config.Input{
		Vars: s.vars, VarFiles: s.typedAll(s.varFiles), Environ: os.Environ(), WithoutSecrets: s.withoutSecrets || s.snapshot != "",
	}
	for _, kind := range all.Kinds() {
		input.Kinds = append(input.Kinds, kind.ProviderKind)
	}
	site, err := config.Load(input)
	s.loadTook = time.Since(began)
	return site, err
}

// load returns the site with all that the state adds to it: discovered nodes, and overlays.
func (s *siteFlags) load() (*config.Site, error) {
	site, err := s.loadDiscovered()
	if err != nil || s.observed != "" {
		return site, err
	}
	ledger, err := s.storedLedger(site)
	if err != nil {
		return nil, err
	}
	site, warnings := reconcile.Overlaid(site, ledger)
	if !s.quiet {
		views.Diagnostics(s.stderr(), warnings)
	}
	return site, nil
}

// storedLedger makes no state where there is none.
func (s *siteFlags) storedLedger(site *config.Site) (*state.Ledger, error) {
	if s.snapshot != "" {
		export, err := state.ReadExport(s.typed(s.snapshot))
		if err != nil {
			return nil, err
		}
		return export.Ledger, nil
	}
	if exists, err := reconcile.StateExists(s.signals.ctx, site, "."); err != nil || !exists {
		return &state.Ledger{}, err
	}
	open, err := s.open(s.signals.ctx, site)
	if err != nil {
		return nil, err
	}
	defer open.Close()
	return open.ReadLedger(s.signals.ctx)
}

func (s *siteFlags) loadDiscovered() (*config.Site, error) {
	site, err := s.loadDeclared()
	if err != nil {
		return nil, err
	}
	if !s.quiet {
		views.Diagnostics(s.stderr(), site.Warnings)
		s.warnOfTwoSites()
	}
	if len(site.Discoveries) == 0 || s.observed != "" {
		return site, nil
	}
	if s.snapshot != "" {
		ledger, err := s.storedLedger(site)
		if err != nil {
			return nil, err
		}
		return reconcile.AsDiscovered(site, ledger)
	}
	declared, err := s.open(s.signals.ctx, site)
	if err != nil {
		return nil, err
	}
	defer declared.Close()
	return declared.Discover(s.signals.ctx, !site.WithoutSecrets && !s.hurried)
}

// useSecretsIfAtHand lets whoever has the secrets switch the nodes. Anybody else leaves that to a run that has them.
func (s *siteFlags) useSecretsIfAtHand() {
	s.withoutSecrets = false
	_, err := s.loadDeclared()
	s.withoutSecrets = err != nil
}

func (s *siteFlags) open(ctx context.Context, site *config.Site) (*reconcile.Site, error) {
	return s.openAs(ctx, site, nil)
}

func (s *siteFlags) openAs(ctx context.Context, site *config.Site, member *cluster.Member) (*reconcile.Site, error) {
	return reconcile.Open(ctx, site, reconcile.Options{
		Dir: ".", Kinds: all.Kinds(), User: userName(), Command: s.command(), Admin: isAdmin(site.Settings.AdminGroup),
		Retry: s.retry, Crew: member, Now: time.Now,
	})
}

// onSite makes a command that works on the open site.
func (s *siteFlags) onSite(work func(context.Context, *reconcile.Site, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		loaded, err := s.load()
		if err != nil {
			return err
		}
		site, err := s.open(command.Context(), loaded)
		if err != nil {
			return err
		}
		defer site.Close()
		return work(command.Context(), site, args)
	}
}

// onNodes makes a command whose arguments are host lists.
func (s *siteFlags) onNodes(command *cobra.Command, work func(context.Context, *reconcile.Site, []fleet.NodeID) error) {
	command.Args, command.ValidArgsFunction = someNodes, s.completeNodes
	command.RunE = s.onSite(func(ctx context.Context, site *reconcile.Site, lists []string) error {
		ids, err := site.FindNodes(ctx, lists...)
		if err != nil {
			return err
		}
		return work(ctx, site, ids)
	})
}

func (s *siteFlags) observe(ctx context.Context, site *config.Site) (*reconcile.Observation, error) {
	switch {
	case s.observed != "" && s.snapshot != "":
		return nil, errors.New("--observed and --snapshot cannot be used together")
	case s.observed != "":
		return reconcile.WhatIf(site, s.typed(s.observed), time.Now())
	case s.snapshot != "":
		export, err := state.ReadExport(s.typed(s.snapshot))
		if err != nil {
			return nil, err
		}
		return reconcile.Recall(site, export.Snapshot, time.Now(), s.retry), nil
	}
	live, err := s.open(ctx, site)
	if err != nil {
		return nil, err
	}
	observe := live.Observe
	if site.WithoutSecrets {
		observe = live.Recall
	}
	observation, err := observe(ctx)
	if err == nil && s.measure && !site.WithoutSecrets {
		live.Measure(ctx, observation)
	}
	return observation, errors.Join(err, live.Close())
}

// completeNodes offers the names of the nodes to the shell.
func (s *siteFlags) completeNodes(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if s.withoutSecrets = true; s.enterDir() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if site, err := s.loadDeclared(); err == nil {
		for i := range site.Fleet.Nodes {
			if name := site.Fleet.Nodes[i].Name; strings.HasPrefix(name, typed) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

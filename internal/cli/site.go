package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/views"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers/all"
	"github.com/spf13/cobra"
)

// siteFlags says how to load a site and observe it.
type siteFlags struct {
	*app
	vars, varFiles []string
	observed       string
	retry          bool
	request        reconcile.Request

	loadTook time.Duration
}

func (a *app) withVariables(command *cobra.Command) *siteFlags {
	s := &siteFlags{app: a}
	command.Flags().StringArrayVar(&s.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	command.Flags().StringArrayVar(&s.varFiles, "var-file", nil, "set variables from `FILE`")
	return s
}

func (s *siteFlags) withRetry(command *cobra.Command) *siteFlags {
	command.Flags().BoolVar(&s.retry, "retry", false, "try again the nodes that are backed off after a failure")
	return s
}

func (s *siteFlags) withObserved(command *cobra.Command) *siteFlags {
	command.Flags().StringVar(&s.observed, "observed", "", "take the nodes' power from a JSON `FILE`, and touch no device or state")
	return s
}

func (s *siteFlags) withRequest(command *cobra.Command) *siteFlags {
	flags := command.Flags()
	flags.BoolVar(&s.request.AllOff, "all-off", false, "replace the demand with none, and stop unadopted nodes too")
	flags.BoolVar(&s.request.AllOn, "all-on", false, "replace the demand with every node")
	flags.IntVar(&s.request.Parallelism, "parallelism", 0, "have at most `N` steps under way at once (default: only the limit blocks bound them)")
	flags.IntVar(&s.request.Effort, "effort", 1, "let the search for the minimum do `N` times the work")
	command.PreRunE = func(*cobra.Command, []string) error {
		if s.request.Effort < 1 || s.request.Effort > planner.MaxEffort {
			return fmt.Errorf("--effort must be from 1 to %d", planner.MaxEffort)
		}
		if s.request.AllOff && s.request.AllOn {
			return errors.New("--all-off and --all-on cannot be used together")
		}
		if flags.Changed("parallelism") && s.request.Parallelism < 1 {
			return errors.New("--parallelism must be at least 1")
		}
		return nil
	}
	return s
}

func (s *siteFlags) loadQuietly() (*config.Site, error) {
	began := time.Now()
	input := config.Input{Vars: s.vars, VarFiles: s.varFiles, Environ: os.Environ()}
	for _, kind := range all.Kinds() {
		input.Kinds = append(input.Kinds, kind.ProviderKind)
	}
	site, err := config.Load(input)
	s.loadTook = time.Since(began)
	return site, err
}

func (s *siteFlags) load() (*config.Site, error) {
	site, err := s.loadQuietly()
	if err == nil {
		views.Diagnostics(s.stderr(), site.Warnings)
	}
	return site, err
}

func (s *siteFlags) open(ctx context.Context, site *config.Site) (*reconcile.Site, error) {
	return reconcile.Open(ctx, site, reconcile.Options{
		Dir: ".", Kinds: all.Kinds(), User: userName(), Retry: s.retry, Now: time.Now,
	})
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

func (s *siteFlags) observe(ctx context.Context, site *config.Site) (*reconcile.Observation, error) {
	if s.observed != "" {
		return reconcile.WhatIf(site.Fleet, s.observed)
	}
	live, err := s.open(ctx, site)
	if err != nil {
		return nil, err
	}
	observation, err := live.Observe(ctx)
	return observation, errors.Join(err, live.Close())
}

func (s *siteFlags) propose(ctx context.Context, site *config.Site) (*reconcile.Proposal, error) {
	observation, err := s.observe(ctx, site)
	if err != nil {
		return nil, err
	}
	return reconcile.Propose(site, observation, s.request)
}

// completeNodes offers the names of the nodes to the shell.
func (s *siteFlags) completeNodes(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if s.enterDir() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if site, err := s.loadQuietly(); err == nil {
		for i := range site.Fleet.Nodes {
			if name := site.Fleet.Nodes[i].Name; strings.HasPrefix(name, typed) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

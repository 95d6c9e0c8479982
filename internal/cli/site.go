package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/state"
)

// siteFlags says how to load a site and observe it.
type siteFlags struct {
	*app
	// command is the name that the journal has for this run.
	command            func() string
	vars, varFiles     []string
	observed, snapshot string
	retry              bool
	basis              basis
	// withoutSecrets is for a command that touches no device, and mayLackSecrets for one that uses those that are at hand.
	withoutSecrets, mayLackSecrets bool
	// patience is how long an emergency waits for the state.
	patience time.Duration
	// pendingAge is how long a comparison of the files with the accepted configuration stands.
	pendingAge time.Duration
	// quiet keeps warnings back, and measure reads sensors too.
	quiet, measure bool
	// only has the host lists of a command that reads no more devices than those nodes need.
	only []string
	// isApply says that a person vouches for the files, and for a clock that has jumped.
	isApply bool

	// These are set by load. export is that of --snapshot.
	loadTook time.Duration
	export   *state.Export
	// daemon is set once findDaemon has found one.
	daemon *server.Client
}

func (a *app) withVariables(command *cobra.Command) *siteFlags {
	s := &siteFlags{app: a, pendingAge: time.Hour, command: func() string { return strings.TrimPrefix(command.CommandPath(), "napctl ") }}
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
	s.basis = max(s.basis, previewOfFiles)
	command.Flags().StringVar(&s.observed, "observed", "", "take the nodes' power from a JSON `FILE`, and touch no device or state")
	command.Flags().StringVar(&s.snapshot, "snapshot", "", "take the state and the last readings from the `FILE` that state export wrote")
	return s
}

// siteWork is the body of a command.
type siteWork func(ctx context.Context, site *control.Site, args []string) error

// onSite makes a command that works on the open site.
func (s *siteFlags) onSite(work siteWork) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		loaded, err := s.load()
		if err != nil {
			return err
		}
		return s.work(command.Context(), loaded, args, work)
	}
}

func (s *siteFlags) work(ctx context.Context, loaded *config.Site, args []string, work siteWork) error {
	site, err := s.open(ctx, loaded)
	if err != nil {
		return err
	}
	defer site.Close()
	return work(ctx, site, args)
}

// again does some work on the site as it is loaded now, after an apply has accepted another configuration.
func (s *siteFlags) again(ctx context.Context, work func(*control.Site) error) error {
	s.quiet = true
	loaded, err := s.load()
	if err != nil {
		return err
	}
	return s.work(ctx, loaded, nil, func(_ context.Context, site *control.Site, _ []string) error { return work(site) })
}

// onNodes makes a command whose arguments are host lists.
func (s *siteFlags) onNodes(command *cobra.Command, work func(context.Context, *control.Site, []fleet.NodeID) error) {
	command.Args, command.ValidArgsFunction = someNodes, s.completeNodes
	command.RunE = s.onSite(func(ctx context.Context, site *control.Site, lists []string) error {
		ids, err := site.FindNodes(ctx, lists...)
		if err != nil {
			return err
		}
		return work(ctx, site, ids)
	})
}

func (s *siteFlags) observe(ctx context.Context, site *config.Site) (*control.Observation, error) {
	switch {
	case s.observed != "":
		return control.WhatIf(site, s.typed(s.observed), time.Now())
	case s.export != nil:
		observation := control.Recall(site, s.export.Snapshot, time.Now(), s.retry)
		observation.AddPendingChange(s.source, site, s.pendingAge)
		return observation, nil
	}
	live, err := s.open(ctx, site)
	if err != nil {
		return nil, err
	}
	observation, err := s.observeLive(ctx, live)
	if err == nil && s.measure && !site.WithoutSecrets {
		live.Measure(ctx, observation)
	}
	return observation, errors.Join(err, live.Close())
}

// observeLive is for a person, who is told of every trouble and warning.
func (s *siteFlags) observeLive(ctx context.Context, site *control.Site) (*control.Observation, error) {
	observe := site.Observe
	if site.WithoutSecrets {
		observe = site.Recall
	} else if ids := control.OnlyNodes(site.Fleet, s.only); ids != nil {
		observe = func(ctx context.Context) (*control.Observation, error) { return site.ObserveNodes(ctx, ids) }
	}
	observation, err := observe(ctx)
	if err != nil {
		return nil, err
	}
	site.AddTroubles(observation)
	for _, warning := range observation.Warnings {
		s.warn(warning)
	}
	return observation, nil
}

// completeNodes offers the names of the nodes to the shell.
func (s *siteFlags) completeNodes(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	s.withoutSecrets = true
	if s.enterDir() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if site, err := s.loadFiles(); err == nil {
		for i := range site.Fleet.Nodes {
			if name := site.Fleet.Nodes[i].Name; strings.HasPrefix(name, typed) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/textfile"
)

// siteFlags says how to load a site and observe it.
type siteFlags struct {
	app *app
	// command is the name that the journal has for this run.
	command            func() string
	vars, varFiles     []string
	observed, snapshot string
	retry              bool
	choice             configChoice
	// withoutSecrets is for a command that touches no device, and mayLackSecrets for one that uses those that are at hand.
	withoutSecrets, mayLackSecrets bool
	// switchesIfAble lets whoever has the secrets switch the nodes. Anybody else leaves that to a run that has them.
	switchesIfAble bool
	// leavesEarly ends a run for a lease once its own nodes are ready.
	leavesEarly bool
	// stateTimeout is how long an emergency waits for the state.
	stateTimeout time.Duration
	// pendingAge is how long a comparison of the files with the accepted configuration stands.
	pendingAge time.Duration
	// quiet keeps warnings back.
	quiet bool
	// only has the host lists of a command that reads no more devices than those nodes need.
	only []string
	// isApply says that a person vouches for the files, and for a clock that has jumped.
	isApply bool

	// These are set by load. export is that of --snapshot.
	loadTook time.Duration
	export   *state.Export
}

func withVariables(a *app, command *cobra.Command) *siteFlags {
	s := &siteFlags{app: a, pendingAge: time.Hour, command: func() string { return strings.TrimPrefix(command.CommandPath(), "napctl ") }}
	command.Flags().StringArrayVar(&s.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	command.Flags().StringArrayVar(&s.varFiles, "var-file", nil, "set variables from `FILE`")
	return s
}

// withStateOnly is withVariables for a command that touches no device, and so needs no secret.
func withStateOnly(a *app, command *cobra.Command) *siteFlags {
	s := withVariables(a, command)
	s.withoutSecrets = true
	return s
}

func (s *siteFlags) withRetry(command *cobra.Command) *siteFlags {
	command.Flags().BoolVar(&s.retry, "retry", false, "try again the nodes that are backed off after a failure")
	return s
}

func (s *siteFlags) withWhatIf(command *cobra.Command) *siteFlags {
	s.choice = max(s.choice, previewOfFiles)
	command.Flags().StringVar(&s.observed, "observed", "", "take the nodes' power from a JSON `FILE`, and touch no device or state")
	command.Flags().StringVar(&s.snapshot, "snapshot", "", "take the state and the last readings from the `FILE` that state export wrote")
	return s
}

// siteWork is the body of a command.
type siteWork func(ctx context.Context, c *control.Controller, args []string) error

// onSite makes a command that works on the open site.
func (s *siteFlags) onSite(work siteWork) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		return s.withController(command.Context(), func(c *control.Controller) error { return work(command.Context(), c, args) })
	}
}

// onService makes a command that goes through the daemon if one is running, and otherwise works on the state itself.
func (s *siteFlags) onService(work func(ctx context.Context, service api.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		if daemon := s.findDaemon(ctx); daemon != nil {
			return work(ctx, daemon, args)
		}
		return s.withController(ctx, func(c *control.Controller) error { return work(ctx, s.local(c), args) })
	}
}

func (s *siteFlags) local(c *control.Controller) api.Local {
	job := control.Job{Request: propose.Request{Host: hostName()}, Watch: s.watch, WindDown: s.app.signals.windDown}
	return api.Local{Controller: c, ReadsDevices: true, Job: job, LeaveEarly: s.leavesEarly, Reopen: s.reopen}
}

// withController loads the site, and opens it for some work.
func (s *siteFlags) withController(ctx context.Context, work func(*control.Controller) error) error {
	if s.switchesIfAble {
		s.withoutSecrets, s.mayLackSecrets = false, true
	}
	loaded, err := s.load()
	// The files serve until a configuration is accepted, and do not load without their secrets.
	if s.switchesIfAble && errors.As(err, new(config.Diagnostics)) {
		s.withoutSecrets = true
		loaded, err = s.load()
	}
	if err != nil {
		return err
	}
	c, err := s.open(ctx, loaded)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}

// reopen does some work on the site as it is loaded now, after an apply has accepted another configuration.
func (s *siteFlags) reopen(ctx context.Context, work func(*control.Controller) error) error {
	s.quiet = true
	return s.withController(ctx, work)
}

func (s *siteFlags) observe(ctx context.Context, site *config.Site) (*observe.Observation, error) {
	return s.observeAnd(ctx, site, func(*control.Controller, *observe.Observation) {})
}

// observeAnd calls whileOpen only if it has read the devices.
func (s *siteFlags) observeAnd(ctx context.Context, site *config.Site, whileOpen func(*control.Controller, *observe.Observation)) (*observe.Observation, error) {
	switch {
	case s.observed != "":
		return observe.WhatIf(site, s.app.userPath(s.observed), time.Now())
	case s.export != nil:
		observation := observe.Recall(site, s.export.Snapshot, time.Now(), s.retry)
		observation.AddPendingChange(s.app.source, site, s.pendingAge)
		return observation, nil
	}
	live, err := s.open(ctx, site)
	if err != nil {
		return nil, err
	}
	observation, err := live.Look(ctx, true, nil)
	if err == nil {
		whileOpen(live, observation)
	}
	return observation, errors.Join(err, live.Close())
}

// completeNodes offers the shell the nodes, tags and racks that can end the last item of a host list.
func (s *siteFlags) completeNodes(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	s.withoutSecrets = true
	if s.app.enterDir() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	site, err := s.loadFiles()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	selectors := slices.SortedFunc(maps.Keys(nodeset.Selectors(site.Fleet.Nodes)), fleet.CompareNames)
	earlierItems := typed[:strings.LastIndex(typed, ",")+1]
	var lists []string
	for _, item := range append(site.Fleet.Names(nodeset.All(site.Fleet)), selectors...) {
		if list := earlierItems + item; strings.HasPrefix(list, typed) && !strings.ContainsAny(item, ",[]") {
			lists = append(lists, list)
		}
	}
	return lists, cobra.ShellCompDirectiveNoFileComp
}

// completeNodesOf has the shell complete a flag that takes a host list.
func (s *siteFlags) completeNodesOf(command *cobra.Command, flag string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, s.completeNodes))
}

// findDaemon returns nil if there is no daemon to use. One that hangs must not keep an administrator from holding a node.
func (s *siteFlags) findDaemon(ctx context.Context) *server.Client {
	if s.retry {
		return nil // A daemon heeds every back-off.
	}
	daemon, err := s.connect(ctx)
	if err != nil {
		if !errors.Is(err, server.ErrNoDaemon) && ctx.Err() == nil {
			views.Notice(s.app.stderr(), fmt.Sprintf("Warning: %v. Going to the state itself.", err))
		}
		return nil
	}
	s.app.managed = true
	if !s.quiet {
		s.app.warnOfTwoSites()
	}
	return daemon
}

// connect makes sure that the daemon has the state of the last apply. Where that cannot be found, the daemon still knows.
func (s *siteFlags) connect(ctx context.Context) (*server.Client, error) {
	locate := sync.OnceValues(s.loader().Locate)
	return server.Connect(ctx, func(daemon *server.Client) bool {
		location, err := locate()
		if err != nil {
			return len(s.vars)+len(s.varFiles) == 0
		}
		// By name too, since a user may have no right to look at the state.
		dir := location.LocalDir()
		return (dir == daemon.StateDir || textfile.Same(dir, daemon.StateDir)) && location.Prefix() == daemon.StatePrefix
	})
}

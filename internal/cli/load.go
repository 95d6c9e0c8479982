package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// configChoice is which configuration a command works on, and which state.
type configChoice uint8

const (
	// acceptedSite is the configuration and the state of the last apply.
	acceptedSite configChoice = iota
	// followedSite is the same, but first accepts the files of a site that has changes_need_apply = false.
	followedSite
	// previewOfFiles is the files, with the state of the last apply.
	previewOfFiles
	// draftOfFiles is the files, with the state that they name.
	draftOfFiles
)

func (s *siteFlags) loader() accepted.Loader {
	input := config.Input{
		Vars: s.vars, VarFiles: s.app.userPaths(s.varFiles), Environ: os.Environ(),
		WithoutSecrets: s.withoutSecrets || s.snapshot != "", WithoutSimulation: true,
	}
	for _, kind := range s.app.kinds {
		input.Kinds = append(input.Kinds, kind.ProviderKind)
	}
	return accepted.Loader{Input: input, Follow: s.choice == followedSite, Patience: s.stateTimeout}
}

// loadFiles reads only the files, the simulation block included.
func (s *siteFlags) loadFiles() (*config.Site, error) {
	loader := s.loader()
	loader.WithoutSimulation = false
	return loader.Files()
}

func (s *siteFlags) loadSource(ctx context.Context) (source *accepted.Source, err error) {
	switch loader := s.loader(); {
	case s.snapshot != "":
		if s.export, err = state.ReadExport(s.app.userPath(s.snapshot)); err != nil {
			return nil, err
		}
		return loader.Snapshot(s.export)
	case s.choice == draftOfFiles:
		return loader.Draft(ctx)
	case s.choice == previewOfFiles:
		return loader.Preview(ctx)
	default:
		return loader.Accepted(ctx)
	}
}

// load returns the site with all that the state adds to it: discovered nodes, and overlays.
func (s *siteFlags) load() (site *config.Site, err error) {
	ctx, began := s.app.signals.ctx, time.Now()
	switch {
	case s.observed != "" && s.snapshot != "":
		return nil, errors.New("--observed and --snapshot cannot be used together")
	case s.observed != "":
		site, err = s.loader().Files()
	default:
		if s.app.source, err = s.loadSource(ctx); err == nil {
			site = s.app.source.Site
		}
	}
	s.loadTook = time.Since(began)
	if err != nil {
		return nil, err
	}
	if !s.quiet {
		views.Diagnostics(s.app.stderr(), site.Warnings)
		s.app.warnOfTwoSites()
	}
	if s.app.source == nil {
		return site, nil
	}
	if site, err = s.discover(ctx, site); err != nil {
		return nil, err
	}
	site, warnings := ledger.Overlaid(site, s.app.source.Ledger)
	if !s.quiet {
		views.Diagnostics(s.app.stderr(), warnings)
	}
	return site, nil
}

// discover takes the instances of the last listing where the command reads none of them, may lack a secret, or is in a hurry.
func (s *siteFlags) discover(ctx context.Context, declared *config.Site) (site *config.Site, err error) {
	if len(declared.Discoveries) == 0 {
		return declared, nil
	}
	// An instance that is yet to be listed may have a tag or a rack that is named.
	namesOnlyDeclared := nodeset.FindOrNil(declared.Fleet, s.only) != nil && !slices.ContainsFunc(s.only, nodeset.HasSelector)
	if declared.WithoutSecrets || s.stateTimeout > 0 || namesOnlyDeclared || s.mayLackSecrets && len(declared.Secrets.Lost) > 0 {
		site, err = declared.WithDiscovered(s.app.source.Ledger.Discovered)
	} else {
		var open *control.Controller
		if open, err = s.open(ctx, declared); err != nil {
			return nil, err
		}
		defer open.Close()
		site, err = open.Observer.Discover(ctx)
	}
	if err != nil && s.stateTimeout > 0 {
		s.warn("the discovered nodes are left out: " + err.Error())
		return declared, nil
	} else if err == nil {
		accepted.HideSecrets(site)
	}
	return site, err
}

func (s *siteFlags) warn(text string) { views.Notice(s.app.stderr(), "Warning: "+text+".") }

func (s *siteFlags) open(ctx context.Context, site *config.Site) (*control.Controller, error) {
	return s.openAs(ctx, s.app.source, site, nil)
}

func (s *siteFlags) openAs(ctx context.Context, source *accepted.Source, site *config.Site, member *cluster.Member) (*control.Controller, error) {
	return control.Open(ctx, site, workspace.Options{
		Dir: ".", Kinds: s.app.kinds, User: userName(), Command: s.command(), Admin: isAdmin(site.Settings.AdminGroup),
		Retry: s.retry, Member: member, Now: time.Now, IsApply: s.isApply,
		Source: source, PendingAge: s.pendingAge, MayLackSecrets: s.mayLackSecrets, Warn: s.warn,
	})
}

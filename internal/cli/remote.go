package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/server"
	"github.com/napctl/napctl/internal/textfile"
	"github.com/napctl/napctl/internal/views"
	"github.com/spf13/cobra"
)

// throughDaemon gives a command a second way to work, which it takes while a daemon is running.
func (s *siteFlags) throughDaemon(command *cobra.Command, work func(context.Context, *server.Client, []string) error) {
	direct := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		// A daemon heeds every back-off.
		if s.retry || !s.findDaemon(command.Context()) {
			return direct(command, args)
		}
		s.warnOfTwoSites()
		return work(command.Context(), s.daemon, args)
	}
}

// findDaemon passes over a daemon that hangs, which must not keep an administrator from holding a node.
func (s *siteFlags) findDaemon(ctx context.Context) bool {
	daemon, err := s.connect(ctx)
	if err != nil && !errors.Is(err, server.ErrNoDaemon) && ctx.Err() == nil {
		views.Notice(s.stderr(), fmt.Sprintf("Warning: %v. Going to the state itself.", err))
	}
	if s.managed = err == nil; s.managed {
		s.daemon = daemon
	}
	return s.managed
}

// connect makes sure that the daemon has this command's state, since a variable can choose another.
// Where the configuration does not load, the daemon still has the one that last did.
func (s *siteFlags) connect(ctx context.Context) (*server.Client, error) {
	plain := *s
	plain.withoutSecrets = true
	load := sync.OnceValues(plain.loadDeclared)
	return server.Connect(ctx, func(daemon *server.Client) bool {
		site, err := load()
		if err != nil {
			return len(s.vars)+len(s.varFiles) == 0
		}
		return hasStateOf(daemon, site)
	})
}

func hasStateOf(daemon *server.Client, site *config.Site) bool {
	// By name too, since a user may have no right to look at the state.
	dir, _ := filepath.Abs(reconcile.StateDir(site, "."))
	return (dir == daemon.StateDir || textfile.Same(dir, daemon.StateDir)) && reconcile.StatePrefix(site) == daemon.StatePrefix
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/util/textfile"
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
	s.managed = err == nil
	if s.managed {
		s.daemon = daemon
	}
	return s.managed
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

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/trace"
)

// runFlags is for a command that switches nodes.
type runFlags struct {
	*siteFlags
	asked       *requestFlags
	autoApprove bool
	lockTimeout time.Duration
}

func (a *app) withRun(command *cobra.Command) *runFlags {
	f := &runFlags{siteFlags: a.withVariables(command).withRetry(command), asked: withPace(command).withAllow()}
	command.Flags().DurationVar(&f.lockTimeout, "lock-timeout", 0, "wait up to `DURATION` for another run to end")
	command.PreRunE = func(*cobra.Command, []string) error {
		outliveOutput()
		if f.lockTimeout < 0 {
			return errors.New("--lock-timeout cannot be negative")
		}
		return cmp.Or(a.twoSites(), f.asked.check())
	}
	return f
}

func (f *runFlags) lock(ctx context.Context, site *control.Site, request control.Request) (*control.Run, error) {
	run, err := site.Lock(ctx, 0)
	if locked, isLocked := errors.AsType[*state.LockedError](err); isLocked && len(request.Stop) > 0 {
		views.Notice(f.stderr(), fmt.Sprintf("Waiting for the lock, which is held by %s.", locked.Holder))
		run, err = site.LockAhead(ctx, f.lockTimeout)
	} else if isLocked && f.lockTimeout > 0 {
		views.Notice(f.stderr(), fmt.Sprintf("Waiting up to %s for the lock, which is held by %s.", f.lockTimeout, locked.Holder))
		run, err = site.Lock(ctx, f.lockTimeout)
	}
	if _, isLocked := errors.AsType[*state.LockedError](err); isLocked {
		return nil, fmt.Errorf("%w. Nothing was switched; --lock-timeout waits for it", err)
	}
	return run, err
}

// announce shows a plan that nobody has to see. JSON has it in the result.
func (s *siteFlags) announce(proposal *control.Proposal) {
	if !s.json {
		_ = s.view().Plan(proposal, s.loadTook)
	}
}

func (s *siteFlags) progress(proposal *control.Proposal) *views.Progress {
	if len(proposal.Steps) > 0 && term.IsTerminal(os.Stderr.Fd()) && os.Getenv("TERM") != "dumb" && !trace.Enabled() {
		fmt.Fprintln(os.Stderr)
		return views.NewLive(os.Stderr, s.colours(os.Stderr), proposal.Input.Fleet)
	}
	return views.NewLog(s.stderr(), proposal.Input.Fleet)
}

// execute gives up the lock before it waits for the output, since a reader that
// has stalled must not keep other runs out. beforeUnlock may be nil.
func (s *siteFlags) execute(ctx context.Context, run *control.Run, round *control.Round, beforeUnlock func()) {
	progress := s.progress(round.Proposal)
	s.signals.switching.Store(true)
	round.Result, round.Err = run.Apply(ctx, s.signals.drain, round.Proposal, progress)
	if beforeUnlock != nil {
		beforeUnlock()
	}
	run.Unlock()
	progress.Close()
}

func (s *siteFlags) carryOut(ctx context.Context, run *control.Run, proposal *control.Proposal) error {
	round := control.Round{Proposal: proposal}
	s.execute(ctx, run, &round, nil)
	return s.conclude(round)
}

func (s *siteFlags) conclude(round control.Round) error {
	if round.Err != nil {
		return round.Err
	}
	// From here on exit code 1 would be untrue, since it promises that nothing was switched.
	if err := errors.Join(round.Result.Err, s.view().Applied(round.Proposal, round.Result, s.loadTook)); err != nil {
		views.Error(s.stderr(), err)
	}
	if !round.Result.IsComplete() {
		return exitIncomplete
	}
	return nil
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/trace"
)

// runFlags is for a command that switches nodes.
type runFlags struct {
	site        *siteFlags
	request     *requestFlags
	autoApprove bool
	lockTimeout time.Duration
}

func withRun(a *app, command *cobra.Command) *runFlags {
	f := &runFlags{site: withVariables(a, command).withRetry(command), request: withPace(command).withAllow()}
	command.Flags().DurationVar(&f.lockTimeout, "lock-timeout", 0, "wait up to `DURATION` for another run to end")
	command.PreRunE = func(*cobra.Command, []string) error {
		outliveOutput()
		if f.lockTimeout < 0 {
			return errors.New("--lock-timeout cannot be negative")
		}
		return cmp.Or(a.twoSites(), f.request.check())
	}
	return f
}

// announce shows a plan that nobody has to see. JSON has it in the result.
func (s *siteFlags) announce(proposal *propose.Proposal) {
	if !s.app.json {
		_ = s.app.view().Plan(proposal, s.loadTook)
	}
}

func (s *siteFlags) conclude(round control.Round) error {
	if round.Err != nil {
		return round.Err
	}
	// From here on exit code 1 would be untrue, since it promises that nothing was switched.
	if err := errors.Join(round.Result.Err, s.app.view().Applied(round.Proposal, round.Result, s.loadTook)); err != nil {
		views.Error(s.app.stderr(), err)
	}
	if !round.Result.IsComplete() {
		return exitIncomplete
	}
	return nil
}

// withApproval is for a command that plans, asks and switches.
func withApproval(a *app, command *cobra.Command) *runFlags {
	f := withRun(a, command)
	command.Flags().BoolVar(&f.autoApprove, "auto-approve", false, "do not ask for approval")
	return f
}

// textView is for what a person must see before a run. With --json it writes to the standard error.
func (f *runFlags) textView() views.Text {
	if view, isText := f.site.app.view().(views.Text); isText {
		return view
	}
	return views.Text{Out: f.site.app.stderr(), Full: f.site.app.full}
}

func (f *runFlags) ask(ctx context.Context, proposal *propose.Proposal) error {
	if err := f.textView().Plan(proposal, f.site.loadTook); err != nil {
		return err
	}
	if len(proposal.Plan.Steps) == 0 {
		return confirm(ctx, "Go on?")
	}
	return confirm(ctx, "Switch these nodes?")
}

// confirm returns an error unless the user answers yes.
func confirm(ctx context.Context, question string) error {
	fmt.Fprintf(os.Stderr, "\n%s Only \"yes\" approves: ", question)
	answers := make(chan string, 1)
	go func() {
		const longest = 4096
		answer, _ := bufio.NewReader(io.LimitReader(os.Stdin, longest)).ReadString('\n') // No answer is not "yes".
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if !term.IsTerminal(os.Stdin.Fd()) || !strings.HasSuffix(answer, "\n") {
			fmt.Fprintln(os.Stderr)
		}
		if answer == "" {
			return errors.New("no answer came, so nothing was switched; use --auto-approve where nobody can answer")
		}
		if strings.TrimSpace(answer) != "yes" {
			return errors.New("not approved, so nothing was switched")
		}
		return nil
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return ctx.Err()
	}
}

// job has what every command that switches nodes gives the controller.
func (f *runFlags) job(request propose.Request) control.Job {
	return control.Job{Request: request, LockTimeout: f.lockTimeout, Watch: f.site.watch, WindDown: f.site.app.signals.windDown}
}

// showAndRun carries out an apply, a stop or a restart. It shows the plan, and asks for approval where that is due.
func (f *runFlags) showAndRun(ctx context.Context, c *control.Controller, request propose.Request, saved *propose.Proposal) control.Round {
	job, wasShown := f.job(request), false
	job.Saved = saved
	job.Waiting = func(holder string) {
		limit := phrase.If(!request.StopsNamedNodes(), " up to "+f.lockTimeout.String())
		views.Notice(f.site.app.stderr(), fmt.Sprintf("Waiting%s for the lock, which is held by %s.", limit, holder))
	}
	// An emergency asks only a person at a terminal, since a UPS hook cannot answer.
	if !f.autoApprove && saved == nil && (!request.IsEmergency() || term.IsTerminal(os.Stdin.Fd())) {
		job.Request.Oversight = propose.Reviewed
		job.Ask = func(p *propose.Proposal) error {
			wasShown = true
			return f.ask(ctx, p)
		}
	}
	job.Watch = func(p *propose.Proposal) (run.Watcher, func()) {
		if !wasShown {
			f.site.announce(p)
		}
		return f.site.watch(p)
	}
	round := c.Run(ctx, job)
	if errors.As(round.Err, new(*state.LockedError)) {
		round.Err = fmt.Errorf("%w. Nothing was switched; --lock-timeout waits for it", round.Err)
	} else if saved == nil && errors.As(round.Err, new(control.RefusedError)) {
		round.Err = fmt.Errorf("%w. Nothing was switched; %s again", round.Err, f.site.command())
	}
	return round
}

// watch shows a run's progress. From now on the first interruption only winds the run down.
func (s *siteFlags) watch(p *propose.Proposal) (run.Watcher, func()) {
	s.app.signals.switching.Store(true)
	if len(p.Plan.Steps) > 0 && term.IsTerminal(os.Stderr.Fd()) && os.Getenv("TERM") != "dumb" && !trace.Enabled() {
		fmt.Fprintln(os.Stderr)
		live := views.NewLive(os.Stderr, s.app.colours(os.Stderr), p.Input.Fleet)
		return live, live.Close
	}
	log := views.NewLog(s.app.stderr(), p.Input.Fleet)
	return log, log.Close
}

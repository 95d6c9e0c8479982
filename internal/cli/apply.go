package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/internal/views"
	"github.com/napctl/napctl/state"
	"github.com/spf13/cobra"
)

type applyFlags struct {
	*siteFlags
	autoApprove bool
	lockTimeout time.Duration
}

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply",
		Short: "Plan, ask for approval, and switch the nodes",
		Long: "Apply makes a plan, asks for approval, and carries it out.\n\n" +
			"The first Ctrl-C begins no more steps and waits for those under way. The second leaves at once.",
		Example: "  napctl apply\n  napctl apply --all-off --auto-approve",
		Args:    noArgs,
	}
	flags := &applyFlags{siteFlags: a.withVariables(command).withRetry(command).withRequest(command)}
	command.Flags().BoolVar(&flags.autoApprove, "auto-approve", false, "do not ask for approval")
	command.Flags().DurationVar(&flags.lockTimeout, "lock-timeout", 0, "wait up to `DURATION` for another run to end")
	command.RunE = func(command *cobra.Command, _ []string) error {
		outliveOutput()
		if flags.lockTimeout < 0 {
			return errors.New("--lock-timeout cannot be negative")
		}
		loaded, err := flags.load()
		if err != nil {
			return err
		}
		site, err := flags.open(command.Context(), loaded)
		if err != nil {
			return err
		}
		defer site.Close()
		return flags.apply(command.Context(), site)
	}
	return command
}

func (f *applyFlags) apply(ctx context.Context, site *reconcile.Site) error {
	run, err := f.lock(ctx, site)
	if err != nil {
		return err
	}
	defer func() { run.Unlock() }()
	observation, err := site.Observe(ctx)
	if err != nil {
		return err
	}
	proposal, err := reconcile.Propose(site.Site, observation, f.request)
	if err != nil {
		return err
	}
	if f.autoApprove || len(proposal.Steps) == 0 {
		if !f.json {
			_ = f.view().Plan(proposal, f.loadTook) // Nobody has to see it.
		}
		return f.carryOut(ctx, run, proposal)
	}

	// No lock is held at a prompt, so the fleet may change before the answer comes.
	run.Unlock()
	if err := f.ask(ctx, proposal); err != nil {
		return err
	}
	relocked, err := f.lock(ctx, site)
	if err != nil {
		return err
	}
	run = relocked
	if observation, err = site.Observe(ctx); err != nil {
		return err
	}
	if proposal, err = proposal.Refresh(site.Site, observation); err != nil {
		return fmt.Errorf("the fleet has changed since the plan was made: %w. Nothing was switched; apply again", err)
	}
	return f.carryOut(ctx, run, proposal)
}

func (f *applyFlags) lock(ctx context.Context, site *reconcile.Site) (*reconcile.Run, error) {
	const command = "napctl apply"
	run, err := site.Lock(ctx, command, 0)
	if locked, isLocked := errors.AsType[*state.LockedError](err); isLocked && f.lockTimeout > 0 {
		views.Notice(f.stderr(), fmt.Sprintf("Waiting up to %s for the lock, which is held by %s.", f.lockTimeout, locked.Holder))
		run, err = site.Lock(ctx, command, f.lockTimeout)
	}
	if _, isLocked := errors.AsType[*state.LockedError](err); isLocked {
		return nil, fmt.Errorf("%w. Nothing was switched; --lock-timeout waits for it", err)
	}
	return run, err
}

func (f *applyFlags) ask(ctx context.Context, proposal *reconcile.Proposal) error {
	view := f.view()
	if f.json {
		view = views.Text{Out: f.stderr(), Full: f.full}
	}
	if err := view.Plan(proposal, f.loadTook); err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, "\nSwitch these nodes? Only \"yes\" approves: ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is not "yes".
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

func (f *applyFlags) progress(proposal *reconcile.Proposal) *views.Progress {
	if len(proposal.Steps) > 0 && term.IsTerminal(os.Stderr.Fd()) && os.Getenv("TERM") != "dumb" {
		fmt.Fprintln(os.Stderr)
		return views.NewLive(os.Stderr, f.colours(os.Stderr), proposal.Input.Fleet)
	}
	return views.NewLog(f.stderr(), proposal.Input.Fleet)
}

func (f *applyFlags) carryOut(ctx context.Context, run *reconcile.Run, proposal *reconcile.Proposal) error {
	progress := f.progress(proposal)
	f.signals.switching.Store(true)
	result, err := run.Apply(ctx, f.signals.drain, proposal, progress)
	// A reader that has stalled must not keep other runs out.
	run.Unlock()
	progress.Close()
	if err != nil {
		return err
	}
	// From here on exit code 1 would be untrue, since it promises that nothing was switched.
	if err := errors.Join(result.Err, f.view().Applied(proposal, result, f.loadTook)); err != nil {
		views.Error(f.stderr(), err)
	}
	if !result.IsComplete() {
		return exitIncomplete
	}
	return nil
}

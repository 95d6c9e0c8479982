package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
)

// withApproval is for a command that plans, asks and switches.
func (a *app) withApproval(command *cobra.Command) *runFlags {
	f := a.withRun(command)
	command.Flags().BoolVar(&f.autoApprove, "auto-approve", false, "do not ask for approval")
	return f
}

// planAndApply asks for approval in between, unless there is no step to approve and nothing to lose.
func (f *runFlags) planAndApply(ctx context.Context, site *control.Site, request control.Request) error {
	run, err := f.lock(ctx, site, request)
	if err != nil {
		return err
	}
	defer func() { run.Unlock() }()
	if err := run.MayRun(ctx, request); err != nil {
		return err
	}
	observation, err := f.observeLive(ctx, site)
	if err != nil {
		return err
	}
	request.Reviewed = !f.autoApprove
	proposal, err := control.Propose(site.Site, observation, request)
	if err != nil {
		return err
	}
	hasLoss, err := f.warnOfLoss(ctx, site, request)
	if err != nil {
		return err
	}
	if f.autoApprove || len(proposal.Steps) == 0 && !hasLoss {
		f.announce(proposal)
		return f.carryOut(ctx, run, proposal)
	}

	// No lock is held at a prompt, so the fleet may change before the answer comes.
	run.Unlock()
	if err := f.ask(ctx, proposal); err != nil {
		return err
	}
	relocked, err := f.lock(ctx, site, request)
	if err != nil {
		return err
	}
	run = relocked
	if observation, err = site.Observe(ctx); err != nil {
		return err
	}
	if proposal, err = proposal.Refresh(site.Site, observation); err != nil {
		return fmt.Errorf("the fleet has changed since the plan was made: %w. Nothing was switched; %s again", err, f.command())
	}
	return f.carryOut(ctx, run, proposal)
}

// warnOfLoss names the holds, the leases and the pause that an apply would leave behind in another state.
func (f *runFlags) warnOfLoss(ctx context.Context, site *control.Site, request control.Request) (hasLoss bool, err error) {
	lost, err := site.LeftBehind(ctx, request)
	if lost != "" {
		f.warn(lost)
	}
	return lost != "", err
}

func (f *runFlags) ask(ctx context.Context, proposal *control.Proposal) error {
	view := f.view()
	if f.json {
		view = views.Text{Out: f.stderr(), Full: f.full}
	}
	if err := view.Plan(proposal, f.loadTook); err != nil {
		return err
	}
	question := "Switch these nodes?"
	if len(proposal.Steps) == 0 {
		question = "Go on?"
	}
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

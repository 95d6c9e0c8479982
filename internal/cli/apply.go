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

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/planfile"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Plan, ask for approval, and switch the nodes",
		Long: "Apply makes a plan, asks for approval, and carries it out. Given a saved plan, it checks\n" +
			"that against the site as it is now, and carries it out without asking. An apply of the whole site\n" +
			"accepts the configuration, which cron and the daemon act on from then on.\n\n" +
			"The first Ctrl-C begins no more steps and waits for those under way. The second leaves at once.",
		Example: "  napctl apply\n  napctl apply tonight.plan\n  napctl apply --all-off --emergency --deadline 5m",
	}
	f, flags, within := a.withApproval(command), command.Flags(), 5*time.Minute
	f.asked.withDemand()
	f.basis, f.isApply = draftOfFiles, true
	emergency := flags.Bool("emergency", false, "with --all-off, take over from any other run, and stop busy, held and unknown nodes too")
	flags.Var((*durationFlag)(&within), "deadline", "have an emergency over within `DURATION`")
	command.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return errors.New("napctl apply takes one saved plan at most; see `napctl apply --help`")
		case *emergency && !f.asked.AllOff:
			return errors.New("--emergency is for --all-off; give both")
		case flags.Changed("deadline") && !*emergency:
			return errors.New("--deadline is for --emergency; give both")
		}
		for _, name := range []string{"all-off", "all-on", "target", "effort"} {
			if len(args) > 0 && flags.Changed(name) {
				return fmt.Errorf("--%s cannot change a saved plan; give it to `napctl plan --out`", name)
			}
		}
		return refuseTogether(flags, "emergency", "target")
	}
	var saved *control.Proposal
	began := time.Now()
	apply := f.onSite(func(ctx context.Context, site *control.Site, args []string) error {
		request, err := f.asked.request(site.Fleet)
		switch {
		case err != nil:
			return site.TellOfVMs(ctx, err)
		case saved != nil:
			return f.applySaved(ctx, site, args[0], saved)
		case *emergency:
			request.Deadline = began.Add(within)
			return f.applyEmergency(ctx, site, request)
		default:
			return f.planAndApply(ctx, site, request)
		}
	})
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if *emergency {
			f.basis, f.patience = acceptedSite, control.EmergencyPatience(within)
		}
		if len(args) > 0 {
			saved, err = planfile.Read(f.typed(args[0]))
		}
		if errors.Is(err, os.ErrNotExist) {
			// It is not repeated, since it may be half of a mistyped --var that holds a password.
			return errors.New("the argument names no file; napctl apply takes a plan that `napctl plan --out` saved")
		} else if err != nil {
			return err
		}
		return apply(command, args)
	}
	return command
}

func (f *runFlags) applySaved(ctx context.Context, site *control.Site, path string, saved *control.Proposal) error {
	refuse := func(err error) error {
		return fmt.Errorf("%s is refused: %w. Nothing was switched; plan again", path, err)
	}
	if err := site.CheckSaved(ctx, saved.Saved); err != nil {
		return refuse(err)
	}
	run, err := f.lock(ctx, site, saved.Request)
	if err != nil {
		return err
	}
	defer run.Unlock()
	observation, err := f.observeLive(ctx, site)
	if err != nil {
		return err
	}
	saved.Host, saved.Allow, saved.Parallelism = f.asked.Host, f.asked.Allow, cmp.Or(f.asked.Parallelism, saved.Parallelism)
	proposal, err := saved.Refresh(site.Site, observation)
	if err != nil {
		return refuse(fmt.Errorf("the fleet or the demand has changed since the plan was made: %w", err))
	}
	if _, err := f.warnOfLoss(ctx, site, saved.Request); err != nil {
		return err
	}
	f.announce(proposal)
	return f.carryOut(ctx, run, proposal)
}

// applyEmergency asks only a person at a terminal, since a UPS hook cannot answer.
func (f *runFlags) applyEmergency(ctx context.Context, site *control.Site, request control.Request) error {
	propose := func() (*control.Proposal, error) {
		observation, err := site.ObserveBy(ctx, request.Deadline)
		if err != nil {
			return nil, err
		}
		return control.Propose(site.Site, observation, request)
	}
	if err := site.MayTakeOver(ctx); err != nil {
		return err
	}
	asks := !f.autoApprove && term.IsTerminal(os.Stdin.Fd())
	if asks {
		proposal, err := propose()
		if err != nil {
			return err
		}
		if err := f.ask(ctx, proposal); err != nil {
			return err
		}
	}
	run, err := site.TakeOver(ctx, request.Deadline)
	if err != nil {
		return err
	}
	defer run.Unlock()
	proposal, err := propose()
	if err != nil {
		return err
	}
	if !asks {
		f.announce(proposal)
	}
	return f.carryOut(ctx, run, proposal)
}

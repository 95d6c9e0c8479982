package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/planfile"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
)

func applyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Plan, ask for approval, and switch the nodes",
		Long: "Apply makes a plan, asks for approval, and carries it out. Given a saved plan, it checks\n" +
			"that against the site as it is now, and carries it out without asking. An apply of the whole site\n" +
			"accepts the configuration, which cron and the daemon act on from then on.\n\n" +
			"The first Ctrl-C begins no more steps and waits for those under way. The second leaves at once.",
		Example: "  napctl apply\n  napctl apply tonight.plan\n  napctl apply --all-off --when-idle\n  napctl apply --all-off --emergency --deadline 5m",
	}
	f, flags, within := withApproval(a, command), command.Flags(), 5*time.Minute
	f.request.withDemand()
	f.site.completeNodesOf(command, "target")
	f.site.choice, f.site.isApply = draftOfFiles, true
	emergency := flags.Bool("emergency", false, "with --all-off, take over from any other run, and stop busy, held and unknown nodes too")
	flags.Var((*durationFlag)(&within), "deadline", "have an emergency over within `DURATION`")
	idle := withWhenIdle(f, command)
	command.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return errors.New("napctl apply takes one saved plan at most; see `napctl apply --help`")
		case *emergency && !f.request.allOff:
			return errors.New("--emergency is for --all-off; give both")
		case idle.whenIdle && !f.request.allOff:
			return errors.New("--when-idle is for --all-off; give both")
		case idle.cancel && !f.request.allOff:
			return errors.New("--cancel is for --all-off; give both")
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
	var saved *propose.Proposal
	began := time.Now()
	apply := f.site.onSite(func(ctx context.Context, c *control.Controller, args []string) error {
		request, err := f.request.resolve(c.Workspace.Config.Fleet)
		if err != nil {
			return observe.ExplainVMs(ctx, c.Workspace, err)
		}
		if idle.isGiven() {
			return idle.maintain(ctx, c, request)
		}
		if *emergency {
			request.Mode, request.Deadline = propose.Emergency, began.Add(within)
		}
		if saved != nil {
			saved.Request.Host, saved.Request.Allow, saved.Request.Parallelism = request.Host, request.Allow, cmp.Or(request.Parallelism, saved.Request.Parallelism)
		}
		round := f.showAndRun(ctx, c, request, saved)
		if saved != nil && errors.As(round.Err, new(control.RefusedError)) {
			return fmt.Errorf("%s is refused: %w. Nothing was switched; plan again", args[0], round.Err)
		}
		return f.site.conclude(round)
	})
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if *emergency {
			f.site.choice, f.site.stateTimeout = acceptedSite, run.EmergencyPatience(within)
		}
		if len(args) > 0 {
			saved, err = planfile.Read(f.site.app.userPath(args[0]))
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

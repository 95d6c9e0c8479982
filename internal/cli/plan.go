package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/planfile"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/sources/schedule"
)

type planFlags struct {
	site              *siteFlags
	request           *requestFlags
	out               string
	expires, timeline time.Duration
	detailed          bool
}

func withPlanning(a *app, command *cobra.Command) *planFlags {
	f := &planFlags{
		site:    withVariables(a, command).withRetry(command).withWhatIf(command),
		request: withPace(command).withDemand().withInstant(),
	}
	f.site.completeNodesOf(command, "target")
	return f
}

func planCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what would be switched, in which order and why",
		Long: "Plan reads every device, and shows the steps to the state that meets the demand on the\n" +
			"least power. It switches nothing.",
		Example: "  napctl plan\n  napctl plan --out tonight.plan\n  napctl plan --timeline 7d\n  napctl plan --observed what-if.json --json",
		Args:    noArgs,
	}
	f, flags := withPlanning(a, command), command.Flags()
	f.expires, f.site.choice = 24*time.Hour, draftOfFiles
	flags.BoolVar(&f.detailed, "detailed-exitcode", false, "exit with 2 if there are steps, or a change of the configuration is pending")
	flags.StringVar(&f.out, "out", "", "save the plan in `FILE`, for show and apply")
	flags.Var((*durationFlag)(&f.expires), "expires", "let the saved plan be applied for `DURATION`")
	flags.Var((*durationFlag)(&f.timeline), "timeline", "show what the next `DURATION` brings, such as 7d, and its energy")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if flags.Changed("expires") && f.out == "" {
			return errors.New("--expires is for a saved plan; give --out too")
		}
		if err := refuseTogether(flags, "timeline", "out", "detailed-exitcode", "target", "all-off", "all-on"); err != nil {
			return err
		}
		site, err := f.site.load()
		if err != nil {
			return err
		}
		if err := f.site.checkOut(site, "--out", f.out); err != nil {
			return err
		}
		if f.timeline > 0 {
			return f.lookAhead(command.Context(), site)
		}
		return f.plan(command.Context(), site)
	}
	return command
}

func (f *planFlags) propose(ctx context.Context, site *config.Site) (*propose.Proposal, error) {
	request, err := f.request.resolve(site.Fleet)
	if err != nil {
		return nil, observe.ExplainVMsBy(site, err, func() (*observe.Observation, error) { return f.site.observe(ctx, site) })
	}
	observation, err := f.site.observe(ctx, site)
	if err != nil {
		return nil, err
	}
	if len(site.Flexible) > 0 {
		// A series that cannot be read leaves the earliest stretches, and the plan says so.
		rates, _ := site.Settings.Rates(".")
		f.chooseStretches(site, observation, rates, 0)
	}
	request.Oversight = propose.Reviewed
	if f.site.snapshot != "" {
		request.Host = "" // The plan will be applied somewhere else.
	}
	return propose.MakeWithDetails(site, observation, request)
}

// chooseStretches gives an observation the stretches of the flexible demands for the time that is planned. A run chooses
// only the next ones, and a what-if has none.
func (f *planFlags) chooseStretches(site *config.Site, o *observe.Observation, rates energy.Rates, span time.Duration) {
	from, stored := cmp.Or(f.request.At, o.At), o.Ledger.Stretches
	if f.request.At.IsZero() && span == 0 && stored != nil {
		return
	}
	now := o.At
	if from.Sub(now).Abs() > 24*time.Hour || from.Before(now) || stored == nil && !f.request.At.IsZero() {
		// Each window is then chosen as a whole, as it would be if runs had been going on before it.
		now, stored = from.Add(-48*time.Hour), nil
	}
	o.Ledger.Stretches = schedule.Choose(site, stored, &rates, now, from.Add(span))
}

func (f *planFlags) plan(ctx context.Context, site *config.Site) error {
	proposal, err := f.propose(ctx, site)
	if err != nil {
		return err
	}
	if f.out != "" {
		proposal.Stamp(site, userName(), f.expires)
		if err := planfile.Write(f.site.app.userPath(f.out), proposal); err != nil {
			return err
		}
	}
	switch err := f.site.app.view().Plan(proposal, f.site.loadTook); {
	case err != nil:
		return err
	case len(proposal.Plan.Unmet)+len(propose.ExceededCaps(proposal.Caps)) > 0:
		return exitIncomplete
	case f.detailed && (len(proposal.Plan.Steps) > 0 || proposal.Observation.HasPendingChange()):
		return exitChanges
	default:
		return nil
	}
}

func (f *planFlags) lookAhead(ctx context.Context, site *config.Site) error {
	rates, err := site.Settings.Rates(".")
	if err != nil {
		return err
	}
	observation, err := f.site.observe(ctx, site)
	if err != nil {
		return err
	}
	f.chooseStretches(site, observation, rates, f.timeline)
	timeline, err := propose.LookAhead(site, observation, f.request.Request, f.timeline, rates)
	if err != nil {
		return err
	}
	return f.site.app.view().Timeline(timeline)
}

func showCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "show FILE",
		Short:   "Show a saved plan",
		Long:    "Show prints a plan that `napctl plan --out` saved. It needs no configuration, state or device.",
		Example: "  napctl show tonight.plan\n  napctl show --markdown tonight.plan",
		Args:    oneFile,
	}
	markdown := command.Flags().Bool("markdown", false, "print Markdown, for a merge request")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := refuseTogether(command.Flags(), "markdown", "json"); err != nil {
			return err
		}
		proposal, err := planfile.Read(a.userPath(args[0]))
		if err != nil {
			return err
		}
		if *markdown {
			return views.Markdown(os.Stdout, proposal, a.full)
		}
		return a.view().Plan(proposal, 0)
	}
	return command
}

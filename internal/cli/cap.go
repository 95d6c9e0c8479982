package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/util/timetext"
)

func capCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "cap POWER",
		Short: "Limit what the site, or some nodes, may draw",
		Long: "Cap records a limit, such as 60kW or 17000, and shows what will be shed for it and what cannot be.\n" +
			"Cron or the daemon then keeps to it. Cap itself switches nothing. At a terminal it asks first, if\n" +
			"anything is to be shed. The same command with another POWER changes the cap. A time of day means\n" +
			"today, unless that window has ended.",
		Example: "  napctl cap 60kW --from 16:00 --until 19:00 --reason 'demand response'\n  napctl cap 8kW --nodes rack:r3 --for 2h\n  napctl cap 40kW --dry-run",
	}
	site, flags := withStateOnly(a, command), command.Flags()
	site.switchesIfAble = true
	var request ledger.CapRequest
	var length time.Duration
	flags.StringArrayVar(&request.Lists, "nodes", nil, "limit only the nodes of `HOSTLIST` (default: all but cloud instances and VMs)")
	from := flags.String("from", "", "be under the cap from `TIME`, such as 16:00 or '2027-01-05 16:00' (default: now)")
	until := flags.String("until", "", "end the cap at `TIME` (default: at uncap)")
	flags.Var((*durationFlag)(&length), "for", "end the cap `DURATION` after it begins")
	flags.StringVar(&request.Reason, "reason", "", "tell others why, in `TEXT`")
	isDryRun, autoApprove := flags.Bool("dry-run", false, "only show what would be shed"), flags.Bool("auto-approve", false, "do not ask for approval")
	site.completeNodesOf(command, "nodes")
	command.Args = func(_ *cobra.Command, args []string) (err error) {
		if request.Watts, err = parsePower(strings.Join(args, " ")); err != nil {
			return err
		}
		if slices.Contains(request.Lists, "") || flags.Changed("nodes") && len(request.Lists) == 0 {
			return errors.New("--nodes is empty; give it a value, or leave it out")
		}
		request.From, request.Until, err = parseWindow(*from, *until, length, time.Now())
		return cmp.Or(refuseTogether(flags, "until", "for"), err)
	}
	command.RunE = site.onService(func(ctx context.Context, service api.Service, _ []string) error {
		// A UPS hook cannot answer.
		if !*isDryRun && !*autoApprove && term.IsTerminal(os.Stdin.Fd()) {
			if err := approveCap(ctx, a, service, request); err != nil {
				return err
			}
		}
		preview, err := service.Cap(ctx, request, *isDryRun)
		if err == nil {
			err = a.view().Capped(preview)
		}
		if err == nil && preview.Binds.IsZero() && (preview.HeldUpBy != "" || preview.Paused != "" && preview.Used > preview.Watts) {
			return exitIncomplete
		}
		return err
	})
	return command
}

func approveCap(ctx context.Context, a *app, service api.Service, request ledger.CapRequest) error {
	preview, err := service.Cap(ctx, request, true)
	if err != nil || len(preview.Sheds) == 0 && preview.HeldUpBy == "" {
		return err
	}
	if err := (views.Text{Out: a.stderr(), Full: a.full, Managed: a.managed}).Capped(preview); err != nil {
		return err
	}
	return confirm(ctx, "Set this cap?")
}

// powerText takes no comma, which is a decimal point in some countries and groups thousands in others. It takes no small
// m either, which stands for a thousandth.
var powerText = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?|\.\d+)\s*(?:([kKM]?)(?i:w|watts?)|([kK]))?\s*$`)

func parsePower(text string) (fleet.Milliwatts, error) {
	match := powerText.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("give the power as a number with no comma, and W, kW or MW, as in `napctl cap 17.5kW`; %.40q is not that", text)
	}
	value, _ := strconv.ParseFloat(match[1], 64) // One that is too large is infinite.
	value *= map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6}[match[2]+match[3]]
	if value > config.MaxCapWatts {
		return 0, fmt.Errorf("a cap is %s at most", fleet.FromWatts(config.MaxCapWatts).Describe())
	}
	return fleet.FromWatts(value), nil
}

// parseWindow also takes times of day. The window then begins today, or tomorrow if today's has ended. A time that is not
// given is zero.
func parseWindow(fromText, untilText string, length time.Duration, now time.Time) (from, until time.Time, err error) {
	from, until, err = windowOn(now, fromText, untilText, length, now)
	tomorrow, untilThen, _ := windowOn(now.AddDate(0, 0, 1), fromText, untilText, length, now) // It has the same errors.
	const late, long = time.Hour, 12 * time.Hour
	switch {
	case err != nil || tomorrow.Equal(from):
	case !until.IsZero() && !until.After(now):
		return tomorrow, untilThen, nil
	case now.Sub(from) > late && (until.IsZero() || until.Sub(from) > long):
		err = fmt.Errorf("--from %s has passed today. Leave it out to begin now, or give the date, as in '%s'", fromText, tomorrow.Format("2006-01-02 15:04"))
	}
	return from, until, err
}

func windowOn(date time.Time, fromText, untilText string, length time.Duration, now time.Time) (from, until time.Time, err error) {
	if from, err = instantOn(date, fromText); err != nil {
		return from, until, fmt.Errorf("--from %w", err)
	}
	begins := cmp.Or(from, now)
	if length > 0 {
		return from, begins.Add(length).Truncate(time.Second), nil
	}
	if until, err = instantOn(begins, untilText); err == nil && !until.After(begins) {
		until, err = instantOn(begins.AddDate(0, 0, 1), untilText)
	}
	if err != nil {
		err = fmt.Errorf("--until %w", err)
	}
	return from, until, err
}

// instantOn reads an instant, or a time of day on the date of another.
func instantOn(date time.Time, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if t, err := timetext.ParseInstant(date.Local().Format(time.DateOnly)+" "+text, time.Local); err == nil {
		return t, nil
	}
	t, err := timetext.ParseInstant(text, time.Local)
	if err != nil {
		return t, fmt.Errorf("takes a time of day such as 16:00, or an instant: %.40q %w", text, err)
	}
	return t, nil
}

func uncapCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "uncap [NUMBER...] | --all | --lowered",
		Short:   "End a cap that napctl cap has set",
		Long:    "Uncap ends the cap \"manual NUMBER\". If only one is set, it needs no number. Nodes return at the pace\nof the limit blocks.",
		Example: "  napctl uncap\n  napctl uncap 2\n  napctl uncap --all",
	}
	site := withStateOnly(a, command)
	var request ledger.UncapRequest
	command.Flags().BoolVar(&request.All, "all", false, "every cap that napctl cap has set, announced ones too")
	command.Flags().BoolVar(&request.Lowered, "lowered", false, "end no cap, but undo the lowering of the caps after a wrong reading")
	command.Args = func(_ *cobra.Command, args []string) error {
		for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), "manual", "")) {
			id, err := strconv.Atoi(word)
			if err != nil {
				return fmt.Errorf("%.40q is not the number of a cap, as 2 is of \"manual 2\". A cap block is lifted in the configuration", word)
			}
			request.IDs = append(request.IDs, id)
		}
		request.Only = len(args) == 0 && !request.All && !request.Lowered
		if !request.IsValid() {
			return errors.New("give either the numbers of some caps, or --all, or --lowered")
		}
		return nil
	}
	command.RunE = site.onService(func(ctx context.Context, service api.Service, _ []string) error {
		ended, err := service.Uncap(ctx, request)
		if err != nil {
			return err
		}
		return a.view().Uncapped(ended)
	})
	return command
}

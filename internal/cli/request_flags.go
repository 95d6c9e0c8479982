package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// requestFlags says what a plan is asked for.
type requestFlags struct {
	propose.Request
	flags          *pflag.FlagSet
	targets, allow []string
	allOff, allOn  bool
}

func withPace(command *cobra.Command) *requestFlags {
	r := &requestFlags{flags: command.Flags()}
	r.flags.IntVar(&r.Parallelism, "parallelism", 0, "have at most `N` steps under way at once (default: only the limit blocks bound them)")
	r.flags.IntVar(&r.Effort, "effort", 1, "let the search for the minimum do `N` times the work")
	command.PreRunE = func(*cobra.Command, []string) error { return r.check() }
	return r
}

func (r *requestFlags) withDemand() *requestFlags {
	r.flags.BoolVar(&r.allOff, "all-off", false, "replace the demand with none, and stop unadopted nodes too")
	r.flags.BoolVar(&r.allOn, "all-on", false, "replace the demand with every node")
	r.flags.StringArrayVar(&r.targets, "target", nil, "switch only the nodes of `HOSTLIST`, and what they need")
	return r
}

func (r *requestFlags) withInstant() *requestFlags {
	r.flags.Var((*instantFlag)(&r.At), "at", "plan for the schedules, leases, holds, caps and timers as they are at `TIME`")
	return r
}

func (r *requestFlags) withAllow() *requestFlags {
	r.flags.StringSliceVar(&r.allow, "allow", nil, "with no prompt, go ahead despite the hazard `NAME`: "+eitherOf(propose.HazardNames()))
	return r
}

func (r *requestFlags) check() error {
	switch {
	case r.Effort < 1 || r.Effort > planner.MaxEffort:
		return fmt.Errorf("--effort must be from 1 to %d", planner.MaxEffort)
	case r.allOff && r.allOn:
		return errors.New("--all-off and --all-on cannot be used together")
	case r.flags.Changed("parallelism") && r.Parallelism < 1:
		return errors.New("--parallelism must be at least 1")
	case slices.Contains(r.targets, "") || r.flags.Changed("target") && len(r.targets) == 0:
		return errors.New("--target is empty; give it a value, or leave it out")
	}
	for _, name := range r.allow {
		r.Allow = append(r.Allow, propose.HazardName(name))
		if !slices.Contains(propose.HazardNames(), propose.HazardName(name)) {
			return fmt.Errorf("--allow takes %s, not %q", eitherOf(propose.HazardNames()), name)
		}
	}
	if r.allOff {
		r.Mode = propose.AllOff
	} else if r.allOn {
		r.Mode = propose.AllOn
	}
	r.Host = hostName()
	return nil
}

// resolve finds the targets.
func (r *requestFlags) resolve(f *fleet.Fleet) (request propose.Request, err error) {
	request = r.Request
	if request.Targets, err = nodeset.Find(f, r.targets...); err != nil {
		return request, fmt.Errorf("--target: %w", err)
	}
	return request, nil
}

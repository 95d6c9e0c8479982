package observe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// HasPendingChange reports whether anything awaits an apply.
func (o *Observation) HasPendingChange() bool {
	return slices.ContainsFunc(o.Problems, problem.Problem.IsPendingChange)
}

// noteDoubts tells an observation of any doubt about the clock or the configuration, in which case unattended runs stop nothing.
func noteDoubts(w *workspace.Workspace, o *Observation) {
	o.NoStopsReason = w.ReasonNotToStop(o.Ledger)
	if !w.IsApply {
		_, o.ClockJump = w.Clock.Read()
	}
}

// AddSiteProblems adds those that are about the configuration, the state, the clock, the meters and the caps. It may load the files, so it is no part of Observe.
func AddSiteProblems(w *workspace.Workspace, o *Observation) {
	o.AddPendingChange(w.Source, w.Config, w.PendingAge)
	if err := w.CheckState(o.Ledger); err != nil && o.Ledger.Applied {
		o.Problems = append(o.Problems, problem.New(problem.State, "state", err.Error()))
	}
	if doubt := w.Clock.Doubt(); doubt != "" {
		o.Problems = append(o.Problems, problem.New(problem.Clock, "clock", doubt+". Unattended runs stop nothing until it is put right, or `napctl apply` vouches for it"))
	}
	if lost := w.Config.Secrets.Lost; len(lost) > 0 {
		o.Problems = append(o.Problems, problem.New(problem.Secrets, "secrets", "whatever needs these is unknown, or fails: "+accepted.Summarise(lost)))
	}
	for _, subject := range slices.Sorted(maps.Keys(o.Ledger.Unrecorded)) {
		o.Problems = append(o.Problems, problem.New(problem.Measurement, subject, o.Ledger.Unrecorded[subject]))
	}
	o.Problems = slices.Concat(o.Problems, replacedNodes(w.Config.Fleet, o.Records), o.capProblems(w))
}

// capProblems has the caps that were measured above their watts, and those that a pause leaves exceeded. A run reports any
// other cap that it leaves exceeded.
func (o *Observation) capProblems(w *workspace.Workspace) (problems []problem.Problem) {
	source, paused := caps.New(w.Config), phrase.If(!w.IsApply, w.PauseReason(o.Ledger))
	for _, window := range source.InForce(o.Ledger, o.At) {
		if overdraw := o.Ledger.Overdraws[window.Name]; o.At.Before(overdraw.Until) {
			detail := fmt.Sprintf("its nodes were measured at %s on %s, which is over its %s", overdraw.Measured.Describe(), timetext.Short(overdraw.At), window.Watts.Describe())
			detail += phrase.If(overdraw.Doubt != "", ". That is not acted on, since "+overdraw.Doubt+". Check the reading, and peak_watts")
			if overdraw.Lowers > 0 {
				detail += fmt.Sprintf(". The cap is lowered by %s until %s. Check the nodes' peak_watts, and what else the meter feeds. "+
					"If the reading was wrong, run `napctl uncap --lowered`", overdraw.Lowers.Describe(), timetext.Short(overdraw.Until))
			}
			problems = append(problems, problem.New(problem.Overdraw, "the draw under "+caps.Subject(window.Name), detail))
		}
		if use := source.UseOf(window, o.At, o.Statuses); paused != "" && use.IsOpen && use.Excess() > 0 {
			use.HeldUpBy = phrase.WithReason(nodeset.Fold(w.Config.Fleet, window.Use(source.Ratings(), o.Statuses).Running), "nothing is shed, since "+paused)
			problems = append(problems, use.Problem())
		}
	}
	return problems
}

// AddPendingChange adds the problem of files that differ from the accepted configuration. The source may be nil.
func (o *Observation) AddPendingChange(source *accepted.Source, site *config.Site, maxAge time.Duration) {
	if source == nil {
		return
	}
	if changes := source.Pending(site, maxAge); changes != "" {
		o.Problems = append(o.Problems, problem.New(problem.PendingChange, "configuration", "a change is pending until `napctl apply` accepts it: "+changes))
	} else if o.Ledger.Applied && o.Ledger.Configuration == "" {
		o.Problems = append(o.Problems, problem.New(problem.PendingChange, "configuration", "none has been accepted, so unattended runs start nodes and stop none until `napctl apply` accepts it"))
	}
}

func (o *Observation) sharedDeviceProblems(f *fleet.Fleet) (problems []problem.Problem) {
	for _, id := range slices.Sorted(maps.Keys(o.SharedDevices)) {
		o.Nodes[id].SharesDevice = true
		problems = append(problems, problem.New(problem.Identity, fmt.Sprintf("node %q", f.Nodes[id].Name), o.SharedDevices[id].Error()))
	}
	return problems
}

// RecordedProblems returns the problems that the state has a record of: failed steps and hooks, quarantines, and leases that end soon.
// A failure therefore lasts until the node works, and not just until its run ends.
func (o *Observation) RecordedProblems(site *config.Site) (problems []problem.Problem) {
	add := func(subject, detail string) { problems = append(problems, problem.New(problem.Step, subject, detail)) }
	for id := range o.Records {
		name, record := site.Fleet.Nodes[id].Name, &o.Records[id]
		if record.Guests != nil {
			for _, g := range collect.Filter(record.Guests.List, func(g state.Guest) bool { return g.Failed.Count > 0 }) {
				add(g.Name+" on "+name, "its step failed: "+g.Failed.Cause)
			}
		}
		if failure := cmp.Or(record.Hooks.FailedResume.Cause, record.Hooks.FailedStop.Cause); failure != "" && site.Fleet.Nodes[id].HasHooks() {
			problems = append(problems, problem.New(problem.Hook, fmt.Sprintf("node %q", name), failure))
		}
		if record.Quarantine != "" {
			problems = append(problems, problem.New(problem.Quarantine, fmt.Sprintf("node %q", name), "it is "+nodestate.DescribeQuarantine(*record)))
		}
		switch {
		case record.RefusedLogin.Count > 0:
			add(name, record.RefusedLogin.Cause)
		case record.FailedStop.Count > 0:
			add(name, "its stop failed: "+record.FailedStop.Cause)
		case record.FailedStart.Count > 0 && record.Quarantine == "":
			add(name, "its start failed: "+record.FailedStart.Cause)
		}
	}
	for _, lease := range o.Ledger.Leases {
		if left := lease.Until.Sub(o.At); lease.Keeper == "" && left > 0 && left <= site.Settings.LeaseWarning {
			// With the date in the subject, a lease that is extended is warned of again.
			problems = append(problems, problem.Problem{
				Kind: problem.LeaseEnding, Subject: fmt.Sprintf("%d at %s", lease.ID, lease.Until.UTC().Format(time.RFC3339)), Owner: lease.Owner,
				Detail: fmt.Sprintf("%s is %s; the same `napctl request` extends it", fleet.FoldHosts(lease.Nodes), lease.Describe()),
			})
		}
	}
	return problems
}

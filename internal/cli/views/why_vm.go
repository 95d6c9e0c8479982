package views

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/planner"
)

type whyVMJSON struct {
	FormatVersion int             `json:"format_version"`
	VM            string          `json:"vm"`
	State         observe.VMState `json:"state"`
	Host          string          `json:"host"`
	TargetHost    string          `json:"target_host"`
	Steps         []vmStepJSON    `json:"steps"`
	Reason        string          `json:"reason"`
	Route         *RouteDocument  `json:"route,omitempty"`
}

type vmStepJSON struct {
	Action planner.Action `json:"action"`
	Host   string         `json:"host"`
	Reason string         `json:"reason"`
}

// WhyVM writes the VM's steps, or why it has none.
func (j JSON) WhyVM(f *fleet.Fleet, outcome propose.VMOutcome) error {
	steps := mapped(outcome.Steps, func(step planner.Step) vmStepJSON {
		return vmStepJSON{step.Action, f.Nodes[step.Node].Name, step.Reason.Describe(f)}
	})
	return j.write(whyVMJSON{formatVersion, outcome.Name, outcome.State, outcome.Host, outcome.Target, steps, outcome.Reason, NewRouteDocument(outcome.Route())})
}

// WhyVM shows the VM's steps, or why it has none.
func (t Text) WhyVM(f *fleet.Fleet, outcome propose.VMOutcome) error {
	p, now, then := t.page(), vmStateWord(outcome.State), "stays there"
	if outcome.Host != "" && outcome.State != observe.VMUnknown {
		now += " on " + outcome.Host
	}
	switch {
	case outcome.State == observe.VMUnknown && len(outcome.Steps) == 0:
		then = "is left alone"
	case outcome.Host == "" && outcome.Target == "":
		then = "stays off"
	case outcome.Host == "":
		then = "will be started on " + outcome.Target
	case outcome.Target == "":
		then = "will be shut down"
	case outcome.Target != outcome.Host:
		then = "will be moved to " + outcome.Target
	}
	p.line("VM %s is %s, and %s:", bold.Render(printable(outcome.Name)), now, then)
	for _, step := range outcome.Steps {
		p.line("  %s %s", step.Action, p.clip(propose.DescribeStep(f, step)))
	}
	if outcome.Reason != "" {
		p.line("  %s", p.clip(outcome.Reason))
	}
	if route := outcome.Route(); route != nil {
		writeRoute(p, "It", route)
	}
	return t.show(p)
}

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
func (j JSON) WhyVM(f *fleet.Fleet, fate propose.VMOutcome) error {
	why := whyVMJSON{formatVersion, fate.Name, fate.State, fate.Host, fate.Target, []vmStepJSON{}, fate.Reason, NewRouteDocument(fate.Route())}
	for _, step := range fate.Steps {
		why.Steps = append(why.Steps, vmStepJSON{step.Action, f.Nodes[step.Node].Name, step.Reason.Describe(f)})
	}
	return j.write(why)
}

// WhyVM shows the VM's steps, or why it has none.
func (t Text) WhyVM(f *fleet.Fleet, fate propose.VMOutcome) error {
	p, now, then := t.page(), vmStateWord(fate.State), "stays there"
	if fate.Host != "" && fate.State != observe.VMUnknown {
		now += " on " + fate.Host
	}
	switch {
	case fate.State == observe.VMUnknown && len(fate.Steps) == 0:
		then = "is left alone"
	case fate.Host == "" && fate.Target == "":
		then = "stays off"
	case fate.Host == "":
		then = "will be started on " + fate.Target
	case fate.Target == "":
		then = "will be shut down"
	case fate.Target != fate.Host:
		then = "will be moved to " + fate.Target
	}
	p.line("VM %s is %s, and %s:", bold.Render(printable(fate.Name)), now, then)
	for _, step := range fate.Steps {
		p.line("  %s %s", step.Action, p.clip(propose.DescribeStep(f, step)))
	}
	if fate.Reason != "" {
		p.line("  %s", p.clip(fate.Reason))
	}
	if route := fate.Route(); route != nil {
		p.route("It", route)
	}
	return t.show(p)
}

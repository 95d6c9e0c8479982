package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/ssh"
	"github.com/napctl/napctl/planner"
)

// hookJSON is a hook without its env and stdin, which are secret.
type hookJSON struct {
	Node    string       `json:"node"`
	When    state.Action `json:"when"`
	Name    string       `json:"name,omitempty"`
	Command []string     `json:"command"`
	Undo    []string     `json:"undo,omitempty"`
}

// plannedHooks lists the hooks of a plan's steps, in the order of the steps.
func plannedHooks(p *propose.Proposal) (planned []hookJSON) {
	if p.Request.IsEmergency() {
		return nil
	}
	for _, step := range p.Plan.Steps {
		if !step.Action.Switches() || step.Action == planner.Stop && p.Request.SkipsHooks && slices.Contains(p.Request.Named, step.Node) {
			continue
		}
		node := &p.Input.Fleet.Nodes[step.Node]
		when, hooks := state.ActionAfterStart, node.AfterStart
		if step.Action == planner.Stop {
			when, hooks = state.ActionBeforeStop, node.BeforeStop
		}
		for _, hook := range hooks {
			planned = append(planned, hookJSON{node.Name, when, hook.Name, hook.Command, hook.Undo})
		}
	}
	return planned
}

// writeHooks gives one line to the nodes that run the same command.
func writeHooks(p *page, proposal *propose.Proposal) {
	// position keeps each node's hooks in the order in which they run.
	type row struct {
		position       int
		block, command string
	}
	words := func(args []string) string { return strings.Join(collect.Map(args, ssh.Quote), " ") }
	var rows groups[row, string]
	positions := map[string]int{}
	for _, hook := range plannedHooks(proposal) {
		positions[hook.Node]++
		command := words(hook.Command) + phrase.If(hook.Undo != nil, "  (undo: "+words(hook.Undo)+")")
		rows.add(row{positions[hook.Node], joinNonEmpty(" ", string(hook.When), hook.Name), command}, hook.Node)
	}
	if len(rows.keys) == 0 {
		return
	}
	slices.SortStableFunc(rows.keys, func(a, b row) int { return cmp.Compare(a.position, b.position) })
	p.line("\n%s", bold.Render("Hooks:"))
	p.table("  ", firstRows(p, rows.keys, maxGroups, func(r row) []string {
		return []string{p.sortAndFold(rows.items[r]), printable(r.block), p.clip(r.command)}
	}))
}

package control

import (
	"context"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/planner"
)

// trace reports what has been made of each node that was read.
func (o *Observation) trace(ctx context.Context, s *Site, in scope) {
	if !trace.Enabled() {
		return
	}
	for _, id := range filter(AllNodes(s.Fleet), in.has) {
		node, status := o.Nodes[id], o.Statuses[id]
		trace.Printf(trace.WithNode(ctx, s.Fleet.Nodes[id].Name), "observe", "%s", joinNotes(
			"it counts as "+status.Power.String()+flagIf(node.Ready, ", ready")+flagIf(status.Busy, ", busy")+flagIf(status.Held, ", held")+flagIf(!status.Adopted, ", not adopted"),
			node.Note))
	}
}

func flagIf(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// trace reports the plan's decisions.
func (p *Proposal) trace() {
	if !trace.Enabled() {
		return
	}
	f, ctx := p.Input.Fleet, context.Background()
	for id, reason := range p.Why {
		if reason != (planner.Reason{}) {
			trace.Printf(trace.WithNode(ctx, f.Nodes[id].Name), "plan", "reason: %s", reason.Describe(f))
		}
	}
	for _, step := range p.Steps {
		trace.Printf(trace.WithNode(ctx, step.Subject(f)), "plan", "step %d is %s, after the steps %v: %s", step.ID, step.Action, step.After, step.Reason.Describe(f))
	}
	for _, unmet := range p.Unmet {
		trace.Printf(ctx, "plan", "demand %q is unmet: %s", unmet.Demand, unmet.Reason)
	}
	for _, hazard := range p.Hazards {
		trace.Printf(ctx, "plan", "hazard %s%s: %s", hazard.Name, flagIf(hazard.Withheld, ", whose stops are withheld"), hazard.Detail)
	}
	trace.Printf(ctx, "plan", "%d steps, planned in %v", len(p.Steps), p.SolveTook)
}

// traceCommand reports how one of the executor's commands ended. Readings have been reported by then.
func traceCommand(ctx context.Context, command executor.Command, reply executor.Reply) {
	switch report := command.Report; {
	case !trace.Enabled() || command.Kind == executor.Read:
	case command.Kind == executor.Journal:
		trace.Printf(ctx, "step", "%s", joinNotes(joinNotes(string(report.Step.Action)+" "+report.Outcome.String(), errorText(report.Cause)), report.Notes))
	case reply.Err != nil:
		trace.Printf(ctx, "step", "%s%s: %v", command.Kind, flagIf(command.Operation != "", " "+string(command.Operation)), reply.Err)
	default:
		trace.Printf(ctx, "step", "%s%s: ok", command.Kind, flagIf(command.Operation != "", " "+string(command.Operation)))
	}
}

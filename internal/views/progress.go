package views

import (
	"fmt"
	"io"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/planner"
)

// Progress shows an apply as it goes. It ignores errors in writing, since a
// closed output must not end an apply.
type Progress interface {
	reconcile.Watcher
	// Close is called when the apply is over.
	Close()
}

// lines is the Progress for a log: one line for each event.
type lines struct {
	fleet   *fleet.Fleet
	print   func(line string)
	planned bool
}

// NewLines returns the Progress for anything but a terminal.
func NewLines(out io.Writer, f *fleet.Fleet) Progress {
	return &lines{fleet: f, print: func(line string) { _, _ = fmt.Fprintln(out, line) }}
}

func (l *lines) Planned(plan *planner.Plan) {
	if l.planned {
		l.print(yellow.Render(fmt.Sprintf("Planned again: %s to go.", count(countMoves(plan), "step"))))
	}
	l.planned = true
}

func countMoves(plan *planner.Plan) (n int) {
	for _, step := range plan.Steps {
		if step.Action != planner.Wait {
			n++
		}
	}
	return n
}

func (l *lines) Reported(report executor.Report) {
	step := report.Step
	var news string
	switch report.Outcome {
	case executor.Begun:
		news = fmt.Sprintf("%s (%s)", gerund(step.Action), printable(step.Reason.Describe(l.fleet)))
	case executor.Cutting:
		news = yellow.Render("force_after has passed; cutting power")
	case executor.Done:
		news = fmt.Sprintf("%s after %s", powerWord(report.Seen), duration(report.Took))
	case executor.Failed:
		news = red.Render(verb(step.Action)+" failed") + ": " + printable(report.Cause.Error())
	case executor.Skipped:
		news = yellow.Render(verb(step.Action)+" skipped") + ": " + printable(report.Cause.Error())
	}
	l.print(l.fleet.Nodes[step.Node].Name + ": " + news)
}

func gerund(action planner.Action) string {
	if action == planner.Start {
		return "starting"
	}
	return "stopping"
}

func (l *lines) Draining(underWay int) {
	l.print(yellow.Render(fmt.Sprintf(
		"Interrupted. Waiting for %s under way; interrupt again to leave at once.", count(underWay, "step"))))
}

func (*lines) Close() {}

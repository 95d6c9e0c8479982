package views

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/planner"
)

// Progress shows an apply as it goes. It writes from a goroutine of its own and
// ignores errors, so an output that is frozen or closed holds up no step.
type Progress struct {
	fleet *fleet.Fleet
	// live leaves out the line for a step that begins, which the bar shows.
	live    bool
	began   time.Time
	planned bool
	// over holds the steps that have ended. A new plan still lists one whose end is being journalled.
	over map[move]bool

	news           chan struct{}
	closing, ended chan struct{}

	mu          sync.Mutex
	unprinted   []byte
	underWay    map[fleet.NodeID]planner.Action
	done, total int
}

type move struct {
	node   fleet.NodeID
	action planner.Action
}

func newProgress(f *fleet.Fleet) *Progress {
	return &Progress{
		fleet: f, began: time.Now(), over: map[move]bool{}, underWay: map[fleet.NodeID]planner.Action{},
		news: make(chan struct{}, 1), closing: make(chan struct{}), ended: make(chan struct{}),
	}
}

// NewLog returns the Progress for anything but a terminal: one line for each event.
func NewLog(out io.Writer, f *fleet.Fleet) *Progress {
	p := newProgress(f)
	go drawUntilClosed(p, p.news, func(bool) { _, _ = out.Write(p.takeLines()) })
	return p
}

func drawUntilClosed[T any](p *Progress, due <-chan T, draw func(isLast bool)) {
	defer close(p.ended)
	for {
		select {
		case <-due:
			draw(false)
		case <-p.closing:
			draw(true)
			return
		}
	}
}

func (p *Progress) print(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unprinted = append(append(p.unprinted, line...), '\n')
	select {
	case p.news <- struct{}{}:
	default:
	}
}

func (p *Progress) takeLines() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := p.unprinted
	p.unprinted = nil
	return lines
}

// Planned takes the first plan, and each that replaces it.
func (p *Progress) Planned(plan *planner.Plan) {
	moves := 0
	for _, step := range plan.Steps {
		if step.Action != planner.Wait && !p.over[move{step.Node, step.Action}] {
			moves++
		}
	}
	if p.planned {
		p.print(yellow.Render(fmt.Sprintf("Planned again: %s to go.", count(moves, "step"))))
	}
	p.planned = true
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total = p.done + moves
}

// Reported takes a turn in the life of a step.
func (p *Progress) Reported(report executor.Report) {
	if !p.live || report.Outcome != executor.Begun {
		p.print(p.fleet.Nodes[report.Step.Node].Name + ": " + p.describe(report))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	step := report.Step
	if p.underWay[step.Node] = step.Action; report.Outcome.Ends() {
		delete(p.underWay, step.Node)
		p.done, p.over[move{step.Node, step.Action}] = p.done+1, true
	}
}

func (p *Progress) describe(report executor.Report) string {
	step := report.Step
	switch report.Outcome {
	case executor.Begun:
		return fmt.Sprintf("%s (%s)", gerund(step.Action), printable(step.Reason.Describe(p.fleet)))
	case executor.Cutting:
		return yellow.Render("force_after has passed; cutting power")
	case executor.Failed:
		return red.Render(verb(step.Action)+" failed") + ": " + printable(report.Cause.Error())
	case executor.Skipped:
		return yellow.Render(verb(step.Action)+" skipped") + ": " + printable(report.Cause.Error())
	default:
		return fmt.Sprintf("%s after %s", powerWord(report.Seen), duration(report.Took))
	}
}

func gerund(action planner.Action) string {
	if action == planner.Start {
		return "starting"
	}
	return "stopping"
}

// Draining says that no more steps will begin.
func (p *Progress) Draining(underWay int, reason string) {
	if reason != "" {
		p.print(yellow.Render(fmt.Sprintf("No more steps begin: %s.", printable(reason))))
		return
	}
	p.print(yellow.Render(fmt.Sprintf(
		"Interrupted. Waiting for %s under way; interrupt again to leave at once.", count(underWay, "step"))))
}

func (p *Progress) nodesUnderWay(action planner.Action) (ids []fleet.NodeID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, underWay := range p.underWay {
		if underWay == action {
			ids = append(ids, id)
		}
	}
	return ids
}

// Close names the steps that were left under way, and returns once all is written.
func (p *Progress) Close() {
	for _, action := range []planner.Action{planner.Start, planner.Stop} {
		if ids := p.nodesUnderWay(action); len(ids) > 0 {
			p.print(yellow.Render(fmt.Sprintf("Left while %s: %s. The next apply carries on from there.",
				gerund(action), (&page{full: true}).names(p.fleet, ids))))
		}
	}
	close(p.closing)
	<-p.ended
}

package views

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// Progress shows an apply as it goes. It writes from a goroutine of its own and
// ignores errors, so an output that is frozen or closed holds up no step.
type Progress struct {
	fleet *fleet.Fleet
	// live leaves out the line for a step that begins, which the bar shows.
	live    bool
	began   time.Time
	hasPlan bool
	// finished holds the steps that have ended. A new plan may still list such a step while its end is being written to the journal.
	finished map[stepKey]bool

	printed        chan struct{}
	closing, ended chan struct{}

	mu        sync.Mutex
	unprinted []byte
	// underWay has what each node or VM is doing, by its name.
	underWay    map[string]planner.Action
	done, total int
}

type stepKey struct {
	node   fleet.NodeID
	action planner.Action
	vm     string
}

func newProgress(f *fleet.Fleet) *Progress {
	return &Progress{
		fleet: f, began: time.Now(), finished: map[stepKey]bool{}, underWay: map[string]planner.Action{},
		printed: make(chan struct{}, 1), closing: make(chan struct{}), ended: make(chan struct{}),
	}
}

// NewLog returns the Progress for anything but a terminal: one line for each event.
func NewLog(out io.Writer, f *fleet.Fleet) *Progress {
	p := newProgress(f)
	go drawUntilClosed(p, p.printed, func(bool) { _, _ = out.Write(p.takeLines()) })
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
	case p.printed <- struct{}{}:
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

// Planned is called with the first plan, and with each plan that replaces it.
func (p *Progress) Planned(plan *planner.Plan) {
	moves := 0
	for _, step := range plan.Steps {
		if step.Action != planner.Wait && !p.finished[stepKey{step.Node, step.Action, step.VM}] {
			moves++
		}
	}
	if p.hasPlan && moves > 0 {
		p.print(yellow.Render(fmt.Sprintf("Planned again: %s to go.", count(moves, "step"))))
	}
	p.hasPlan = true
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total = p.done + moves
}

// Reported is called each time that a step begins, changes or ends.
func (p *Progress) Reported(report executor.Report) {
	if !p.live || report.Outcome != executor.Begun {
		p.print(printable(report.Step.Subject(p.fleet)) + ": " + phrase.WithReason(p.describe(report), printable(report.Notes)))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	step := report.Step
	p.underWay[step.Subject(p.fleet)] = step.Action
	if report.Outcome.Ends() {
		delete(p.underWay, step.Subject(p.fleet))
		p.done, p.finished[stepKey{step.Node, step.Action, step.VM}] = p.done+1, true
	}
}

func (p *Progress) describe(report executor.Report) string {
	step, words := report.Step, wordsOf[report.Step.Action]
	if step.Action.IsOfVM() {
		words.gerund += " " + propose.DescribeMove(p.fleet, step)
	} else {
		words.done = powerWord(report.Seen)
	}
	if report.Cut {
		words.gerund = "cutting power"
	}
	switch report.Outcome {
	case executor.Begun:
		return fmt.Sprintf("%s (%s)", words.gerund, printable(step.Reason.Describe(p.fleet)))
	case executor.Cutting:
		return yellow.Render("force_after has passed; cutting power")
	case executor.Failed:
		return red.Render(words.noun+" failed") + ": " + printable(report.Cause.Error())
	case executor.Skipped:
		return yellow.Render(words.noun+" skipped") + ": " + printable(report.Cause.Error())
	default:
		return fmt.Sprintf("%s after %s", words.done, duration(report.Took))
	}
}

// WindingDown says that no more steps will begin.
func (p *Progress) WindingDown(underWay int, reason string) {
	if reason != "" {
		p.print(yellow.Render(fmt.Sprintf("No more steps begin: %s.", printable(reason))))
		return
	}
	p.print(yellow.Render(fmt.Sprintf(
		"Interrupted. Waiting for %s under way; interrupt again to leave at once.", count(underWay, "step"))))
}

// slowWork lists the kinds of step that take long enough to be named while they are under way.
var slowWork = []string{"starting", "migrating", "stopping"}

func (p *Progress) namesDoing(work string) (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, action := range p.underWay {
		if wordsOf[action].gerund == work {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, fleet.CompareNames)
	return names
}

// Close names the steps that were left under way, and returns once all is written.
func (p *Progress) Close() {
	for _, work := range slowWork {
		if names := p.namesDoing(work); len(names) > 0 {
			p.print(yellow.Render(fmt.Sprintf("Left while %s: %s. The next apply carries on from there.",
				work, (&page{full: true}).fold(names))))
		}
	}
	close(p.closing)
	<-p.ended
}

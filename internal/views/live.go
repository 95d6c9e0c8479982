package views

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/planner"
)

const (
	frameTime = 100 * time.Millisecond
	barWidth  = 24
)

// live is the Progress for a terminal: steps that have ended scroll by, above
// a bar and the steps under way. The terminal draws at its own pace, so one
// that is frozen holds up no step.
type live struct {
	log     lines
	program *tea.Program
	ended   chan struct{}
	began   time.Time

	mu          sync.Mutex
	unprinted   []string
	underWay    map[fleet.NodeID]planner.Action
	done, total int
	closing     bool
}

type frame struct{}

// NewLive returns the Progress for a terminal. It leaves the keyboard and the signals alone.
func NewLive(terminal io.Writer, environ []string, f *fleet.Fleet) Progress {
	l := &live{ended: make(chan struct{}), began: time.Now(), underWay: map[fleet.NodeID]planner.Action{}}
	l.log = lines{fleet: f, print: func(line string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.unprinted = append(l.unprinted, line)
	}}
	l.program = tea.NewProgram(l,
		tea.WithOutput(terminal), tea.WithEnvironment(environ), tea.WithInput(nil), tea.WithoutSignalHandler())
	go func() {
		defer close(l.ended)
		_, _ = l.program.Run()
	}()
	return l
}

func (l *live) Planned(plan *planner.Plan) {
	l.log.Planned(plan)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total = l.done + countMoves(plan)
}

func (l *live) Reported(report executor.Report) {
	if report.Outcome != executor.Begun {
		l.log.Reported(report)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.underWay[report.Step.Node] = report.Step.Action; report.Outcome.Ends() {
		delete(l.underWay, report.Step.Node)
		l.done++
	}
}

func (l *live) Draining(underWay int) { l.log.Draining(underWay) }

func (l *live) Close() {
	l.mu.Lock()
	l.closing = true
	l.mu.Unlock()
	<-l.ended
}

func (l *live) Init() tea.Cmd { return func() tea.Msg { return frame{} } }

func (l *live) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if _, isFrame := msg.(frame); !isFrame {
		return l, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var commands []tea.Cmd
	// One at a time: a block taller than the screen would push the bar out of place.
	for _, line := range l.unprinted {
		commands = append(commands, tea.Println(line))
	}
	next := tea.Tick(frameTime, func(time.Time) tea.Msg { return frame{} })
	if l.unprinted = nil; l.closing {
		next = tea.Quit
	}
	return l, tea.Sequence(append(commands, next)...)
}

func (l *live) View() tea.View {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return tea.NewView("")
	}
	p := &page{}
	filled := min(barWidth*l.done/max(l.total, 1), barWidth)
	fmt.Fprintf(p, "%s%s %d/%d  %s", green.Render(strings.Repeat("█", filled)), faint.Render(strings.Repeat("░", barWidth-filled)),
		l.done, l.total, time.Since(l.began).Truncate(time.Second))
	for _, action := range []planner.Action{planner.Start, planner.Stop} {
		var ids []fleet.NodeID
		for id, underWay := range l.underWay {
			if underWay == action {
				ids = append(ids, id)
			}
		}
		if len(ids) > 0 {
			fmt.Fprintf(p, "  %s %s", gerund(action), p.names(l.log.fleet, ids))
		}
	}
	return tea.NewView(p.String())
}

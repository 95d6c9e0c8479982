package manage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/policy"
	"github.com/napctl/napctl/internal/process"
)

const (
	// maxInLine keeps a slow actuator from falling ever further behind its manager.
	maxInLine = 4
	// commandsGrace is how long the commands may hold up a reload or a stop.
	commandsGrace = 5 * time.Second
)

var errStopping = errors.New("it was cut short, since the daemon is reloading or stopping")

// line is the commands for one object, or for one node's frequency.
type line struct {
	length int
	// ended is closed when the last has ended.
	ended chan struct{}
}

// begin runs the commands of a line in the order in which they were given. The caller holds mu.
func (s *Supervisor) begin(ctx context.Context, background *sync.WaitGroup, command Command) {
	if s.dryRun {
		return
	}
	node, subject := "", "object "+command.Manager
	if command.Actuator == policy.FrequencyActuator {
		node = s.site.Fleet.Nodes[command.Node].Name
		subject = node
	}
	earlier, ended := s.lines[subject], make(chan struct{})
	if earlier.length == maxInLine {
		s.failed(command, fmt.Errorf("%d earlier commands have not ended", maxInLine))
		return
	}
	s.lines[subject] = line{earlier.length + 1, ended}
	background.Go(func() {
		defer close(ended)
		if earlier.ended != nil {
			<-earlier.ended
		}
		err := s.actuate(ctx, node, command)
		s.with(func() {
			if l := s.lines[subject]; l.length == 1 {
				delete(s.lines, subject)
			} else {
				s.lines[subject] = line{l.length - 1, l.ended}
			}
			if err != nil {
				s.failed(command, err)
			}
		})
	})
}

func (s *Supervisor) failed(command Command, err error) {
	if s.world.heat = nil; s.engine != nil {
		s.engine.Failed(s.site.Now(), command, err)
	}
}

func (s *Supervisor) actuate(ctx context.Context, node string, command Command) error {
	if s.calls.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer s.calls.Release(1)
	detail := fmt.Sprintf("actuator %s of manager %s", command.Actuator, command.Manager)
	if node != "" {
		detail += fmt.Sprint(", to level ", command.Level)
	}
	return s.site.Actuate(ctx, node, detail, func() error {
		ctx, cancel := context.WithTimeoutCause(ctx, command.Timeout, fmt.Errorf("no answer within %v", command.Timeout))
		defer cancel()
		return process.Run(ctx, process.Command{Args: command.Args, Dir: s.site.Dir, Env: command.Env})
	})
}

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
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
func (s *Supervisor) begin(ctx context.Context, background *sync.WaitGroup, command engine.Command) {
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
	term := s.terms[command.Manager]
	background.Go(func() {
		defer close(ended)
		if earlier.ended != nil {
			<-earlier.ended
		}
		err := s.actuateAnywhere(ctx, node, command, term)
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

func (s *Supervisor) failed(command engine.Command, err error) {
	s.world.heat = nil
	s.engine.Failed(s.site.Now(), command, err)
}

// levelOrder has no arguments of the command, since they may hold a secret.
type levelOrder struct {
	Manager string `json:"manager"`
	Term    int    `json:"term"`
	Node    string `json:"node"`
	Level   int    `json:"level"`
}

// actuateAnywhere leaves a node's command to the member that has the node, which may be the only one to reach it.
func (s *Supervisor) actuateAnywhere(ctx context.Context, node string, command engine.Command, term int) error {
	member := ""
	if s.site.Crew != nil {
		member = s.site.Crew.View().OwnerOf(node)
	}
	if member == "" || member == s.site.Crew.Name() {
		return s.actuate(ctx, node, command, term)
	}
	// The arguments may rest on a property that has just been set.
	if err := s.save(ctx); err != nil {
		return err
	}
	var answer verdict
	err := s.insist(ctx, func() (err error) {
		answer, err = cluster.Call[verdict](ctx, s.site.Crew, member, levelMethod, levelOrder{command.Manager, term, node, command.Level})
		return err
	})
	return errors.Join(err, answer.err())
}

func (s *Supervisor) setLevel(ctx context.Context, o levelOrder) (verdict, error) {
	var (
		command engine.Command
		err     error
	)
	s.with(func() { command, err = s.engine.LevelCommand(o.Manager, o.Node, o.Level) })
	if errors.Is(err, engine.ErrNotFound) {
		err = errors.New("member " + s.site.Crew.Name() + " has another configuration")
	} else if err == nil {
		err = s.actuate(ctx, o.Node, command, o.Term)
	}
	return verdictOf(err), nil
}

func (s *Supervisor) actuate(ctx context.Context, node string, command engine.Command, term int) error {
	if s.calls.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer s.calls.Release(1)
	detail := fmt.Sprintf("actuator %s of manager %s", command.Actuator, command.Manager)
	if node != "" {
		detail += fmt.Sprint(", to level ", command.Level)
	}
	return s.site.Actuate(ctx, command.Manager, term, node, detail, func() error {
		ctx, cancel := ulimit.WithTimeoutCause(ctx, command.Timeout, fmt.Errorf("no answer within %v", command.Timeout))
		defer cancel()
		return process.Run(ctx, process.Command{Args: command.Args, Dir: s.site.Dir, Env: command.Env})
	})
}

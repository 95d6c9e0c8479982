package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/fault"
)

// commandsGrace is how long running commands may delay a reload or a shutdown.
const commandsGrace = 5 * time.Second

var errStopping = errors.New("it was cut short, since the daemon is reloading or stopping")

// actuation turns the engine's command into the executor's.
func (s *Supervisor) actuation(command engine.Command, term int) *executor.Actuation {
	a := &executor.Actuation{
		Manager: command.Manager, Actuator: command.Actuator, Term: term, Args: command.Args, Env: command.Env, Timeout: command.Timeout,
	}
	if command.Actuator == policy.FrequencyActuator {
		a.Node, a.Level = s.workspace.Config.Fleet.Nodes[command.Node].Name, command.Level
	}
	return a
}

// startCommand adds a command to the executor's queue. If the command is first in its queue, startCommand runs it and its
// successors in the background. The caller holds mu.
func (s *Supervisor) startCommand(ctx context.Context, background *sync.WaitGroup, command engine.Command) {
	due := s.actuation(command, s.owned.terms[command.Manager])
	isDue, err := s.actuations.Add(due)
	if err != nil {
		s.commandEnded(command, err)
		return
	}
	s.commands[due] = command
	if !isDue {
		return
	}
	background.Go(func() {
		for due != nil {
			err := s.actuateAnywhere(ctx, due)
			s.update(func() {
				s.commandEnded(s.commands[due], err)
				delete(s.commands, due)
				due = s.actuations.Done(due)
			})
		}
	})
}

// commandEnded tells the engine of a command's result.
func (s *Supervisor) commandEnded(command engine.Command, err error) {
	if errors.As(err, new(*workspace.PausedError)) {
		err = fault.Mark(err, engine.ErrHeldBack)
	}
	s.world.heat = nil
	s.engine.Ended(s.workspace.Now(), command, err)
}

// levelRequest asks another member to set a node's frequency level. It does not carry the command's arguments, since they
// may hold a secret.
type levelRequest struct {
	Manager string `json:"manager"`
	Term    int    `json:"term"`
	Node    string `json:"node"`
	Level   int    `json:"level"`
}

// actuateAnywhere runs a command. A node's command runs on the member that owns the node, which may be the only member that
// can reach the node.
func (s *Supervisor) actuateAnywhere(ctx context.Context, a *executor.Actuation) error {
	member := ""
	if s.workspace.Member != nil {
		member = s.workspace.Member.View().OwnerOf(a.Node)
	}
	if member == "" || member == s.workspace.Member.Name() {
		return s.actuate(ctx, a)
	}
	// The other member evaluates the arguments, which may use a property that has just been set here.
	if err := s.save(ctx); err != nil {
		return err
	}
	var answer wireError
	err := s.peers.retryDeclined(ctx, func() (err error) {
		answer, err = cluster.Call[wireError](ctx, s.workspace.Member, member, levelMethod, levelRequest{a.Manager, a.Term, a.Node, a.Level})
		return err
	})
	return errors.Join(err, answer.err())
}

func (s *Supervisor) actuate(ctx context.Context, a *executor.Actuation) error {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer s.slots.Release(1)
	return run.Actuate(ctx, s.workspace, a)
}

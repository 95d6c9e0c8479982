package daemon

import (
	"context"
	"fmt"

	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Managers are the autonomic managers of one configuration. The methods are called from
// many goroutines. Errors wrap engine.ErrNotFound or engine.ErrInvalid.
type Managers interface {
	// Run works until ctx ends.
	Run(ctx context.Context, decided func(engine.Decision)) error
	// Observed gets each observation, and a recollection after steps end. It must not alter them.
	Observed(*observe.Observation)
	Statuses() []engine.Status
	// Problems are those of the managers that are running here.
	Problems() []problem.Problem
	// DryRunState is for a dry run, in which their demand is not stored.
	DryRunState() map[string]state.Manager
	// Heat is false until the devices have been read.
	Heat() (planner.Heat, bool)
	SetProfile(ctx context.Context, user, name, profile string) error
	Stop(ctx context.Context, user, name string, clearDemand bool) error
	Start(ctx context.Context, user, name string) error
	Arrive(ctx context.Context, user string, object engine.Object) error
	Leave(ctx context.Context, user, name string) error
	Raise(ctx context.Context, user, name, event string) error
}

func (g *generation) makeManagers(ctx context.Context) error {
	managers, err := g.daemon.NewManagers(ctx, g.shared.Workspace, g.daemon.DryRun)
	if err == nil {
		g.managers = managers
	}
	return err
}

func (g *generation) startManagers(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	ended, managers := make(chan struct{}), g.managers
	go func() {
		defer close(ended)
		if err := managers.Run(ctx, g.decided); err != nil && ctx.Err() == nil {
			g.daemon.fail(&g.board.health.managers, fmt.Errorf("the managers have ended: %w", err))
		}
	}()
	g.stopManagers = func() {
		cancel()
		<-ended
	}
}

func (g *generation) decided(decision engine.Decision) {
	log := g.log.Info
	if decision.Fault {
		log = g.log.Warn
	}
	log("decision", "manager", decision.Manager, "event", decision.Event, "policy", decision.Policy, "text", decision.Text)
	g.board.postDecision(decision)
	if g.daemon.DryRun {
		signal(g.observeSoon)
	}
}

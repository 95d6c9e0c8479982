// Package control is the one road from a configuration to the hardware. [Controller.Run] has the whole sequence: lock,
// observe, propose, approve, verify again, and run. apply, stop, an emergency, cron, --wait and the daemon differ
// only in the [Job] that they give it.
//
// Each stage is a sub-package, and hands a value to the next:
//
//	workspace  The configuration with its open state, its clock and its journal.
//	observe    Reads the devices and the sources, and judges each node. It makes an Observation.
//	propose    Gathers the demand, calls the planner, and withholds hazards. It makes a Proposal.
//	run        Holds the run lock, and drives the executor against the devices. It makes a Result.
//	executor   Decides which command comes next for each step, with no I/O.
//
// The planner keeps its rules for the fleet as it is told it. What keeps the wrong node on is therefore that observe
// calls all doubt unknown, that propose says what may be switched, and that run looks again before each command.
//
// Beside the road, ledger records what people ask for, history and diagnose only look, metering keeps the energy
// accounts, planfile saves a proposal, and virtual runs the stages in memory for the simulator.
//
// Only this folder can reach a device, because the way there is internal to it. dispatch has a piece of work done on
// the member that has the node, fence claims each command where machines share a state, and devices makes one device
// of a node's power blocks.
package control

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/diagnose"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/dispatch"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/all"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

// Controller wires the stages together for one site.
type Controller struct {
	Workspace *workspace.Workspace
	Observer  *observe.Observer
	Checker   *diagnose.Checker

	runner     *run.Runner
	recorder   *metering.Recorder
	dispatcher *dispatch.Dispatcher
}

// Open opens a site's state. It touches no device. Close must follow.
func Open(ctx context.Context, site *config.Site, options workspace.Options) (*Controller, error) {
	w, err := workspace.Open(ctx, site, options)
	if err != nil {
		return nil, err
	}
	dispatcher := &dispatch.Dispatcher{
		Fleet: site.Fleet, Member: w.Member, Config: w.Digest,
		Devices:    devices.New(site.Fleet, w.Kinds, providers.Env{Dir: w.Dir, Notes: w.Store}),
		Definition: func(ctx context.Context, vm string) (fleet.Secret, error) { return observe.DefinitionOf(ctx, w, vm) },
	}
	if w.Location.Etcd != nil {
		dispatcher.Sender = fence.NewSender(fence.Options{Site: site, Store: w.Store, Dir: w.Location.LocalDir(), By: claimant(w), Now: w.Now})
	}
	set := all.Sources(site, w.Dir)
	observer := observe.NewObserver(w, dispatcher, set, func(ctx context.Context) { ledger.ReplaySlurmCalls(ctx, w) })
	checker := diagnose.NewChecker(w, dispatcher.Devices, observer, set)
	return &Controller{w, observer, checker, run.NewRunner(w, dispatcher, set), metering.NewRecorder(w), dispatcher}, nil
}

// claimant is the name under which this process claims its commands.
func claimant(w *workspace.Workspace) string {
	if w.Member != nil {
		return w.Member.Name()
	}
	host, _ := os.Hostname() // Only to tell a person where to look.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

// As returns the controller for one of a daemon's callers, who must not close it.
func (c *Controller) As(user, command string, admin bool) *Controller {
	other := *c
	other.Workspace = c.Workspace.As(user, command, admin)
	return &other
}

// CloseDevices ends every device session. A later call opens new ones.
func (c *Controller) CloseDevices() error { return c.dispatcher.Devices.Close() }

// Close ends every device session, and closes the state.
func (c *Controller) Close() error {
	return errors.Join(c.dispatcher.Sender.Close(), c.CloseDevices(), c.Workspace.Store.Close())
}

// Look observes for a person, who is told of every problem and warning. Unless fresh is set it gives the last readings.
// If host lists name the only nodes of interest, it reads no more devices than those need.
func (c *Controller) Look(ctx context.Context, fresh bool, only []string) (o *observe.Observation, err error) {
	switch ids := nodeset.FindOrNil(c.Workspace.Config.Fleet, only); {
	case !fresh:
		o, err = observe.LastReadings(ctx, c.Workspace)
	case ids != nil:
		o, err = c.Observer.ObserveNodes(ctx, ids)
	default:
		o, err = c.Observer.Observe(ctx)
	}
	if err != nil {
		return nil, err
	}
	observe.AddSiteProblems(c.Workspace, o)
	for _, warning := range o.Warnings {
		c.Workspace.Warn(warning)
	}
	return o, nil
}

// Mark is ledger.Mark, which needs the devices for the nodes that have a reported block.
func (c *Controller) Mark(ctx context.Context, ids []fleet.NodeID, power fleet.Power) (readable []fleet.NodeID, err error) {
	return ledger.Mark(ctx, c.Workspace, c.dispatcher.Devices, ids, power)
}

// TellSchedulers takes the nodes that can have no job out of their schedulers' service, and puts back those that can.
// The caller must not hold the run lock.
func (c *Controller) TellSchedulers(ctx context.Context) error { return c.runner.TellSchedulers(ctx) }

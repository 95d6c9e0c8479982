// Package dispatch has each piece of work on a node's devices done where the node is looked after: on the member
// that has the node or, where there are no members, here. Its callers need not know which.
//
// A reading may be repeated, and so follows the nodes of a member that dies. A command is claimed before it is
// sent, and is sent again only once the first can no longer be claimed.
package dispatch

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// Dispatcher has each piece of work done on the member that has the node. It is safe for concurrent use.
type Dispatcher struct {
	Fleet   *fleet.Fleet
	Devices *devices.Devices
	// Member is nil for a process that is on its own, and Sender where nothing is claimed.
	Member *cluster.Member
	Sender *fence.Sender
	// Config gives the digest of the configuration, which members must share.
	Config func() string
	// Definition gives a VM's, on the member that starts it.
	Definition func(ctx context.Context, vm string) (fleet.Secret, error)
}

// ProbeAll reads every node that may have power, with its checks and its guests. Those in known are not asked.
func (c *Dispatcher) ProbeAll(ctx context.Context, known map[fleet.NodeID]devices.Probe, barred map[fleet.NodeID]devices.Lockout) []devices.Probe {
	if c.Member == nil {
		return c.Devices.ProbeAll(ctx, known, barred)
	}
	return c.probeInWaves(ctx, known, barred)
}

// Read returns a node's state.
func (c *Dispatcher) Read(ctx context.Context, id fleet.NodeID, barred devices.Lockout) (providers.State, error) {
	reading := c.Poll(ctx, id, barred, providers.Unknown, 0)
	return reading.State, reading.Unreadable
}

// Poll is Read, but another member may hold its answer back for some time while the state is was. That spares a call for each poll.
func (c *Dispatcher) Poll(ctx context.Context, id fleet.NodeID, barred devices.Lockout, was providers.State, hold time.Duration) devices.Reading {
	const longestHold = 30 * time.Second
	w := work{Kind: polling}.barring(barred)
	if c.Member != nil {
		w.Was, w.Hold = was, min(hold, longestHold)
	}
	return c.do(ctx, id, w).Reading
}

// Check runs both kinds of check.
func (c *Dispatcher) Check(ctx context.Context, id fleet.NodeID) (unready, busy error) {
	out := c.do(ctx, id, work{Kind: checking})
	return out.Unready, out.Busy
}

// CheckReady says why a node is not known to be ready.
func (c *Dispatcher) CheckReady(ctx context.Context, id fleet.NodeID) error {
	return c.do(ctx, id, work{Kind: checkingUp}).err
}

// CheckIdle says why a node is not known to be idle.
func (c *Dispatcher) CheckIdle(ctx context.Context, id fleet.NodeID) error {
	return c.do(ctx, id, work{Kind: checkingIdle}).err
}

// Identify asks a node's devices which machine they are.
func (c *Dispatcher) Identify(ctx context.Context, id fleet.NodeID, barred devices.Lockout) devices.Machines {
	return c.do(ctx, id, work{Kind: identifying}.barring(barred)).Machines
}

// List returns a host's guests.
func (c *Dispatcher) List(ctx context.Context, host fleet.NodeID) ([]providers.Guest, error) {
	l := c.do(ctx, host, work{Kind: inventory}).Listing
	return l.Guests, l.Err
}

// ListAll returns a listing for each host.
func (c *Dispatcher) ListAll(ctx context.Context, hosts []fleet.NodeID) []*devices.Listing {
	return collect.Map(c.doAll(ctx, hosts, work{Kind: inventory}), func(out outcome) *devices.Listing { return out.Listing })
}

// Measure reads the nodes' sensors. It may call take for several at once.
func (c *Dispatcher) Measure(ctx context.Context, ids []fleet.NodeID, barred map[fleet.NodeID]devices.Lockout, take func(fleet.NodeID, providers.Measurement)) {
	c.doAlike(ctx, ids, measuring, barred, func(id fleet.NodeID, out outcome) { take(id, out.measured) })
}

// Switch sends an operation in a run's epoch. Blocks in down are tried last. If the node's member dies
// with the command, it is sent again through the next one, unless a reading shows that it has arrived.
func (c *Dispatcher) Switch(ctx context.Context, epoch *fence.Epoch, id fleet.NodeID, op fleet.Operation, barred devices.Lockout, down devices.Blocks, veto func() error) (fallback string, _ error) {
	out := c.command(ctx, epoch, id, work{Kind: sending, Operation: op, Down: down}.barring(barred), veto, func() bool {
		state, _ := c.Read(ctx, id, barred)
		return !hasArrived(op, state)
	})
	return out.Fallback, out.err
}

func hasArrived(op fleet.Operation, state providers.State) bool {
	if op == fleet.PowerOn {
		return state == providers.On || state == providers.Starting
	}
	return state == providers.Off || state == providers.Stopping && op != fleet.Cut
}

// Move sends the command for a step of a VM in a run's epoch, and never repeats it.
func (c *Dispatcher) Move(ctx context.Context, epoch *fence.Epoch, step planner.Step, veto func() error) error {
	host := step.Node
	if step.Action == planner.Migrate {
		host = step.From
	}
	return c.command(ctx, epoch, host, work{Kind: moving, Move: &moveWork{step.Action, step.VM, c.Fleet.Nodes[step.Node].Name, step.Quota}}, veto, nil).err
}

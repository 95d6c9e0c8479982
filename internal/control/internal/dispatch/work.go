package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// work is something to do with one node's devices, here or on the member that has the node.
type work struct {
	Kind workKind `json:"kind"`
	// Barred and Down are blocks that must not be tried, and that are tried last.
	Barred   devices.Blocks `json:"barred,omitzero"`
	BarredBy string         `json:"barred_by,omitzero"`
	Down     devices.Blocks `json:"down,omitzero"`

	// A read may be held back for Hold while the state is Was, which spares the members a call for each poll.
	Was  providers.State `json:"was,omitzero"`
	Hold time.Duration   `json:"hold,omitzero"`

	// Epoch is that of the claim, for a command.
	Epoch     int             `json:"epoch,omitzero"`
	Operation fleet.Operation `json:"operation,omitzero"`
	Move      *moveWork       `json:"move,omitempty"`
}

type workKind string

const (
	// probing is a read, and for a node that is on its checks and its guests.
	probing      workKind = "probe"
	polling      workKind = "read"
	checking     workKind = "checks"
	checkingIdle workKind = "idle"
	checkingUp   workKind = "ready"
	inventory    workKind = "list"
	identifying  workKind = "identify"
	measuring    workKind = "measure"
	sending      workKind = "send"
	moving       workKind = "move"
)

// moveWork is a step of a VM, for the member that has the host on which it begins.
type moveWork struct {
	Action planner.Action `json:"action"`
	VM     string         `json:"vm"`
	To     string         `json:"to,omitzero"`
	Quota  int64          `json:"quota,omitzero"`
}

// outcome is what came of some work. Each kind fills in its own part.
type outcome struct {
	devices.Probe
	measured providers.Measurement
	err      error
}

func (w work) barring(barred devices.Lockout) work {
	w.Barred = barred.Blocks
	if barred.Cause != nil {
		w.BarredBy = barred.Cause.Error()
	}
	return w
}

func (w work) lockout() devices.Lockout {
	if w.BarredBy == "" {
		return devices.Lockout{Blocks: w.Barred}
	}
	return devices.Lockout{Blocks: w.Barred, Cause: errors.New(w.BarredBy)}
}

// doHere is the only place from which a command goes to a device.
func (c *Dispatcher) doHere(ctx context.Context, id fleet.NodeID, w work) (out outcome) {
	node, barred := &c.Fleet.Nodes[id], w.lockout()
	switch w.Kind {
	case probing:
		out.Probe = c.Devices.Probe(ctx, node, barred)
	case polling:
		out.Reading = c.Devices.ReadUntilChanged(ctx, node, barred, w.Was, w.Hold)
	case checking:
		out.Unready, out.Busy = c.Devices.Check(ctx, node)
	case checkingIdle:
		out.err = c.Devices.CheckIdle(ctx, node)
	case checkingUp:
		out.err = c.Devices.CheckReady(ctx, node)
	case inventory:
		out.Listing = c.Devices.List(ctx, node)
	case identifying:
		out.Machines = c.Devices.Identify(ctx, node, barred.Blocks)
	case measuring:
		out.measured = c.Devices.Measure(ctx, node, barred)
	case sending:
		action := planner.Stop
		if w.Operation == fleet.PowerOn {
			action = planner.Start
		}
		out.err = c.Sender.Send(ctx, fence.Intent{Epoch: w.Epoch, Action: action, Nodes: []string{node.Name}}, func(ctx context.Context) (err error) {
			out.Fallback, err = c.Devices.Switch(ctx, node, w.Operation, barred, w.Down)
			return err
		})
	case moving:
		out.err = c.moveHere(ctx, node, w.Epoch, *w.Move)
	default:
		out = failed(fmt.Errorf("this napctl does not know the work %q", w.Kind))
	}
	return out
}

// failed is the outcome of any kind of work that could not be done.
func failed(err error) outcome {
	return outcome{Probe: devices.Probe{Reading: devices.Reading{Unreadable: err}, Unready: err, Busy: err, Listing: &devices.Listing{Err: err}}, err: err}
}

func (c *Dispatcher) moveHere(ctx context.Context, node *fleet.Node, epoch int, m moveWork) error {
	host, claim := node.Hypervisor, fence.Intent{Epoch: epoch, Action: m.Action, VM: m.VM, Nodes: []string{node.Name}}
	if host == nil {
		return devices.ErrNoHypervisor
	}
	hypervisor := c.Devices.Hypervisor(*host)
	send := func(ctx context.Context) error { return hypervisor.SetQuota(ctx, *host, m.VM, m.Quota) }
	switch m.Action {
	case planner.Migrate:
		to, found := c.Fleet.Lookup(m.To)
		destination := c.Fleet.Nodes[to].Hypervisor
		if !found || destination == nil || destination.Kind != host.Kind {
			return errors.New("the two hosts have hypervisors of different kinds")
		}
		claim.Nodes, send = append(claim.Nodes, m.To), func(ctx context.Context) error { return hypervisor.Migrate(ctx, *host, *destination, m.VM) }
	case planner.StopVM:
		send = func(ctx context.Context) error { return hypervisor.ShutDownGuest(ctx, *host, m.VM) }
	case planner.StartVM:
		definition, err := c.Definition(ctx, m.VM)
		if err != nil {
			return err
		}
		send = func(ctx context.Context) error { return hypervisor.StartGuest(ctx, *host, m.VM, definition) }
	}
	return c.Sender.Send(ctx, claim, send)
}

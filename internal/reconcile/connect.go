package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile/internal/panel"
	"github.com/napctl/napctl/internal/wait"
	"github.com/napctl/napctl/providers"
)

// Fault is the part of the way to a device that failed.
type Fault string

// The faults. A Connection that worked has none.
const (
	Network Fault = "network"
	Login   Fault = "login"
	// Outlet also stands for a system, a domain or an instance that is not there.
	Outlet Fault = "outlet"
	// Answer is a device that answered, and was not understood.
	Answer Fault = "answer"
	// Twin is a device that another node has too, under another name.
	Twin Fault = "twin"
	// Untried is no fault: the block cannot be read, or its node has no power.
	Untried Fault = "untried"
)

// Connection is the outcome of reading one power block, or one queue or discover block.
type Connection struct {
	// Name is a node's, or for another block such as `queue "slurm"`. Block is then empty.
	Name, Block string
	State       providers.State
	Fault       Fault
	Detail      string
}

// HasFailed is false for a block that was not tried.
func (c Connection) HasFailed() bool { return c.Fault != "" && c.Fault != Untried }

// Connect reads each block by itself, with no fallback. It changes no device, and heeds no back-off. What is only suspect goes to Warn.
func (s *Site) Connect(ctx context.Context) ([]Connection, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	c, byNode := newClaims(s.Site, ledger, s.Now()), make([][]Connection, len(s.Fleet.Nodes))
	type place struct {
		id    fleet.NodeID
		block int
	}
	var blocks []place
	for _, id := range AllNodes(s.Fleet) {
		byNode[id] = make([]Connection, len(s.Fleet.Nodes[id].Devices))
		for block := range byNode[id] {
			blocks = append(blocks, place{id, block})
		}
	}
	wait.All(len(blocks), panel.MaxProbes, func(i int) {
		at := blocks[i]
		byNode[at.id][at.block] = s.connect(ctx, &s.Fleet.Nodes[at.id], at.block, c.isAbsent(at.id))
	})
	for _, id := range s.Fleet.RunOrder() {
		mayBeOn := func(source fleet.NodeID) bool {
			return !slices.ContainsFunc(byNode[source], func(c Connection) bool { return c.State == providers.Off }) ||
				slices.ContainsFunc(byNode[source], func(c Connection) bool { return c.State > providers.Off })
		}
		for i := range byNode[id] {
			if c := &byNode[id][i]; c.Fault == Network && !s.Fleet.Nodes[id].PoweredBy.Holds(mayBeOn) {
				c.State, c.Fault, c.Detail = providers.Off, Untried, "it has no power"
			}
		}
	}
	for id, err := range findTwins(ctx, s.Fleet) {
		byNode[id][0].Fault, byNode[id][0].Detail = Twin, err.Error()
	}
	machines := make([]panel.Machines, len(byNode))
	wait.All(len(byNode), panel.MaxProbes, func(id int) {
		var failed panel.Blocks
		for block, c := range byNode[id] {
			if c.Fault != "" {
				failed |= 1 << block
			}
		}
		machines[id] = s.panel.Identify(ctx, &s.Fleet.Nodes[id], failed)
	})
	for _, warning := range append(equalMachines(s.Fleet, func(id fleet.NodeID) panel.Machines { return machines[id] }), emptyListings(s.Site)...) {
		s.Warn(warning)
	}
	connections := slices.Concat(byNode...)
	for _, discovery := range s.Discoveries {
		_, err := s.list(ctx, discovery)
		connections = append(connections, connectionOf(fmt.Sprintf("discover %q", discovery.Name), err))
	}
	for _, scheduler := range s.schedulers {
		connections = append(connections, connectionOf(fmt.Sprintf("queue %q", scheduler.Name), newBacklog().read(ctx, s.Fleet, scheduler)))
	}
	return connections, ctx.Err()
}

func (s *Site) connect(ctx context.Context, node *fleet.Node, block int, isAbsent bool) Connection {
	c := Connection{Name: node.Name, Fault: Untried, Detail: "it gives no status"}
	if isAbsent {
		c.Detail = "it is held as absent"
	} else if device := node.Devices[block]; !device.SendOnly {
		state, err := s.panel.ReadBlock(ctx, device)
		c = connectionOf(node.Name, err)
		c.State = state
	}
	c.Block = panel.BlockName(node, block)
	return c
}

func connectionOf(name string, err error) Connection {
	c := Connection{Name: name, Detail: errorText(err)}
	switch {
	case err == nil:
	case errors.Is(err, providers.ErrRefused):
		c.Fault = Login
	case errors.Is(err, providers.ErrNoTarget), errors.Is(err, providers.ErrGone):
		c.Fault = Outlet
	case errors.Is(err, providers.ErrUnreachable):
		c.Fault = Network
	default:
		c.Fault = Answer
	}
	return c
}

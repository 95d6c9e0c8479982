package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// work is something to do with one node's devices, here or on the member that has the node.
type work struct {
	Kind workKind `json:"kind"`
	// Barred and Down are blocks that must not be tried, and that are tried last.
	Barred   blockSet `json:"barred,omitzero"`
	BarredBy string   `json:"barred_by,omitzero"`
	Down     blockSet `json:"down,omitzero"`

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
	probe
	measured providers.Measurement
	err      error
}

func (w work) barring(barred lockout) work {
	w.Barred, w.BarredBy = barred.blocks, errorText(barred.cause)
	return w
}

// doHere is the only place, outside `validate --connect`, in which a node's devices are used.
func (s *Site) doHere(ctx context.Context, id fleet.NodeID, w work) (out outcome) {
	node, barred := &s.Fleet.Nodes[id], lockout{w.Barred, textError(w.BarredBy)}
	switch w.Kind {
	case probing:
		out.probe = s.observer.probeNode(ctx, node, barred)
	case polling:
		out.reading = s.readUntilChanged(ctx, node, barred, w)
	case checking:
		s.observer.checkRunning(ctx, node, &out.probe)
	case checkingIdle:
		out.err = s.observer.check(ctx, "idle", node.Idle)
	case checkingUp:
		out.err = s.observer.check(ctx, "ready", node.Ready)
	case inventory:
		s.observer.looking <- struct{}{}
		out.listing = s.observer.list(ctx, node)
		<-s.observer.looking
	case measuring:
		out.measured = s.measureNode(ctx, node, barred)
	case sending:
		action := planner.Stop
		if w.Operation == fleet.PowerOn {
			action = planner.Start
		}
		out.err = s.sender.under(ctx, intent{epoch: w.Epoch, action: action, nodes: []string{node.Name}}, func(ctx context.Context) error {
			return switchNode(ctx, s.devices, node, w.Operation, barred, w.Down)
		})
	case moving:
		out.err = s.moveHere(ctx, node, w.Epoch, *w.Move)
	default:
		out = failed(fmt.Errorf("this napctl does not know the work %q", w.Kind))
	}
	return out
}

// failed is the outcome of any kind of work that could not be done.
func failed(err error) outcome {
	return outcome{probe: probe{reading: reading{unreadable: err}, unready: err, busy: err, listing: &listing{err: err}}, err: err}
}

func (s *Site) readUntilChanged(ctx context.Context, node *fleet.Node, barred lockout, w work) reading {
	began, poll := time.Now(), time.Duration(0)
	for _, device := range node.Devices {
		poll = max(poll, s.devices.polls()[device.Kind])
	}
	for {
		r := readNode(ctx, s.devices, node, barred)
		pause := max(poll, time.Since(began)/20)
		if r.state != w.Was || r.unreadable != nil || time.Since(began)+pause >= w.Hold {
			return r
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return r
		}
	}
}

func (s *Site) moveHere(ctx context.Context, node *fleet.Node, epoch int, m moveWork) error {
	host, claim := node.Hypervisor, intent{epoch: epoch, action: m.Action, vm: m.VM, nodes: []string{node.Name}}
	if host == nil {
		return errNoHypervisor
	}
	hypervisor := s.devices.hypervisor(*host)
	send := func(ctx context.Context) error { return hypervisor.SetQuota(ctx, *host, m.VM, m.Quota) }
	switch m.Action {
	case planner.Migrate:
		to, found := s.Fleet.Lookup(m.To)
		destination := s.Fleet.Nodes[to].Hypervisor
		if !found || destination == nil || destination.Kind != host.Kind {
			return errors.New("the two hosts have hypervisors of different kinds")
		}
		claim.nodes, send = append(claim.nodes, m.To), func(ctx context.Context) error { return hypervisor.Migrate(ctx, *host, *destination, m.VM) }
	case planner.StopVM:
		send = func(ctx context.Context) error { return hypervisor.ShutDownGuest(ctx, *host, m.VM) }
	case planner.StartVM:
		definition, err := s.definitionOf(ctx, m.VM)
		if err != nil {
			return err
		}
		send = func(ctx context.Context) error { return hypervisor.StartGuest(ctx, *host, m.VM, definition) }
	}
	return s.sender.under(ctx, claim, send)
}

// definitionOf goes by this process's own configuration, since a secret is never sent to a member.
func (s *Site) definitionOf(ctx context.Context, name string) (fleet.Secret, error) {
	if vm := findDeclared(s.Site, name); vm != nil {
		return vm.Definition, nil
	}
	ledger, err := s.store.Ledger(ctx)
	if err != nil || findSubmission(ledger, name) == nil {
		return fleet.Secret{}, err
	}
	return submittedGuest(s.Site, *findSubmission(ledger, name)).Definition, nil
}

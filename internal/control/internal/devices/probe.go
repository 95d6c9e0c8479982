package devices

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

// Probe is what was found out about one node.
type Probe struct {
	Reading
	// Barred says that some blocks were not tried.
	Barred bool
	// Unready and Busy are the checks that failed.
	Unready, Busy error
	// Doubt is why the node is unknown whatever its devices say, such as a check that could not be run.
	Doubt error
	// Machines has which machine each of its devices says that it is.
	Machines Machines
	// Listing is nil unless the node's hypervisor was asked.
	Listing *Listing
	// MayBeUp says that the node reads as off, on evidence that a running one could give too.
	MayBeUp bool
}

// ProbeOf is the probe of a node that has a state, and nothing else to tell.
func ProbeOf(state providers.State) Probe { return Probe{Reading: Reading{State: state}} }

// ProbeAll reads every node that may have power, each as soon as the nodes that
// power it have been read. Those in known are not asked.
func (p *Devices) ProbeAll(ctx context.Context, known map[fleet.NodeID]Probe, barred map[fleet.NodeID]Lockout) []Probe {
	probes := make([]Probe, len(p.fleet.Nodes))
	read := map[fleet.NodeID]chan struct{}{}
	for i := range p.fleet.Nodes {
		for source := range p.fleet.Nodes[i].PoweredBy.Names() {
			if read[source] == nil {
				read[source] = make(chan struct{})
			}
		}
	}
	supply := func(source fleet.NodeID) *Probe {
		<-read[source]
		return &probes[source]
	}

	// In this order a node's sources are under way before it waits for them.
	order := p.fleet.RunOrder()
	wait.All(len(order), MaxProbes, func(i int) {
		id := order[i]
		node, found := &p.fleet.Nodes[id], &probes[id]
		var isSettled bool
		*found, isSettled = KnownWithoutReading(p.fleet, id, known, supply)
		if !isSettled {
			*found = p.readPower(ctx, node, barred[id])
		}
		if read[id] != nil {
			close(read[id])
		}
		if !isSettled {
			p.RunChecks(ctx, node, found)
		}
	})
	return probes
}

// KnownWithoutReading returns the probe of a node whose devices are not to be asked: it is in known, or it has no power.
func KnownWithoutReading(f *fleet.Fleet, id fleet.NodeID, known map[fleet.NodeID]Probe, supply func(fleet.NodeID) *Probe) (found Probe, isSettled bool) {
	poweredBy := f.Nodes[id].PoweredBy
	if poweredBy.Holds(func(source fleet.NodeID) bool { return supply(source).State != providers.Off }) {
		found, isSettled = known[id]
		return found, isSettled
	}
	found.State, found.MayBeUp = providers.Off, poweredBy.Holds(func(source fleet.NodeID) bool {
		// A supply that has been taken away may have been replaced by another.
		_, isAbsent := known[source]
		return supply(source).State != providers.Off || supply(source).MayBeUp || isAbsent
	})
	return found, true
}

// Probe reads one node, and if it is on its checks and its guests.
func (p *Devices) Probe(ctx context.Context, node *fleet.Node, barred Lockout) Probe {
	found := p.readPower(ctx, node, barred)
	p.RunChecks(ctx, node, &found)
	return found
}

func (p *Devices) readPower(ctx context.Context, node *fleet.Node, barred Lockout) Probe {
	found := Probe{Reading: p.read(ctx, node, barred), Barred: barred.Blocks != 0, MayBeUp: !ReadsTruly(node)}
	found.Machines = p.Identify(ctx, node, ^found.answered)
	return found
}

// RunChecks adds the checks and the guests to what was found of a node.
func (p *Devices) RunChecks(ctx context.Context, node *fleet.Node, found *Probe) {
	hasChecks := found.State == providers.On && len(node.Ready)+len(node.Idle) > 0
	hasGuests := found.State != providers.Off && node.Hypervisor != nil
	if !hasChecks && !hasGuests {
		return
	}
	ctx = trace.WithNode(ctx, node.Name)
	p.looking <- struct{}{}
	defer func() { <-p.looking }()
	if hasChecks {
		found.Unready, found.Busy = p.Check(ctx, node)
	}
	if hasGuests {
		found.Listing = p.list(ctx, node)
	}
}

// Check runs both kinds of check together, so that a dead host costs one timeout.
func (p *Devices) Check(ctx context.Context, node *fleet.Node) (unready, busy error) {
	var checking sync.WaitGroup
	checking.Go(func() { unready = p.CheckReady(ctx, node) })
	busy = p.CheckIdle(ctx, node)
	checking.Wait()
	return unready, busy
}

// CheckReady returns the first of the node's ready checks that does not pass.
func (p *Devices) CheckReady(ctx context.Context, node *fleet.Node) error {
	return p.check(trace.WithNode(ctx, node.Name), "ready", node.Ready)
}

// CheckIdle returns the first of the node's idle checks that does not pass.
func (p *Devices) CheckIdle(ctx context.Context, node *fleet.Node) error {
	return p.check(trace.WithNode(ctx, node.Name), "idle", node.Idle)
}

func (p *Devices) check(ctx context.Context, block string, checks []fleet.Check) error {
	for _, c := range checks {
		began := time.Now()
		err := check.Run(ctx, p.env.Dir, c)
		trace.Exchange(ctx, "check", began, block+" "+string(c.Kind), "passed", err)
		if err != nil {
			return fmt.Errorf("%s check: %w", block, err)
		}
	}
	return nil
}

package reconcile

import (
	"context"
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/check"
	"github.com/napctl/napctl/providers"
	"golang.org/x/sync/errgroup"
)

// These bound memory and file descriptors. They are high so that dead devices
// wait out their timeouts together.
const (
	maxProbes = 8192
	maxChecks = 512
)

// observer reads devices and runs checks.
type observer struct {
	fleet  *fleet.Fleet
	dir    string
	reader providers.Reader
	lister lister
	// looking has a place for each node whose checks may run at one time.
	looking chan struct{}
}

// probe is what was found out about one node.
type probe struct {
	reading
	// barred says that some blocks were not tried.
	barred bool
	// unready and busy are the checks that failed.
	unready, busy error
	// listing is nil unless the node's hypervisor was asked.
	listing *listing
	// mayBeUp says that the node reads as off, on evidence that a running one could give too.
	mayBeUp bool
}

func probeOf(state providers.State) probe { return probe{reading: reading{state: state}} }

func (o *Observation) absentProbes() map[fleet.NodeID]probe {
	probes := map[fleet.NodeID]probe{}
	for id, hold := range o.claims.holds {
		if hold.Absent {
			probes[id] = probeOf(providers.Off)
		}
	}
	return probes
}

// probeAll reads every node that may have power, each as soon as the nodes that
// power it have been read. Those in known are not asked.
func (o observer) probeAll(ctx context.Context, known map[fleet.NodeID]probe, barred map[fleet.NodeID]lockout) []probe {
	probes := make([]probe, len(o.fleet.Nodes))
	read := map[fleet.NodeID]chan struct{}{}
	for i := range o.fleet.Nodes {
		for source := range o.fleet.Nodes[i].PoweredBy.Names() {
			if read[source] == nil {
				read[source] = make(chan struct{})
			}
		}
	}
	supply := func(source fleet.NodeID) *probe {
		<-read[source]
		return &probes[source]
	}

	var group errgroup.Group
	group.SetLimit(maxProbes)
	// In this order a node's sources are under way before it waits for them.
	for _, id := range o.fleet.RunOrder() {
		group.Go(func() error {
			node, p := &o.fleet.Nodes[id], &probes[id]
			var isSettled bool
			if *p, isSettled = foregone(o.fleet, id, known, supply); !isSettled {
				*p = o.readPower(ctx, node, barred[id])
			}
			if read[id] != nil {
				close(read[id])
			}
			o.lookInside(ctx, node, p)
			return nil
		})
	}
	_ = group.Wait() // Failures are findings, and are in probes.
	return probes
}

// foregone returns what is found of a node without asking its devices, if they are not to be asked.
func foregone(f *fleet.Fleet, id fleet.NodeID, known map[fleet.NodeID]probe, supply func(fleet.NodeID) *probe) (p probe, isSettled bool) {
	poweredBy := f.Nodes[id].PoweredBy
	if poweredBy.Holds(func(source fleet.NodeID) bool { return supply(source).state != providers.Off }) {
		p, isSettled = known[id]
		return p, isSettled
	}
	p.state, p.mayBeUp = providers.Off, poweredBy.Holds(func(source fleet.NodeID) bool {
		// A supply that has been taken away may have been replaced by another.
		_, isAbsent := known[source]
		return supply(source).state != providers.Off || supply(source).mayBeUp || isAbsent
	})
	return p, true
}

func (o observer) probeNode(ctx context.Context, node *fleet.Node, barred lockout) probe {
	p := o.readPower(ctx, node, barred)
	o.lookInside(ctx, node, &p)
	return p
}

func (o observer) readPower(ctx context.Context, node *fleet.Node, barred lockout) probe {
	return probe{reading: readNode(ctx, o.reader, node, barred), barred: barred.blocks != 0, mayBeUp: !readsTruly(node)}
}

// lookInside adds the checks and the guests.
func (o observer) lookInside(ctx context.Context, node *fleet.Node, p *probe) {
	hasChecks, hasGuests := p.state == providers.On && len(node.Ready)+len(node.Idle) > 0, p.state != providers.Off && node.Hypervisor != nil
	if !hasChecks && !hasGuests {
		return
	}
	o.looking <- struct{}{}
	defer func() { <-o.looking }()
	if hasChecks {
		o.checkRunning(ctx, node, p)
	}
	if hasGuests {
		p.listing = o.list(ctx, node)
	}
}

func (o observer) checkRunning(ctx context.Context, node *fleet.Node, p *probe) {
	// Together, so that a dead host costs one timeout.
	inParallel(2, func(i int) {
		if i == 0 {
			p.unready = o.check(ctx, "ready", node.Ready)
		} else {
			p.busy = o.check(ctx, "idle", node.Idle)
		}
	})
}

// check returns the first of the checks that does not pass.
func (o observer) check(ctx context.Context, block string, checks []fleet.Check) error {
	for _, c := range checks {
		if err := check.Run(ctx, o.dir, c); err != nil {
			return fmt.Errorf("%s check: %w", block, err)
		}
	}
	return nil
}

// inParallel calls work with each index below n, and waits for them all.
func inParallel(n int, work func(i int)) {
	if n == 1 {
		work(0)
		return
	}
	var group errgroup.Group
	group.SetLimit(maxChecks)
	for i := range n {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait() // work reports through its own variables.
}

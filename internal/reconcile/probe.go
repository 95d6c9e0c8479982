package reconcile

import (
	"context"
	"fmt"
	"time"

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
	mayBeOn := func(source fleet.NodeID) bool {
		<-read[source]
		return probes[source].state != providers.Off
	}

	var group errgroup.Group
	group.SetLimit(maxProbes)
	checking := make(chan struct{}, maxChecks)
	// In this order a node's sources are under way before it waits for them.
	for _, id := range o.fleet.RunOrder() {
		group.Go(func() error {
			node, p := &o.fleet.Nodes[id], &probes[id]
			switch given, isKnown := known[id]; {
			case !node.PoweredBy.Holds(mayBeOn):
				p.state = providers.Off
				p.mayBeUp = node.PoweredBy.Holds(func(source fleet.NodeID) bool {
					// A supply that has been taken away may have been replaced by another.
					_, isAbsent := known[source]
					return mayBeOn(source) || probes[source].mayBeUp || isAbsent
				})
			case isKnown:
				*p = given
			default:
				p.reading, p.barred = readNode(ctx, o.reader, node, barred[id]), barred[id].blocks != 0
				p.mayBeUp = !readsTruly(node)
			}
			if read[id] != nil {
				close(read[id])
			}
			if p.state == providers.On && len(node.Ready)+len(node.Idle) > 0 {
				checking <- struct{}{}
				o.checkRunning(ctx, node, p)
				<-checking
			}
			if p.state != providers.Off && node.Hypervisor != nil {
				checking <- struct{}{}
				p.listing = &listing{}
				p.listing.guests, p.listing.err = listGuests(ctx, o.lister, node)
				p.listing.at = time.Now()
				<-checking
			}
			return nil
		})
	}
	_ = group.Wait() // Failures are findings, and are in probes.
	return probes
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

package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/wait"
)

// ReviveStrays is for nodes that Slurm has asked napctl to suspend, and that are not napctl's, as in a pilot on one rack.
// Unless something else switches them off, they would go DOWN at their next resume, which would bring no boot. So it
// waits for part of SuspendTimeout, and gives Slurm back those whose slurmd is still listening. It returns their names.
func ReviveStrays(ctx context.Context, site *config.Site, dir string, names []string) (revived []string, err error) {
	i := slices.IndexFunc(site.Queues, func(q config.Queue) bool { return q.PowerSave })
	if i < 0 {
		return nil, nil
	}
	s := newSource(site, site.Queues[i], dir)
	strays := func() (nodes []scheduler.Node) {
		listed, _ := s.list(ctx) // A Slurm that cannot be read is reported as a problem.
		for _, name := range names {
			if node := listed.Find(name); node != nil && isAsleep(*node) && node.Service == scheduler.InService {
				nodes = append(nodes, *node)
			}
		}
		return nodes
	}
	if len(strays()) == 0 {
		return nil, nil
	}
	settings, err := s.slurm.Settings(ctx)
	if err != nil || !wait.For(ctx, min(settings.Seconds("SuspendTimeout")*2/3, time.Minute)) {
		return nil, err
	}
	nodes := strays()
	errs, isRunning := make([]error, len(nodes)), make([]bool, len(nodes))
	wait.All(len(nodes), maxStrayChecks, func(i int) {
		isRunning[i] = isListening(ctx, dir, nodes[i])
		if isRunning[i] {
			errs[i] = s.slurm.Revive(ctx, nodes[i])
		}
	})
	for i, node := range nodes {
		if isRunning[i] && errs[i] == nil {
			revived = append(revived, node.Name)
		}
	}
	return revived, cmp.Or(errs...)
}

const maxStrayChecks = 64

// isListening reports whether a node's slurmd is running.
func isListening(ctx context.Context, dir string, node scheduler.Node) bool {
	return check.Run(ctx, dir, fleet.Check{Kind: fleet.CheckTCP, Address: node.Address, Timeout: 2 * time.Second}) == nil
}

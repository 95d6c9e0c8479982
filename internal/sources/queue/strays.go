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
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/wait"
)

// Strays are the nodes in a call of Slurm's that are not napctl's, as in a pilot on one rack. Something else may be switching
// them, so napctl waits before it acts, and acts only on those whose slurmd listens both before and after that wait.
type Strays struct {
	Site *config.Site
	Dir  string
	// Names are Slurm's names for the nodes.
	Names []string
}

const (
	maxStrayChecks = 64
	maxStrayWait   = time.Minute
)

// Revive is for a suspend, and gives Slurm back the nodes that have stayed on. They would otherwise go DOWN at their next
// resume, which would bring no boot. It returns their names.
func (s Strays) Revive(ctx context.Context) ([]string, error) {
	return s.mend(ctx, remedy{
		applies: func(node scheduler.Node) bool { return isAsleep(node) && node.Service == scheduler.InService },
		timeout: "SuspendTimeout", share: 2.0 / 3,
		act: func(source *source, node scheduler.Node) error { return source.slurm.Revive(ctx, node) },
	})
}

// Requeue is for a resume, and has Slurm give up on the boot of the nodes that are running already. Slurm then requeues their
// jobs and suspends them again, where it would otherwise set them DOWN after ResumeTimeout. It returns their names.
func (s Strays) Requeue(ctx context.Context) ([]string, error) {
	return s.mend(ctx, remedy{
		applies: func(node scheduler.Node) bool { return node.Sleep == scheduler.Waking },
		timeout: "ResumeTimeout", share: 1.0 / 3,
		act: func(source *source, node scheduler.Node) error { return source.slurm.PowerDown(ctx, node) },
	})
}

// remedy is what to do for a running stray whose state still applies after a share of one of Slurm's timeouts.
type remedy struct {
	applies func(scheduler.Node) bool
	timeout string
	share   float64
	act     func(*source, scheduler.Node) error
}

func (s Strays) mend(ctx context.Context, r remedy) (mended []string, err error) {
	i := slices.IndexFunc(s.Site.Queues, func(q config.Queue) bool { return q.PowerSave })
	if i < 0 {
		return nil, nil
	}
	source := newSource(s.Site, s.Site.Queues[i], s.Dir)
	nodes := s.findRunning(ctx, source, s.Names, r.applies)
	if len(nodes) == 0 {
		return nil, nil
	}
	settings, err := source.slurm.Settings(ctx)
	if err != nil || !wait.For(ctx, min(time.Duration(float64(settings.Seconds(r.timeout))*r.share), maxStrayWait)) {
		return nil, err
	}
	nodes = s.findRunning(ctx, source, collect.Map(nodes, func(node scheduler.Node) string { return node.Name }), r.applies)
	errs := make([]error, len(nodes))
	wait.All(len(nodes), maxStrayChecks, func(i int) { errs[i] = r.act(source, nodes[i]) })
	for i, node := range nodes {
		if errs[i] == nil {
			mended = append(mended, node.Name)
		}
	}
	return mended, cmp.Or(errs...)
}

// findRunning returns the named nodes whose state applies, and whose slurmd is listening.
func (s Strays) findRunning(ctx context.Context, source *source, names []string, applies func(scheduler.Node) bool) (running []scheduler.Node) {
	listed, _ := source.list(ctx) // A Slurm that cannot be read is reported as a problem.
	isRunning := make([]bool, len(names))
	wait.All(len(names), maxStrayChecks, func(i int) {
		node := listed.Find(names[i])
		isRunning[i] = node != nil && applies(*node) && isListening(ctx, s.Dir, *node)
	})
	for i, name := range names {
		if isRunning[i] {
			running = append(running, *listed.Find(name))
		}
	}
	return running
}

// isListening reports whether a node's slurmd is running.
func isListening(ctx context.Context, dir string, node scheduler.Node) bool {
	return check.Run(ctx, dir, fleet.Check{Kind: fleet.CheckTCP, Address: node.Address, Timeout: 2 * time.Second}) == nil
}

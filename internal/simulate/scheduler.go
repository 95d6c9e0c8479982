package simulate

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
)

// backfillDepth is how many waiting jobs backfill looks at, as with Slurm's default bf_max_job_test.
const backfillDepth = 500

// estimate is a job's length as the scheduler knows it: the time limit, or the true run time if the trace has no limit.
func (j *job) estimate() time.Duration { return cmp.Or(j.Estimate, j.Runtime) }

func (b *batch) compare(x, y *job) int {
	if b.Scheduler == policy.ShortestFirst {
		return cmp.Or(cmp.Compare(x.estimate(), y.estimate()), cmp.Compare(x.number, y.number))
	}
	return cmp.Compare(x.number, y.number)
}

func (b *batch) schedule() {
	b.idle = collect.Filter(b.Nodes, func(id fleet.NodeID) bool { return b.run.machines[id].isIdle() })
	if len(b.idle) == 0 {
		return
	}
	b.run.rank(b.Allocator, b.idle)
	for len(b.queue) > 0 && b.queue[0].size <= len(b.idle) {
		b.begin(b.queue[0])
		b.queue = b.queue[1:]
	}
	if b.Scheduler == policy.EASYBackfill && len(b.queue) > 1 && len(b.idle) > 0 {
		b.backfill()
	}
}

// backfill starts the later jobs that do not delay the first job of the queue.
func (b *batch) backfill() {
	shadow, extra := b.reservation(b.queue[0])
	for i := 1; i < min(len(b.queue), backfillDepth) && len(b.idle) > 0; i++ {
		j := b.queue[i]
		endsInTime := b.run.now+j.estimate() <= shadow
		if j.size > len(b.idle) || !endsInTime && j.size > extra {
			continue
		}
		if !endsInTime {
			extra -= j.size
		}
		b.begin(j)
		b.queue = slices.Delete(b.queue, i, i+1)
		i--
	}
}

// reservation returns when the job is expected to start, and how many nodes it will leave free then.
func (b *batch) reservation(first *job) (shadow time.Duration, extra int) {
	free := b.usable()
	shadow = b.run.now
	if free >= first.size {
		for _, id := range b.Nodes {
			shadow = max(shadow, b.run.now+b.run.fleet.Nodes[id].StartTakes)
		}
		return shadow, free - first.size
	}
	expected := func(j *job) time.Duration { return max(j.started+j.estimate(), b.run.now) }
	for _, j := range slices.SortedStableFunc(slices.Values(b.running), func(x, y *job) int { return cmp.Compare(expected(x), expected(y)) }) {
		if free >= first.size && expected(j) > shadow {
			break
		}
		free, shadow = free+j.size, expected(j)
	}
	if free < first.size {
		return never, 0
	}
	return shadow, free - first.size
}

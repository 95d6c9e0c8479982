package simulate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
)

// batch is an HPC system. A job has its nodes to itself.
type batch struct {
	run *run
	// System is a copy, whose nodes, scheduler and allocator a manager may change.
	scenario.System
	blocked bool
	trace   []workload.Job
	arrived int
	// queue is in the scheduler's order. asked counts the nodes that the waiting jobs ask for, and busy counts the nodes of the
	// running jobs.
	queue       []*job
	running     []*job
	asked, busy int
	nextEnd     time.Duration
	idle        []fleet.NodeID

	part  Part
	waits []time.Duration
	// lateEnds has when each job that missed its deadline ended.
	lateEnds []time.Duration
}

type job struct {
	*workload.Job
	number, size int
	nodes        []fleet.NodeID
	// ends assumes that the job's nodes keep their present speed.
	started, ends time.Duration
	speed         float64
}

func newBatch(r *run, declared *scenario.System) (system, error) {
	trace, err := r.jobsOf(declared)
	if err != nil {
		return nil, err
	}
	b := &batch{run: r, System: *declared, trace: trace, nextEnd: never, part: Part{Name: declared.Name, System: declared.Name, Kind: declared.Kind}}
	r.objects[b.Name] = b
	return b, nil
}

// jobsOf returns a system's jobs. It skips the jobs that need more nodes than the system has, and counts them in the result.
func (r *run) jobsOf(s *scenario.System) ([]workload.Job, error) {
	trace, err := r.input.Traces.jobs(s.Jobs)
	if err != nil {
		return nil, err
	}
	if r.start.IsZero() {
		r.start = trace.Start
	}
	for reason, n := range trace.Skipped {
		r.result.Skipped[reason] += n
	}
	jobs, tooWide := trace.Jobs, func(j workload.Job) bool { return sizeOf(&j, s) > len(s.Nodes) }
	if slices.ContainsFunc(jobs, tooWide) {
		jobs = slices.DeleteFunc(slices.Clone(jobs), tooWide)
		if len(jobs) == 0 {
			return nil, fmt.Errorf("every job needs more than its %d nodes, of %d CPUs each. Set cpus_per_node, or give it more nodes", len(s.Nodes), s.CPUsPerNode)
		}
		r.result.Skipped["more nodes than the system has"] += len(trace.Jobs) - len(jobs)
	}
	return jobs, nil
}

func sizeOf(j *workload.Job, s *scenario.System) int {
	return cmp.Or(j.Nodes, (j.CPUs+s.CPUsPerNode-1)/s.CPUsPerNode)
}

// longestWait returns how long a job may wait, which is never for a job with no deadline.
func (b *batch) longestWait(j *job) time.Duration {
	if j.HasDeadline {
		return j.LongestWait
	}
	return cmp.Or(b.Jobs.LongestWait, never)
}

func (b *batch) next() time.Duration {
	if b.arrived < len(b.trace) {
		return min(b.nextEnd, b.trace[b.arrived].Arrival)
	}
	return b.nextEnd
}

func (b *batch) advance() {
	now := b.run.now
	for _, j := range b.running {
		if j.ends <= now {
			b.end(j)
		}
	}
	b.running = slices.DeleteFunc(b.running, func(j *job) bool { return j.ends <= now })
	for ; b.arrived < len(b.trace) && b.trace[b.arrived].Arrival <= now; b.arrived++ {
		j := &job{Job: &b.trace[b.arrived], number: b.arrived, size: sizeOf(&b.trace[b.arrived], &b.System)}
		at, _ := slices.BinarySearchFunc(b.queue, j, b.compare)
		b.queue, b.asked, b.run.planOutdated = slices.Insert(b.queue, at, j), b.asked+j.size, true
	}
	if !b.blocked && len(b.queue) > 0 {
		b.schedule()
	}
	b.nextEnd = never
	for _, j := range b.running {
		b.updateEnd(j)
		b.nextEnd = min(b.nextEnd, j.ends)
	}
}

// begin starts a job on the first nodes of idle.
func (b *batch) begin(j *job) {
	j.nodes, b.idle = slices.Clone(b.idle[:j.size]), b.idle[j.size:]
	j.started, j.ends, j.speed = b.run.now, b.run.now+j.Runtime, 1
	for _, id := range j.nodes {
		b.run.setLoad(id, j.Load)
	}
	b.running, b.asked, b.busy = append(b.running, j), b.asked-j.size, b.busy+j.size
	b.waits = append(b.waits, b.run.now-j.Arrival)
}

// updateEnd moves a job's end when its speed has changed. A job runs as fast as its slowest node.
func (b *batch) updateEnd(j *job) {
	speed := math.Inf(1)
	for _, id := range j.nodes {
		speed = min(speed, b.run.speed(id))
	}
	if speed != j.speed {
		j.ends, j.speed = b.run.now+max(time.Duration(math.Round(float64(j.ends-b.run.now)*j.speed/speed)), 1), speed
	}
}

func (b *batch) end(j *job) {
	for _, id := range j.nodes {
		b.run.setLoad(id, 0)
	}
	b.busy, b.part.Jobs = b.busy-j.size, b.part.Jobs+1
	if b.run.now-j.Arrival-j.Runtime > b.longestWait(j) {
		b.lateEnds = append(b.lateEnds, b.run.now)
	}
}

// usable counts the nodes that have no job, and could be given a job once they are up.
func (b *batch) usable() int {
	return len(collect.Filter(b.Nodes, func(id fleet.NodeID) bool {
		m := &b.run.machines[id]
		return m.load == 0 && (m.state == providers.On || b.JobsWakeNodes || m.state == providers.Starting)
	}))
}

func (b *batch) quotas() []sources.Quota {
	if !b.JobsWakeNodes || b.blocked || b.asked == 0 {
		return nil
	}
	return []sources.Quota{{Name: b.Name + ": waiting jobs", Pool: b.Nodes, Count: min(b.demanded(), len(b.Nodes))}}
}

func (b *batch) progress() (done, all int) { return b.part.Jobs, len(b.trace) }

func (b *batch) isFinished() bool { return b.part.Jobs == len(b.trace) }

func (b *batch) isWaiting() bool { return b.arrived == len(b.trace) && len(b.running) == 0 }

func (b *batch) report(result *Result) {
	b.part.MeanWait, b.part.Violations = mean(b.waits), len(b.lateEnds)+b.waitingTooLong()
	result.Unfinished += len(b.trace) - b.part.Jobs
	result.Parts, result.waits = append(result.Parts, b.part), append(result.waits, b.waits...)
}

func (b *batch) follow(request engine.NodeRequest) {
	// A managed object with no nodes of its own can still block the system, and choose its scheduler and allocator.
	if len(request.Has) > 0 && !slices.Equal(b.Nodes, request.Has) {
		b.Nodes, b.run.systemsOutdated = request.Has, true
	}
	if b.blocked != request.Blocked {
		b.blocked, b.run.systemsOutdated = request.Blocked, true
	}
}

func (b *batch) choose(actuator, choice string) {
	if actuator == policy.AllocatorActuator {
		b.Allocator = choice
		return
	}
	b.Scheduler = choice
	slices.SortFunc(b.queue, b.compare)
}

func (b *batch) demanded() int { return b.busy + b.asked }

func (b *batch) backlog() (waiting backlog) {
	for _, j := range b.queue {
		waiting.add(1, b.run.now-j.Arrival)
	}
	return waiting
}

func (b *batch) waitingTooLong() int {
	return len(collect.Filter(b.queue, func(j *job) bool { return b.run.now-j.Arrival > b.longestWait(j) }))
}

// tally counts the jobs that ended late in the period, and the jobs that have waited too long so far. Without the waiting
// jobs, a manager whose nodes are all off would see no violations.
func (b *batch) tally(period time.Duration) tally {
	earlier, _ := slices.BinarySearch(b.lateEnds, b.run.now-period+1)
	return tally{violations: float64(len(b.lateEnds) - earlier + b.waitingTooLong())}
}

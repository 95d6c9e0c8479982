package simulate

import (
	"cmp"
	"errors"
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
)

// batch is an HPC system. It keeps the queue and runs the jobs, and its placer says where and when each job starts.
type batch struct {
	run *run
	// System is a copy, whose nodes, scheduler and allocator a manager may change.
	scenario.System
	placer  placer
	blocked bool
	trace   []workload.Job
	arrived int
	// queue is in the scheduler's order, and running is in the order in which the jobs end.
	queue, running []*job
	// sizes has what each node of the fleet offers, and taken has what the running jobs hold of it.
	sizes, taken []resources
	// busy counts the nodes that have jobs, and asked counts the further nodes that waiting jobs need. wanted is the demand for them.
	busy, asked int
	wanted      []sources.Quota
	// levelChanges is the run's count when the ends of the running jobs were last updated.
	levelChanges int

	part  Part
	waits []time.Duration
	// lateEnds has when each job that missed its deadline ended.
	lateEnds []time.Duration
}

// placer is a model of a scheduler, or the replay of what a real scheduler did.
type placer interface {
	// admit is told of each job as it arrives.
	admit(*job)
	// startJobs begins the waiting jobs that can start now, and takes them off the queue.
	startJobs()
	// demand returns the demand of the waiting jobs, and how many nodes it adds to those that have jobs.
	demand() (quotas []sources.Quota, nodes int)
}

type job struct {
	*workload.Job
	number  int
	request request
	grants  []grant
	// waited is how long the job had waited when it joined the queue. Only a replay sets it.
	waited time.Duration
	// ends assumes that the job's nodes keep their present speed.
	started, ends time.Duration
	speed         float64
	hasEnded      bool
}

func newBatch(r *run, declared *scenario.System) (system, error) {
	trace, err := r.input.Traces.jobs(declared.Jobs)
	if err != nil {
		return nil, err
	}
	b := &batch{run: r, System: *declared, taken: make([]resources, len(r.machines)), part: Part{Name: declared.Name, System: declared.Name, Kind: declared.Kind}}
	r.objects[b.Name], b.sizes = b, r.sizesFor(declared, trace.Jobs)
	if b.Scheduler == scenario.Recorded || b.PrefersRecorded && trace.Jobs[0].Recorded != nil {
		err = b.useReplay(trace)
		if !b.PrefersRecorded || !errors.Is(err, errOtherNodes) {
			return b, err
		}
		r.warn("System %s schedules the jobs by %s, since %v.", b.Name, b.Scheduler, err)
	}
	return b, b.useScheduler(trace)
}

// tooWide is a reason to skip a job.
const tooWide = "more nodes than the system has"

// jobsOf returns the jobs that a system can run. It skips each job for which obstacle gives a reason, and counts it in the result.
func (r *run) jobsOf(trace *workload.Jobs, s *scenario.System, obstacle func(*workload.Job) string) ([]workload.Job, error) {
	if r.start.IsZero() {
		r.start = trace.Start
	}
	for reason, n := range trace.Skipped {
		r.result.Skipped[reason] += n
	}
	// Runs share the trace, so it is copied only once a job is left out.
	jobs, reason := trace.Jobs, ""
	for i := range trace.Jobs {
		found := obstacle(&trace.Jobs[i])
		switch {
		case found == "" && reason != "":
			jobs = append(jobs, trace.Jobs[i])
		case found != "" && reason == "":
			jobs, reason = slices.Clone(jobs[:i]), found
		}
		if found != "" {
			r.result.Skipped[found]++
		}
	}
	switch {
	case len(jobs) > 0:
		return jobs, nil
	case reason == tooWide:
		return nil, fmt.Errorf("every job needs more than its %d nodes. Set cpus_per_node, or give it more nodes", len(s.Nodes))
	default:
		return nil, fmt.Errorf("no job can run, and the first needs %s. Check the nodes' capacity", reason)
	}
}

// longestWait returns how long a job may wait, which is never for a job with no deadline.
func (b *batch) longestWait(j *job) time.Duration {
	if j.HasDeadline {
		return j.LongestWait
	}
	return cmp.Or(b.Jobs.LongestWait, never)
}

func (b *batch) next() time.Duration {
	next := never
	if len(b.running) > 0 {
		next = b.running[0].ends
	}
	if b.arrived < len(b.trace) {
		return min(next, b.trace[b.arrived].Arrival)
	}
	return next
}

func byEnd(x, y *job) int {
	return cmp.Or(cmp.Compare(x.ends, y.ends), cmp.Compare(x.number, y.number))
}

func (b *batch) advance() {
	r := b.run
	for len(b.running) > 0 && b.running[0].ends <= r.now {
		b.end(b.running[0])
		b.running = b.running[1:]
	}
	if b.levelChanges != r.levelChanges {
		b.levelChanges = r.levelChanges
		for _, j := range b.running {
			b.updateEnd(j)
		}
		slices.SortFunc(b.running, byEnd)
	}
	for ; b.arrived < len(b.trace) && b.trace[b.arrived].Arrival <= r.now; b.arrived++ {
		j := &job{Job: &b.trace[b.arrived], number: b.arrived}
		b.placer.admit(j)
		at, _ := slices.BinarySearchFunc(b.queue, j, b.compare)
		b.queue, r.planOutdated = slices.Insert(b.queue, at, j), true
	}
	if !b.blocked && len(b.queue) > 0 {
		b.placer.startJobs()
	}
	before := b.wanted
	b.wanted, b.asked = nil, 0
	if len(b.queue) > 0 {
		b.wanted, b.asked = b.placer.demand()
	}
	r.planOutdated = r.planOutdated || !slices.EqualFunc(before, b.wanted, func(x, y sources.Quota) bool { return x.Name == y.Name && x.Count == y.Count })
}

// begin starts a job on the nodes of its grants.
func (b *batch) begin(j *job) {
	r := b.run
	j.started, j.ends, j.speed = r.now, r.now+j.Runtime, 1
	for _, g := range j.grants {
		if !b.hasJobs(g.node) {
			b.busy++
		}
		b.taken[g.node] = b.taken[g.node].plus(g.resources)
		b.addLoad(g, j.Load)
	}
	b.updateEnd(j)
	at, _ := slices.BinarySearchFunc(b.running, j, byEnd)
	b.running, b.waits = slices.Insert(b.running, at, j), append(b.waits, j.waited+r.now-j.Arrival)
	if b.Scheduler == scenario.Recorded {
		r.result.Replay.add(r.now - j.Arrival)
	}
}

func (b *batch) hasJobs(id fleet.NodeID) bool { return b.taken[id][cores] > 0 }

// addLoad changes a node's load by that of the cores of a grant. Rounding must not make a node that has jobs look idle.
func (b *batch) addLoad(g grant, load float64) {
	share := float64(g.resources[cores]) / float64(b.sizes[g.node][cores])
	b.run.setLoad(g.node, max(b.run.machines[g.node].load+load*share, math.SmallestNonzeroFloat64))
}

// updateEnd moves a job's end when its speed has changed. A job runs as fast as its slowest node.
func (b *batch) updateEnd(j *job) {
	speed := math.Inf(1)
	for _, g := range j.grants {
		speed = min(speed, b.run.speed(g.node))
	}
	if speed != j.speed {
		j.ends, j.speed = b.run.now+max(time.Duration(math.Round(float64(j.ends-b.run.now)*j.speed/speed)), 1), speed
	}
}

func (b *batch) end(j *job) {
	for _, g := range j.grants {
		b.taken[g.node] = b.taken[g.node].minus(g.resources)
		if b.hasJobs(g.node) {
			b.addLoad(g, -j.Load)
		} else {
			b.run.setLoad(g.node, 0)
			b.busy--
		}
	}
	j.hasEnded, b.part.Jobs = true, b.part.Jobs+1
	if j.waited+b.run.now-j.Arrival-j.Runtime > b.longestWait(j) {
		b.lateEnds = append(b.lateEnds, b.run.now)
	}
}

func (b *batch) quotas() []sources.Quota {
	if !b.JobsWakeNodes || b.blocked {
		return nil
	}
	return b.wanted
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
	if b.Scheduler == scenario.Recorded {
		b.run.warn("System %s replays its log, so a manager's choice of %s has no effect. Set scheduler to have the jobs scheduled anew.", b.Name, actuator)
		return
	}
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
	return len(collect.Filter(b.queue, func(j *job) bool { return j.waited+b.run.now-j.Arrival > b.longestWait(j) }))
}

// tally counts the jobs that ended late in the period, and the jobs that have waited too long so far. Without the waiting
// jobs, a manager whose nodes are all off would see no violations.
func (b *batch) tally(period time.Duration) tally {
	earlier, _ := slices.BinarySearch(b.lateEnds, b.run.now-period+1)
	return tally{violations: float64(len(b.lateEnds) - earlier + b.waitingTooLong())}
}

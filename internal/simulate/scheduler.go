package simulate

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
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

// scheduler is a placer that models a batch scheduler. Jobs share a node as far as its cores, memory and GPUs allow.
type scheduler struct {
	*batch
	// whenEmpty counts the tasks of each shape that the system holds when it has no jobs.
	whenEmpty map[shape]int
	// free is the memory that each space reuses.
	free []resources
	// kinds is up to date while the system's nodes are kindsOf.
	kinds   nodeKinds
	kindsOf []fleet.NodeID
}

func (b *batch) useScheduler(trace *workload.Jobs) (err error) {
	s := &scheduler{batch: b, whenEmpty: map[shape]int{}, free: make([]resources, len(b.sizes))}
	b.placer = s
	b.trace, err = b.run.jobsOf(trace, &b.System, s.obstacle)
	return err
}

// canEverRun goes by the nodes that the system has when it first sees a shape. obstacle shows it every shape before the run.
func (s *scheduler) canEverRun(q request) bool {
	tasks, isKnown := s.whenEmpty[q.shape]
	if !isKnown {
		tasks = space{s.Nodes, s.sizes, s.sizes}.tasks(q.shape)
		s.whenEmpty[q.shape] = tasks
	}
	return tasks >= q.tasks
}

// requestOf gives whole nodes to a job whose CPUs do not fit evenly on its number of nodes. It may have run on unlike nodes, or
// its log may count threads where the nodes count cores.
func (s *scheduler) requestOf(j *workload.Job) request {
	q := newRequest(j, s.Exclusive)
	if q.isOnePerNode && !s.canEverRun(q) {
		q.each[cores], q.isExclusive = 0, true
	}
	return q
}

// obstacle says why a job could never run, or nothing.
func (s *scheduler) obstacle(j *workload.Job) string {
	switch {
	case s.canEverRun(s.requestOf(j)):
		return ""
	case s.canEverRun(s.requestOf(&workload.Job{Nodes: j.Nodes, CPUs: j.CPUs})):
		return "more memory or GPUs than the nodes have"
	}
	return tooWide
}

func (s *scheduler) admit(j *job) { j.request = s.requestOf(j.Job) }

// freeOn returns nothing for a node that has the work of another system, which a manager may have moved here.
func (s *scheduler) freeOn(id fleet.NodeID) resources {
	if s.run.machines[id].load > 0 && !s.hasJobs(id) {
		return resources{}
	}
	return s.sizes[id].minus(s.taken[id])
}

// spaceOn returns the room on some nodes, and keeps it in free.
func (s *scheduler) spaceOn(nodes []fleet.NodeID, free []resources) space {
	for _, id := range nodes {
		free[id] = s.freeOn(id)
	}
	return space{nodes, free, s.sizes}
}

// startJobs fills the nodes that have jobs before the idle ones, so that the idle ones can go off.
func (s *scheduler) startJobs() {
	var shared, idle []fleet.NodeID
	for _, id := range s.Nodes {
		if nodeset.Has(s.run.controller.HeldUp, id) {
			continue
		}
		if m := &s.run.machines[id]; m.isIdle() {
			idle = append(idle, id)
		} else if m.state == providers.On && s.freeOn(id)[cores] > 0 {
			shared = append(shared, id)
		}
	}
	if len(shared)+len(idle) == 0 {
		return
	}
	s.run.rank(s.Allocator, shared)
	s.run.rank(s.Allocator, idle)
	open := s.spaceOn(append(shared, idle...), s.free)
	for len(s.queue) > 0 {
		grants, fits := open.find(s.queue[0].request)
		if !fits {
			break
		}
		s.start(s.queue[0], open, grants)
		s.queue = s.queue[1:]
	}
	if s.Scheduler == policy.EASYBackfill && len(s.queue) > 1 {
		s.backfill(open)
	}
}

func (s *scheduler) start(j *job, open space, grants []grant) {
	j.grants = grants
	open.take(grants)
	s.begin(j)
}

// backfill starts the later jobs that do not delay the first job of the queue.
func (s *scheduler) backfill(open space) {
	var reserved *reservation
	// most bounds the tasks of each shape that still fit, once a job of that shape has failed to.
	most := map[shape]int{}
	for i := 1; i < min(len(s.queue), backfillDepth); i++ {
		j := s.queue[i]
		if tasks, isKnown := most[j.request.shape]; isKnown && j.request.tasks > tasks {
			continue
		}
		grants, fits := open.find(j.request)
		if !fits {
			most[j.request.shape] = open.tasks(j.request.shape)
			continue
		}
		if reserved == nil {
			reserved = s.reserve(s.queue[0].request)
		}
		if s.run.now+j.estimate() > reserved.at && !reserved.giveUp(grants) {
			continue
		}
		s.start(j, open, grants)
		s.queue = slices.Delete(s.queue, i, i+1)
		i--
	}
}

// reservation is the room that the first job of the queue is expected to find.
type reservation struct {
	space
	shape shape
	at    time.Duration
	// spare counts the tasks that would fit beyond those of the job.
	spare int
}

// reserve finds when a request is expected to start, which is never if it would not fit even with no job running.
func (s *scheduler) reserve(first request) *reservation {
	usable := collect.Filter(s.Nodes, func(id fleet.NodeID) bool {
		state := s.run.machines[id].state
		return state == providers.On || state == providers.Starting || s.JobsWakeNodes
	})
	v := &reservation{space: s.spaceOn(usable, make([]resources, len(s.sizes))), shape: first.shape, at: s.run.now}
	v.spare = v.tasks(first.shape) - first.tasks
	if v.spare >= 0 {
		for _, id := range s.Nodes {
			v.at = max(v.at, s.run.now+s.run.fleet.Nodes[id].StartTakes)
		}
		return v
	}
	expected := func(j *job) time.Duration { return max(j.started+j.estimate(), s.run.now) }
	for _, j := range slices.SortedFunc(slices.Values(s.running), func(x, y *job) int { return cmp.Compare(expected(x), expected(y)) }) {
		if v.spare >= 0 && expected(j) > v.at {
			break
		}
		v.at = expected(j)
		for _, g := range j.grants {
			v.spare -= v.tasksOn(g.node, v.shape)
			v.free[g.node] = v.free[g.node].plus(g.resources)
			v.spare += v.tasksOn(g.node, v.shape)
		}
	}
	if v.spare < 0 {
		v.at = never
	}
	return v
}

// giveUp takes grants out of the reserved room if the first job can spare them, and reports whether it can.
func (v *reservation) giveUp(grants []grant) bool {
	lost := 0
	for _, g := range grants {
		lost += v.tasksOn(g.node, v.shape) - v.shape.tasksIn(v.free[g.node].minus(g.resources), v.sizes[g.node])
	}
	if lost > v.spare {
		return false
	}
	v.spare -= lost
	v.take(grants)
	return true
}

package simulate

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// resources is an amount of cores, memory and GPUs, in thousandths as in a node's capacity.
type resources [3]int64

// The positions in resources.
const (
	cores = iota
	memory
	gpus
)

// unlimited stands for an amount that a node does not declare, and that therefore keeps no job from it.
const unlimited = 1 << 50

func (a resources) plus(b resources) resources {
	return resources{a[0] + b[0], a[1] + b[1], a[2] + b[2]}
}

func (a resources) minus(b resources) resources {
	return resources{a[0] - b[0], a[1] - b[1], a[2] - b[2]}
}

func (a resources) exceeds(b resources) bool { return a[0] > b[0] || a[1] > b[1] || a[2] > b[2] }

// totalsOf returns what a job takes on all of its nodes together.
func totalsOf(j *workload.Job) resources {
	return resources{int64(j.CPUs) * fleet.Unit, int64(j.MemoryGB * fleet.Unit), int64(j.GPUs) * fleet.Unit}
}

// sizesFor returns what each node of the fleet offers to a system's jobs. Nodes differ only in what some job asks for, so that
// the planner may choose freely among the nodes that are alike to the jobs.
func (r *run) sizesFor(s *scenario.System, jobs []workload.Job) []resources {
	var isAsked [len(resources{})]bool
	for i := range jobs {
		for resource, amount := range totalsOf(&jobs[i]) {
			isAsked[resource] = isAsked[resource] || amount > 0
		}
	}
	// Once one node declares GPUs, the nodes that do not declare any have none.
	countsGPUs := isAsked[gpus] && slices.ContainsFunc(s.Nodes, func(id fleet.NodeID) bool { return r.fleet.Nodes[id].Capacity["gpus"] > 0 })
	sizes := make([]resources, len(r.fleet.Nodes))
	for id := range sizes {
		capacity, size := r.fleet.Nodes[id].Capacity, resources{fleet.Unit, unlimited, unlimited}
		if isAsked[cores] {
			size[cores] = cmp.Or(int64(s.CPUsPerNode)*fleet.Unit, capacity[fleet.Cores], fleet.Unit)
		}
		if isAsked[memory] {
			size[memory] = cmp.Or(capacity[fleet.MemoryGB], unlimited)
		}
		if countsGPUs {
			size[gpus] = capacity["gpus"]
		}
		sizes[id] = size
	}
	unsized := collect.Filter(s.Nodes, func(id fleet.NodeID) bool { return r.fleet.Nodes[id].Capacity[fleet.Cores] == 0 })
	if isAsked[cores] && s.CPUsPerNode == 0 && len(unsized) > 0 {
		r.warn("The jobs give their CPUs, but %.80s declare no cores, and count as one core each. Set cores in their capacity, or cpus_per_node.", nodeset.Fold(r.fleet, unsized))
	}
	return sizes
}

// request is what a job asks of the scheduler: some tasks of one shape. For example, a job of 8 CPUs has 8 tasks of one core,
// and a job of 8 CPUs on 2 nodes has 2 tasks of 4 cores, each on a node of its own.
type request struct {
	shape
	// cpus is divided among the tasks as evenly as possible. The shape has the cores of the largest task.
	tasks, cpus int
}

// shape is what a task needs of a node.
type shape struct {
	each resources
	// isExclusive says that the job takes all of each node that it gets.
	isExclusive, isOnePerNode bool
}

// grant is what a job holds of one node.
type grant struct {
	node fleet.NodeID
	resources
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func newRequest(j *workload.Job, isExclusive bool) request {
	// A GPU cannot be split, so a job that may spread over any nodes has a task for each of its GPUs.
	q := request{tasks: cmp.Or(j.Nodes, j.GPUs, j.CPUs), shape: shape{isExclusive: isExclusive || j.CPUs == 0, isOnePerNode: j.Nodes > 0}}
	if j.CPUs > 0 {
		q.cpus = max(j.CPUs, q.tasks)
	}
	totals := totalsOf(j)
	q.each = resources{int64(divideUp(q.cpus, q.tasks)) * fleet.Unit, totals[memory] / int64(q.tasks), totals[gpus] / int64(q.tasks)}
	return q
}

// tasksIn counts the tasks of this shape that fit into the free part of a node.
func (s shape) tasksIn(free, size resources) int {
	if s.isExclusive && free != size || s.each.exceeds(free) {
		return 0
	}
	if s.isOnePerNode {
		return 1
	}
	tasks := int64(math.MaxInt32)
	for resource, amount := range s.each {
		if amount > 0 {
			tasks = min(tasks, free[resource]/amount)
		}
	}
	return int(tasks)
}

// space is the free part of some nodes.
type space struct {
	// nodes is in the order in which they are filled. free and sizes are by node, over the whole fleet.
	nodes       []fleet.NodeID
	free, sizes []resources
}

func (m space) tasksOn(id fleet.NodeID, s shape) int { return s.tasksIn(m.free[id], m.sizes[id]) }

// tasks counts the tasks of a shape that fit.
func (m space) tasks(s shape) (count int) {
	for _, id := range m.nodes {
		count += m.tasksOn(id, s)
	}
	return count
}

// find returns where as many of a request's tasks as possible would go, and whether that is all of them.
func (m space) find(q request) (grants []grant, isComplete bool) {
	placed := 0
	for _, id := range m.nodes {
		n := min(m.tasksOn(id, q.shape), q.tasks-placed)
		if n == 0 {
			continue
		}
		g := grant{id, m.sizes[id]}
		if !q.isExclusive {
			cpus := divideUp((placed+n)*q.cpus, q.tasks) - divideUp(placed*q.cpus, q.tasks)
			g.resources = resources{int64(cpus) * fleet.Unit, int64(n) * q.each[memory], int64(n) * q.each[gpus]}
		}
		grants, placed = append(grants, g), placed+n
		if placed == q.tasks {
			return grants, true
		}
	}
	return grants, false
}

func (m space) take(grants []grant) {
	for _, g := range grants {
		m.free[g.node] = m.free[g.node].minus(g.resources)
	}
}

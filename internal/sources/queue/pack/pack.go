// Package pack works out which nodes the waiting jobs need. It packs the jobs onto the nodes by every resource, first
// fit, with the hardest to place first. It fills running nodes before it takes one that is off.
//
// The result is only a count of nodes for the planner to start. The scheduler will place the jobs by its own rules.
package pack

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

// Node is a node of the scheduler's, with what napctl knows of it.
type Node struct {
	*scheduler.Node
	Use Use
	// IsForeign marks a node that is not napctl's to switch. Jobs that fit on such nodes wake none.
	IsForeign bool
	// Label tells apart nodes that the scheduler describes alike. Cost ranks the nodes that are off.
	Label string
	Cost  float64
	// Reservations has those of the node that have not ended.
	Reservations []*scheduler.Reservation
}

// Use is what a node can do for a waiting job.
type Use uint8

// The uses.
const (
	// Idle nodes are on, or on their way, and have no job.
	Idle Use = iota
	Off
	// Shared nodes have jobs, and may have room for more.
	Shared
	Full
	// Away nodes take no job now, and will again without anybody's help.
	Away
	OutOfService
	uses
)

// Group is waiting jobs that ask for the same.
type Group struct {
	Request *scheduler.Request
	Copies  int
	// Ends is when a job would end if its nodes were started now. It is zero for never.
	Ends time.Time
	// MayShare lets the jobs count on room beside running jobs. IsAlone gives each its own nodes, whatever it asks for.
	MayShare, IsAlone bool
	// Failed has nodes that the scheduler would not start the jobs on. No node of their kinds is used.
	// Tried has nodes to pass over for as long as their kind has others. Both are places in the list of nodes.
	Failed, Tried []int
	// Probes is how many sets of each kind of node to take, beyond what the jobs need.
	Probes int
}

// Result is the nodes to have on. All numbers are places in the list of nodes, and no foreign node is among them.
type Result struct {
	// Named has the nodes that jobs ask for by name, and Chosen the others for which no like node would do.
	Named, Chosen []int
	// Pools have no node in common.
	Pools []Pool
	// Outcomes is by group.
	Outcomes []Outcome
}

// Pool asks for any Count of some like nodes that are off.
type Pool struct {
	Nodes []int
	Count int
}

// Outcome is what has become of a group.
type Outcome struct {
	// IdleSets has the nodes of each job that needs only Idle ones, foreign or not.
	IdleSets [][]int
	Obstacle Obstacle
	// Lacking has, for NeedsRepair, some nodes that would be enough. Misfit is, for NoSuchNodes, what is asked for in vain.
	Lacking []int
	Misfit  scheduler.Chunk
}

// Obstacle says why no job of a group can ever start as things are.
type Obstacle uint8

// The obstacles. Jobs that only have to wait for other jobs, or for a reservation to end, have None.
const (
	None Obstacle = iota
	NeedsRepair
	NoSuchNodes
	AllKindsFailed
)

// maxProbedKinds bounds the kinds of node that are tried at the same time. The others have their turn afterwards.
const maxProbedKinds = 8

// Pack does not alter its input.
func Pack(now time.Time, nodes []Node, groups []Group) Result {
	c := newCluster(now, nodes, groups)
	jobs := make([]*job, len(groups))
	for i := range groups {
		jobs[i] = c.compile(&groups[i])
	}
	for _, j := range slices.SortedStableFunc(slices.Values(jobs), func(a, b *job) int {
		return cmp.Or(cmp.Compare(a.suited, b.suited), -cmp.Compare(a.size, b.size))
	}) {
		c.serve(j)
	}
	result := c.result()
	result.Outcomes = collect.Map(jobs, func(j *job) Outcome { return j.Outcome })
	return result
}

// serve takes nodes for the jobs of a group.
func (c *cluster) serve(j *job) {
	defer c.tidy(j)
	j.ruleOut(c, j.Failed)
	var used []int
	for j.left = j.Copies; j.left > 0; j.left-- {
		set := c.take(j, j.IsAlone)
		if set == nil {
			break
		}
		if j.Probes > 0 {
			used = append(used, set...)
		}
	}
	if j.left == j.Copies {
		c.explain(j)
		return
	}
	j.left = 1
	for sets, kinds := j.Probes-1, 0; len(used) > 0 && kinds < maxProbedKinds; sets, kinds = j.Probes, kinds+1 {
		if kinds > 0 {
			j.ruleOut(c, used)
			used = nil
		}
		for range sets {
			used = append(used, c.take(j, true)...)
		}
	}
}

// take finds room for one job now, and returns its nodes, or nil.
func (c *cluster) take(j *job, alone bool) []int {
	a := c.find(j, now, alone)
	if a == nil {
		return nil
	}
	set := a.commit()
	if !slices.ContainsFunc(set, func(i int) bool { return c.nodes[i].Use != Idle }) {
		j.IdleSets = append(j.IdleSets, set)
	}
	return set
}

// explain is for a group of which no job fits now. If it must wait for running jobs, the further nodes that it needs are
// taken now, since a scheduler keeps no nodes free for a job that could not run on those that it has.
func (c *cluster) explain(j *job) {
	for horizon := soon; horizon <= repaired; horizon++ {
		a := c.find(j, horizon, j.IsAlone)
		if a == nil {
			continue
		}
		a.undo()
		for _, taken := range a.taken {
			switch n := taken.node; {
			case horizon == soon && n.Use <= Off:
				c.claim(n, taken.pin)
				clear(n.free)
			case n.Use == OutOfService:
				j.Obstacle, j.Lacking = NeedsRepair, append(j.Lacking, n.index)
			}
		}
		return
	}
	j.Obstacle, j.Misfit = NoSuchNodes, *j.choices[0][0].Chunk
	if len(j.Failed) > 0 {
		j.Obstacle = AllKindsFailed
	}
}

func (c *cluster) result() (r Result) {
	for _, k := range c.kinds {
		if k.IsForeign {
			continue
		}
		var pool Pool
		for _, n := range slices.Concat(k.nodes[Idle], k.nodes[Off]) {
			switch {
			case n.pin == named:
				r.Named = append(r.Named, n.index)
			case n.isClaimed && (n.pin == chosen || n.Use == Idle):
				r.Chosen = append(r.Chosen, n.index)
			case n.Use == Off:
				pool.Nodes = append(pool.Nodes, n.index)
				if n.isClaimed {
					pool.Count++
				}
			}
		}
		if pool.Count > 0 {
			r.Pools = append(r.Pools, pool)
		}
	}
	return r
}

package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// Job is a job that has not ended.
type Job struct {
	// IDs holds the job's own, and that of its array.
	IDs []string
	// User is its owner, if the scheduler tells.
	User string
	// Hosts are those that it runs on.
	Hosts []string
	// Ends is when a running job reaches its time limit, or zero if that is not known.
	Ends time.Time

	// Request is nil unless the job waits, and more nodes could start it. Jobs that ask for the same should
	// share one value, since the work of packing is done once for each.
	Request *Request
	// Copies is how many tasks of an array could start now. It is 1 for any other job that has a Request.
	Copies int
	// Since is when it could first have started, or zero if that is not known.
	Since time.Time
	// TimeLimit is the shortest time that it would accept, or zero for no limit.
	TimeLimit time.Duration
	// Reason is the scheduler's for the wait. IsOutranked says that it is the turn of other jobs first.
	Reason      string
	IsOutranked bool
	// UnfitFor has the job's partitions if the scheduler has found that none of them could ever run it. It then has no Request.
	UnfitFor []string
}

// Request is what a job asks for.
type Request struct {
	// Choices are the ways to run it, of which one is enough. A choice takes all of its chunks at the same time.
	Choices     [][]Chunk
	Arrangement Arrangement
	// Reservation names the one that the job runs in, if any.
	Reservation string
	// GroupBy, if set, is a name for which all of the job's nodes must have the same feature NAME=VALUE.
	GroupBy string
}

// Arrangement says whether the chunks of a choice share nodes.
type Arrangement uint8

// The arrangements.
const (
	Free Arrangement = iota
	// Scatter gives no node to two chunks, and Pack puts all chunks on one node.
	Scatter
	Pack
)

// Chunk is some work that is spread over nodes which all meet the same conditions.
type Chunk struct {
	Parts []Part
	// MostNodes is 0 for no bound.
	LeastNodes, MostNodes int
	// PerNode is the least that it takes of each of its nodes, whatever its Parts there add up to.
	// Has is what each node must have, and is not used up.
	PerNode, Has Amounts
	// MemoryPerCPU is what each node must have for every CPU in it that the chunk could use.
	MemoryPerCPU int64
	// IsExclusive keeps other jobs from its nodes.
	IsExclusive bool
	// TakesWholeCores rounds its CPUs on a node up to whole cores. ThreadsPerCore, if set, is how many CPUs of a core it can use.
	TakesWholeCores bool
	ThreadsPerCore  int

	// Partition is empty for any node. If no node is in the partition, the nodes that are in none will do.
	Partition  string
	Constraint Constraint
	// Quotas are further constraints that only some of its nodes must meet.
	Quotas []Quota
	// It runs on each of the Required hosts and on none of the Excluded. Among, if set, has all that it may run on.
	Required, Excluded, Among []string
}

// Part is a number of equal pieces, such as tasks. A piece is never split between nodes.
type Part struct {
	Count int
	Each  Amounts
	// MostPerNode is 0 for no bound.
	MostPerNode int
}

// Quota asks that so many nodes meet a constraint.
type Quota struct {
	Constraint Constraint
	Nodes      int
}

// Amounts is by the name of a resource. A typed resource counts under both of its names, such as "gpu" and "gpu:a100".
type Amounts map[string]int64

// The resources that every scheduler has. Memory and Scratch are in MiB.
const (
	CPUs    = "cpus"
	Memory  = "memory"
	Scratch = "scratch"
	GPUs    = "gpu"
)

// Constraint is a condition on a node's features. It has one of its fields, or none, and then always holds.
type Constraint struct {
	Feature      string
	AllOf, AnyOf []Constraint
}

// Holds evaluates it.
func (c Constraint) Holds(features []string) bool {
	switch {
	case c.Feature != "":
		return slices.Contains(features, c.Feature)
	case len(c.AnyOf) > 0:
		return slices.ContainsFunc(c.AnyOf, func(part Constraint) bool { return part.Holds(features) })
	default:
		return !slices.ContainsFunc(c.AllOf, func(part Constraint) bool { return !part.Holds(features) })
	}
}

// String writes it as Slurm does.
func (c Constraint) String() string {
	switch {
	case len(c.AnyOf) > 0:
		return "(" + strings.Join(collect.Map(c.AnyOf, Constraint.String), "|") + ")"
	case len(c.AllOf) > 0:
		return strings.Join(collect.Map(c.AllOf, Constraint.String), "&")
	default:
		return c.Feature
	}
}

// String describes the chunk to a person, as in "2 nodes, 8 cpus, 4 gpu:a100, partition gpu".
func (c Chunk) String() string {
	total, words := Amounts{}, []string{}
	for _, part := range c.Parts {
		for name, amount := range part.Each {
			total[name] += amount * int64(part.Count)
		}
	}
	for _, each := range []Amounts{c.PerNode, c.Has} {
		for name, amount := range each {
			total[name] = max(total[name], amount*int64(max(c.LeastNodes, 1)))
		}
	}
	add := func(isSaid bool, text string) {
		if isSaid {
			words = append(words, text)
		}
	}
	add(c.LeastNodes > 1 || c.MostNodes == 1, fmt.Sprint(max(c.LeastNodes, 1), map[bool]string{false: " node", true: " nodes"}[c.LeastNodes > 1]))
	names := slices.Sorted(maps.Keys(total))
	for i, name := range names {
		isAlsoTyped := i+1 < len(names) && strings.HasPrefix(names[i+1], name+":") && total[names[i+1]] == total[name]
		if name == Memory || name == Scratch {
			add(total[name] > 0, fmt.Sprintf("%d MiB of %s", total[name], name))
		} else {
			add(total[name] > 0 && !isAlsoTyped, fmt.Sprint(total[name], " ", name))
		}
	}
	add(c.MemoryPerCPU > 0, fmt.Sprintf("%d MiB for every CPU of whole nodes", c.MemoryPerCPU))
	add(c.Constraint.String() != "", "features "+c.Constraint.String())
	for _, quota := range c.Quotas {
		add(true, fmt.Sprintf("features %s on %d", quota.Constraint, quota.Nodes))
	}
	add(c.Partition != "", "partition "+c.Partition)
	add(len(c.Required)+len(c.Among) > 0, "on "+fleet.FoldHosts(slices.Concat(c.Required, c.Among)))
	add(len(c.Excluded) > 0, "not on "+fleet.FoldHosts(c.Excluded))
	return strings.Join(words, ", ")
}

// CountTasks returns the number of indices in an array's list such as "1-9:2,20%3", and the limit after the
// percent sign, or 0 for none.
func CountTasks(text string) (count, limit int) {
	ranges, most, _ := strings.Cut(text, "%")
	for _, item := range Split(ranges, ",") {
		first, last, step := 0, 0, 1
		if n, _ := fmt.Sscanf(item, "%d-%d:%d", &first, &last, &step); n < 2 {
			last = first
		}
		count += max(last-first, 0)/max(step, 1) + 1
	}
	limit, _ = strconv.Atoi(most)
	return count, limit
}

// Split cuts a text at spaces and at each of some separators, and leaves out what is empty.
func Split(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || strings.ContainsRune(separators, r) })
}

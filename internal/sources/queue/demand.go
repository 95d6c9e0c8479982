package queue

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// poolDemand is a demand for some of the nodes, by their names in the scheduler.
type poolDemand struct {
	// Name stays the same from run to run.
	Name  string
	Nodes []string
	Count int
}

// runningJobs is the Name of the Want for the nodes that have jobs.
const runningJobs = "running jobs"

// demandOf turns jobs into demand on the given nodes. Each pool of nodes that some
// jobs wait for is asked for by itself, so pools that overlap may wake too few at
// first. Those then get jobs, and the next run wakes more.
func demandOf(nodes []Node, jobs []Job, wholeNodes bool) (wants []poolDemand) {
	var (
		byName            = newNodeIndex(nodes)
		running, required = map[string]bool{}, map[string]bool{}
		byAsk, byList     = map[string]*pool{}, map[string]*pool{}
	)
	for _, job := range jobs {
		for _, host := range job.Hosts {
			if node, found := byName.Find(host); found {
				running[node.Name] = true
			}
		}
		for _, ask := range job.Waits {
			for _, host := range ask.Required {
				if node, found := byName.Find(host); found && node.Service != drainedByOthers {
					required[node.Name] = true
				}
			}
			if len(ask.Required) > 0 && len(ask.Required) >= ask.Nodes {
				continue
			}
			key := fmt.Sprint(ask.LeastCPUs, ask.LeastGPUs, ask.LeastMemoryMB, ask.Partitions, ask.Features, ask.Excluded)
			if byAsk[key] == nil {
				p := newPool(nodes, ask)
				byList[p.list] = cmp.Or(byList[p.list], p)
				byAsk[key] = byList[p.list]
			}
			byAsk[key].add(ask, wholeNodes)
		}
	}
	for name, set := range map[string]map[string]bool{runningJobs: running, "jobs that name nodes": required} {
		if len(set) > 0 {
			wants = append(wants, poolDemand{name, slices.SortedFunc(maps.Keys(set), fleet.CompareNames), len(set)})
		}
	}
	slices.SortFunc(wants, func(a, b poolDemand) int { return strings.Compare(a.Name, b.Name) })
	waiting := 0
	for _, list := range slices.Sorted(maps.Keys(byList)) {
		if p := byList[list]; p.count() > 0 {
			name := "waiting jobs"
			waiting++
			if waiting > 1 {
				name = fmt.Sprint(name, " ", waiting)
			}
			wants = append(wants, poolDemand{name, p.free, p.count()})
		}
	}
	return wants
}

// pool is the nodes that suit some jobs, and what those jobs ask of them.
type pool struct {
	// free are those that could take a job, and list is their host list.
	free []string
	list string
	// suited counts the occupied ones too. fewestCPUs is that of the smallest free one.
	suited, fewestCPUs int

	widest int
	load   float64
}

func newPool(nodes []Node, ask jobRequest) *pool {
	p := &pool{fewestCPUs: math.MaxInt}
	for _, node := range nodes {
		if node.Service == drainedByOthers || !node.suits(ask) {
			continue
		}
		p.suited++
		if !node.Occupied {
			p.free, p.fewestCPUs = append(p.free, node.Name), min(p.fewestCPUs, max(node.CPUs, 1))
		}
	}
	slices.SortFunc(p.free, fleet.CompareNames)
	p.list = fmt.Sprint(fleet.FoldHosts(p.free), " ", p.suited)
	return p
}

// suits takes a size that the scheduler does not give as enough.
func (n Node) suits(ask jobRequest) bool {
	hasOneOf := func(have, wanted []string) bool {
		return slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(have, name) })
	}
	return (n.CPUs == 0 || n.CPUs >= ask.LeastCPUs) && (n.MemoryMB == 0 || n.MemoryMB >= ask.LeastMemoryMB) && n.GPUs >= ask.LeastGPUs &&
		(len(ask.Partitions) == 0 || hasOneOf(n.Partitions, ask.Partitions)) && !slices.Contains(ask.Excluded, n.Name) &&
		!slices.ContainsFunc(ask.Features, func(choice []string) bool { return !hasOneOf(n.Features, choice) })
}

// add passes over a job that is wider than the pool, which no node that is woken could start.
func (p *pool) add(ask jobRequest, wholeNodes bool) {
	if ask.Nodes > p.suited {
		return
	}
	load := float64(max(ask.CPUs, ask.Nodes)) / float64(p.fewestCPUs)
	if wholeNodes {
		load = max(math.Ceil(load), float64(ask.Nodes))
	}
	p.widest, p.load = max(p.widest, ask.Nodes, 1), p.load+load*float64(max(ask.Copies, 1))
}

func (p *pool) count() int {
	const rounding = 1e-9
	return int(min(max(float64(p.widest), math.Ceil(p.load-rounding)), float64(len(p.free))))
}

// nodeIndex finds a node by its name, or by a name that differs only in having or lacking a domain.
type nodeIndex struct{ exact, short map[string]*Node }

// newNodeIndex leaves out a short name that several nodes share.
func newNodeIndex(nodes []Node) nodeIndex {
	index := nodeIndex{map[string]*Node{}, map[string]*Node{}}
	for i, node := range nodes {
		index.exact[node.Name] = &nodes[i]
		if short, _, hasDomain := strings.Cut(node.Name, "."); hasDomain {
			_, isShared := index.short[short]
			index.short[short] = &nodes[i]
			if isShared {
				index.short[short] = nil
			}
		}
	}
	return index
}

// Find returns the node that a name stands for.
func (i nodeIndex) Find(name string) (Node, bool) {
	short, _, _ := strings.Cut(name, ".")
	if node := cmp.Or(i.exact[name], i.short[name], i.exact[short]); node != nil {
		return *node, true
	}
	return Node{}, false
}

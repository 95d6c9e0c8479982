package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

var errOtherNodes = errors.New("no node of the log is one of the system's")

// replay is a placer that gives each job the nodes that its log names. A job joins the queue at the time of its recorded start,
// so with every node on, each node is busy exactly when the log says. A job starts later only if one of its nodes is not up, or
// is still held by a job that was itself delayed.
type replay struct {
	*batch
	// lists has each host list of the log.
	lists map[string]hostList
	// unfinished has, by node, the jobs that have joined the queue, in that order. Those that have ended are dropped lazily.
	unfinished [][]tenant
}

// hostList is the nodes of one job.
type hostList struct {
	// nodes has those that the system has, and count includes the others.
	nodes []fleet.NodeID
	count int
}

// tenant is a job, with what it holds or will hold of one node.
type tenant struct {
	job *job
	resources
}

func (b *batch) useReplay(trace *workload.Jobs) (err error) {
	if trace.Jobs[0].Recorded == nil {
		return fmt.Errorf("the scheduler %q needs a log from sacct, with the columns NodeList and Start. Export them, or choose another scheduler", scenario.Recorded)
	}
	p := &replay{batch: b, lists: map[string]hostList{}, unfinished: make([][]tenant, len(b.sizes))}
	found, others := p.findNodes(trace.Jobs)
	if !found {
		return fmt.Errorf("%w: the log has %.80s, and the system has %.80s", errOtherNodes, others, nodeset.Fold(b.run.fleet, b.Nodes))
	}
	if others != "" {
		b.run.warn("The log has nodes that system %s does not have, and their work is left out: %.200s.", b.Name, others)
	}
	b.placer, b.Scheduler = p, scenario.Recorded
	b.trace, err = b.run.jobsOf(byRecordedStart(trace), &b.System, func(j *workload.Job) string {
		return phrase.If(len(p.lists[j.Recorded.Hosts].nodes) == 0, "on nodes that the system does not have")
	})
	return err
}

// findNodes fills lists. It reports whether any node is the system's, and returns the others as a host list.
func (p *replay) findNodes(jobs []workload.Job) (found bool, others string) {
	ours, foreign := map[string]fleet.NodeID{}, map[string]bool{}
	for i := range jobs {
		text := jobs[i].Recorded.Hosts
		if _, isKnown := p.lists[text]; isKnown {
			continue
		}
		hosts, _ := fleet.ExpandHosts(text) // The reader has checked it.
		var nodes []fleet.NodeID
		for _, host := range hosts {
			id, isOurs := ours[host.Name]
			if !isOurs && !foreign[host.Name] {
				id, isOurs = nodeset.FindHost(p.run.fleet, host.Name)
				isOurs = isOurs && slices.Contains(p.Nodes, id)
			}
			if isOurs {
				ours[host.Name], nodes = id, append(nodes, id)
			} else {
				foreign[host.Name] = true
			}
		}
		p.lists[text] = hostList{nodeset.Of(nodes), len(hosts)}
	}
	return len(ours) > 0, fleet.FoldHosts(slices.Collect(maps.Keys(foreign)))
}

// byRecordedStart returns a copy of a trace in which each job arrives when it started, and runs until it ended. Time 0 is the
// first start, since a job may have been submitted long before the period that the log covers.
func byRecordedStart(trace *workload.Jobs) *workload.Jobs {
	jobs := slices.Clone(trace.Jobs)
	for i := range jobs {
		jobs[i].Arrival, jobs[i].Runtime = jobs[i].Arrival+jobs[i].Recorded.Wait, jobs[i].Recorded.Length
	}
	slices.SortStableFunc(jobs, func(a, b workload.Job) int { return cmp.Compare(a.Arrival, b.Arrival) })
	first := jobs[0].Arrival
	for i := range jobs {
		jobs[i].Arrival -= first
	}
	return &workload.Jobs{Jobs: jobs, Start: trace.Start.Add(first), Skipped: trace.Skipped}
}

// admit gives a job the same share of the cores of each of its nodes, since the log has only its total.
func (p *replay) admit(j *job) {
	list, totals, share := p.lists[j.Recorded.Hosts], totalsOf(j.Job), 1.0
	if j.CPUs > 0 && !p.Exclusive {
		var offered int64
		for _, id := range list.nodes {
			offered += p.sizes[id][cores]
		}
		share = min(float64(totals[cores])*float64(len(list.nodes))/float64(list.count)/float64(offered), 1)
	}
	j.waited = j.Recorded.Wait
	for _, id := range list.nodes {
		held := resources{max(int64(math.Round(share*float64(p.sizes[id][cores]))), 1), totals[memory] / int64(list.count), totals[gpus] / int64(list.count)}
		j.grants = append(j.grants, grant{id, held})
		p.unfinished[id] = append(slices.DeleteFunc(p.unfinished[id], func(t tenant) bool { return t.job.hasEnded }), tenant{j, held})
	}
}

// startJobs starts the components of a heterogeneous job together, as Slurm does.
func (p *replay) startJobs() {
	isBlocked := func(j *job) bool {
		return slices.ContainsFunc(j.grants, func(g grant) bool { return !p.isReady(j, g) })
	}
	// A requeued job has the same number, and another start.
	type group struct {
		number string
		start  time.Duration
	}
	blocked := map[group]bool{}
	for _, j := range p.queue {
		if j.Recorded.Group != "" && isBlocked(j) {
			blocked[group{j.Recorded.Group, j.Arrival}] = true
		}
	}
	p.queue = slices.DeleteFunc(p.queue, func(j *job) bool {
		if blocked[group{j.Recorded.Group, j.Arrival}] || isBlocked(j) {
			return false
		}
		p.begin(j)
		return true
	})
}

// isReady reports whether a job can have one of its nodes. Jobs that overlap in the log never wait for each other, whatever the
// node's size. A job waits for one that had ended by then in the log, unless the node has room for both.
func (p *replay) isReady(j *job, g grant) bool {
	if p.run.machines[g.node].state != providers.On {
		return false
	}
	needed, isOverdue := g.resources, false
	for _, t := range p.unfinished[g.node] {
		if t.job == j {
			break
		}
		if !t.job.hasEnded {
			needed, isOverdue = needed.plus(t.resources), isOverdue || t.job.Arrival+t.job.Runtime <= j.Arrival
		}
	}
	return !isOverdue || !needed.exceeds(p.sizes[g.node])
}

// demand asks for each node by itself, so that a node which cannot start keeps no other from starting.
func (p *replay) demand() (quotas []sources.Quota, nodes int) {
	var wanted []fleet.NodeID
	for _, j := range p.queue {
		for _, g := range j.grants {
			if !p.hasJobs(g.node) {
				wanted = append(wanted, g.node)
			}
		}
	}
	for _, id := range nodeset.Of(wanted) {
		quotas = append(quotas, sources.Quota{Name: p.Name + ": jobs on " + p.run.fleet.Nodes[id].Name, Pool: []fleet.NodeID{id}, Count: 1})
	}
	return quotas, len(quotas)
}

package queue

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/queue/pack"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// maxUnmetJobs bounds the jobs that are each reported by themselves.
const maxUnmetJobs = 20

// packing is the work on the waiting jobs of one poll.
type packing struct {
	*poll
	sources.Judged
	patience time.Duration
	// nodes has every node of the scheduler's, in the order of its listing. faults says why those that are out of service are.
	nodes  []pack.Node
	faults map[int]string
	places map[string]int
	// bootTakes is the longest that a start may take, and starts has the reservations' beginnings in order.
	bootTakes time.Duration
	starts    []time.Time
}

// group is waiting jobs that are packed as one.
type group struct {
	jobs  []*scheduler.Job
	trial *trial
}

// serveWaitingJobs returns the demand of the waiting jobs, with an obstacle for each that no node can serve.
func (p *poll) serveWaitingJobs(found sources.Judged, patience time.Duration) ([]sources.Quota, state.Trials) {
	if !slices.ContainsFunc(p.jobs, func(job scheduler.Job) bool { return job.Request != nil || len(job.UnfitFor) > 0 }) {
		return nil, state.Trials{}
	}
	k := newPacking(p, found, patience)
	trials := k.loadTrials()
	for {
		groups, asked := k.group(trials)
		result := pack.Pack(found.At, k.nodes, asked)
		// With PowerSave, Slurm chooses the nodes, and only the obstacles are news.
		if p.PowerSave {
			return k.obstacles(groups, result, trials), state.Trials{}
		}
		hasChanged := trials.judge(groups, result)
		if !hasChanged {
			return append(k.quotas(result), k.obstacles(groups, result, trials)...), trials.stored()
		}
	}
}

func newPacking(p *poll, found sources.Judged, patience time.Duration) *packing {
	k := &packing{poll: p, Judged: found, patience: patience, nodes: make([]pack.Node, len(p.nodes)), faults: map[int]string{}, places: map[string]int{}}
	unusable, blocked := planner.Unusable(planner.Input{Fleet: p.site.Fleet, Nodes: found.Statuses}), manager.BlockedNodes(p.site, found.Ledger.Ledger)
	for i := range k.nodes {
		n := &k.nodes[i]
		n.Node, k.places[p.nodes[i].Name] = &p.nodes[i], i
		id, isOurs := p.ids[n.Name]
		if isOurs {
			n.Node, n.Label, n.Cost = p.ours[id], p.site.Fleet.Nodes[id].Kind, k.costOf(id)
			n.Use, k.faults[i] = k.useOfOurs(id, unusable[id], blocked[id])
		} else {
			n.IsForeign, n.Use = true, useAsListed(n.Node)
		}
	}
	for i := range p.reservations {
		r := &p.reservations[i]
		for _, host := range r.Hosts {
			if node := p.Find(host); node != nil && r.End.After(found.At) {
				n := &k.nodes[k.places[node.Name]]
				n.Reservations = append(n.Reservations, r)
			}
		}
		k.starts = append(k.starts, r.Start)
	}
	slices.SortFunc(k.starts, time.Time.Compare)
	if len(k.starts) > 0 {
		k.bootTakes = schedule.New(p.site).StartTakes(fleet.AnyOf(fleet.Of(p.Nodes()...)...))
	}
	return k
}

// avoidedCost is above that of any number of other nodes, in watts or in billionths of money.
const avoidedCost = 1e15

// costOf ranks nodes as the planner does, less what they need.
func (k *packing) costOf(id fleet.NodeID) float64 {
	node, settings := &k.site.Fleet.Nodes[id], k.site.Settings
	watts := (node.Watts - node.StandbyWatts).Watts()
	cost := watts
	if settings.MinimiseCost {
		cost = float64(node.CostPerHour) + watts/1000*float64(settings.PricePerKWh)
	}
	if k.Statuses[id].Avoided != "" {
		cost += avoidedCost
	}
	return cost
}

func useAsListed(node *scheduler.Node) pack.Use {
	switch {
	case node.Service != scheduler.InService || node.IsSilent && node.Sleep == scheduler.Awake:
		return pack.OutOfService
	case node.IsFull:
		return pack.Full
	case node.HasJobs:
		return pack.Shared
	default:
		return pack.Idle
	}
}

// useOfOurs also says why a node is out of service.
func (k *packing) useOfOurs(id fleet.NodeID, fault string, isBlocked bool) (pack.Use, string) {
	node, record, status := k.ours[id], &k.Records[id], k.Statuses[id]
	isOff := status.Power == fleet.Off && status.Phase == planner.Steady
	switch {
	case node.Service == scheduler.DrainedByOthers:
		return pack.OutOfService, phrase.WithReason("is out of service", node.Note)
	case k.Ledger.DrainingFor[id].DrainReason(*record) != "" || status.Phase == planner.Stopping || isDrainedForCap(node) && (!isOff || k.PowerSave):
		return pack.Away, ""
	case !isOff && (node.HasJobs || node.IsFull):
		return max(useAsListed(node), pack.Shared), "does not answer its scheduler"
	case fault != "" || record.Quarantine != "":
		return pack.OutOfService, cmp.Or(fault, phrase.WithReason("is quarantined", record.Quarantine))
	case isOff && (isBlocked || k.At.Before(record.Since.Add(k.site.Fleet.Nodes[id].MinOff))):
		return pack.Away, ""
	case isOff:
		return pack.Off, ""
	case record.Hooks.FailedResume.Count > 0 && node.Service == scheduler.DrainedByNapctl:
		return pack.OutOfService, "is on, but " + record.Hooks.FailedResume.Cause
	case status.Held && node.Service == scheduler.DrainedByNapctl && !isAsleep(*node):
		return pack.OutOfService, "is " + k.Ledger.HoldOf[id].Describe()
	case useAsListed(node) == pack.OutOfService && node.Service == scheduler.InService && k.At.Sub(record.Since) > k.patience:
		return pack.OutOfService, "is on, and does not answer its scheduler"
	default:
		return pack.Idle, ""
	}
}

// group leaves out the jobs whose trial is resting.
func (k *packing) group(trials *trials) (groups []group, asked []pack.Group) {
	type key struct {
		request *scheduler.Request
		trial   *trial
		// overruns counts the reservations that begin before the job would end.
		overruns int
		mayShare bool
	}
	places := map[key]int{}
	for i := range k.jobs {
		job := &k.jobs[i]
		t := trials.byJob[keyOf(job)]
		if job.Request == nil || t.isResting() {
			continue
		}
		// A scheduler that has had time to put a job beside the running ones, and has not, knows better.
		at, ends := key{job.Request, t, len(k.starts), k.At.Sub(job.Since) < k.patience}, time.Time{}
		if job.TimeLimit > 0 {
			ends = k.At.Add(k.bootTakes + job.TimeLimit)
			at.overruns, _ = slices.BinarySearchFunc(k.starts, ends, time.Time.Compare)
		}
		place, isKnown := places[at]
		if !isKnown {
			place, places[at] = len(groups), len(groups)
			groups = append(groups, group{trial: t})
			asked = append(asked, t.narrow(pack.Group{Request: job.Request, Ends: ends, MayShare: at.mayShare, IsAlone: k.WholeNodes}))
		}
		groups[place].jobs = append(groups[place].jobs, job)
		asked[place].Copies += max(job.Copies, 1)
	}
	return groups, asked
}

// ourIDs leaves out the foreign nodes.
func (k *packing) ourIDs(places []int) []fleet.NodeID { return k.idsOf(k.names(places)) }

func (k *packing) names(places []int) []string {
	return collect.Map(places, func(i int) string { return k.nodes[i].Name })
}

func (k *packing) quotas(result pack.Result) (quotas []sources.Quota) {
	for _, pool := range append(result.Pools, pack.Pool{Nodes: result.Chosen, Count: len(result.Chosen)}) {
		if pool.Count > 0 {
			name := "waiting jobs" + phrase.If(len(quotas) > 0, fmt.Sprint(" ", len(quotas)+1))
			quotas = append(quotas, sources.Quota{Name: name, Pool: k.ourIDs(pool.Nodes), Count: pool.Count})
		}
	}
	if len(result.Named) > 0 {
		quotas = append(quotas, sources.Quota{Name: "jobs that name nodes", Pool: k.ourIDs(result.Named), Count: len(result.Named)})
	}
	return quotas
}

// obstacles returns an unmet demand for each job that no node can serve, unless none of the block's nodes has to do with that.
func (k *packing) obstacles(groups []group, result pack.Result, trials *trials) (quotas []sources.Quota) {
	reasons, partitions := map[*scheduler.Job]string{}, map[string]bool{}
	for i := range k.nodes {
		for _, partition := range k.nodes[i].Partitions {
			partitions[partition] = partitions[partition] || !k.nodes[i].IsForeign
		}
	}
	for i, outcome := range result.Outcomes {
		reason := ""
		if hasOurs, isListed := partitions[outcome.Misfit.Partition]; outcome.Obstacle == pack.NoSuchNodes && (hasOurs || !isListed) {
			reason = "no nodes have what it asks for: " + outcome.Misfit.String()
		} else if outcome.Obstacle == pack.NeedsRepair {
			reason = k.describeFaults(outcome.Lacking)
		}
		for _, job := range groups[i].jobs {
			reasons[job] = reason
		}
	}
	var others []string
	for i := range k.jobs {
		job := &k.jobs[i]
		if slices.ContainsFunc(job.UnfitFor, func(partition string) bool { return partitions[partition] }) {
			reasons[job] = "no nodes have what it asks for: its scheduler says " + job.Reason
		}
		switch reason := cmp.Or(reasons[job], trials.describeRest(job)); {
		case reason == "":
		case len(quotas) < maxUnmetJobs:
			quotas = append(quotas, sources.Quota{Name: DescribeJob(job.IDs[0], job.User), Obstacle: reason})
		default:
			others = append(others, job.IDs[0])
		}
	}
	if len(others) > 0 {
		quotas = append(quotas, sources.Quota{Name: "further jobs", Obstacle: "no node can serve these either: " + accepted.Summarise(others)})
	}
	return quotas
}

// describeFaults is empty if all the nodes are foreign.
func (k *packing) describeFaults(lacking []int) string {
	i := slices.IndexFunc(lacking, func(place int) bool { return !k.nodes[place].IsForeign })
	if i < 0 {
		return ""
	}
	alike := collect.Filter(lacking, func(place int) bool { return k.faults[place] == k.faults[lacking[i]] })
	return fmt.Sprintf("too few nodes that suit it can be used: %s %s", fleet.FoldHosts(k.names(alike)), k.faults[lacking[i]])
}

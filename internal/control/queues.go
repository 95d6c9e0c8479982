package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// schedulersOf returns the queues with or without power_save, and the one that each node is in.
func schedulersOf(site *config.Site, dir string, powerSave bool) (all []*queue.Scheduler, byNode map[fleet.NodeID]*queue.Scheduler) {
	byNode = map[fleet.NodeID]*queue.Scheduler{}
	for _, q := range filter(site.Queues, func(q config.Queue) bool { return q.PowerSave == powerSave }) {
		all = append(all, queue.New(q, dir))
		for _, id := range q.Nodes {
			byNode[id] = all[len(all)-1]
		}
	}
	return all, byNode
}

// backlog is what the schedulers say.
type backlog struct {
	busy map[fleet.NodeID]error
	// drained lists the nodes that have a drain of napctl's.
	drained      []fleet.NodeID
	drainedNodes map[fleet.NodeID]queue.Node
	jobs         map[fleet.NodeID][]string
	// wants has an entry for each queue that could be read.
	wants   map[string][]state.QueueDemand
	waiting map[string][]time.Time
	// leasedJobs says, by a lease's ID, what was found of its job. A job that could not be looked for is not in it.
	leasedJobs map[int]jobFinding
	troubles   []Trouble
}

type jobFinding uint8

const (
	jobListed jobFinding = iota + 1
	// jobListEmpty is what a scheduler that is restarting may answer too.
	jobListEmpty
	jobEnded
)

// emptyListGap is how long a process that has had an empty list waits before a second one counts.
const emptyListGap = 30 * time.Second

func newBacklog() *backlog {
	return &backlog{
		busy: map[fleet.NodeID]error{}, drainedNodes: map[fleet.NodeID]queue.Node{}, jobs: map[fleet.NodeID][]string{},
		wants: map[string][]state.QueueDemand{}, waiting: map[string][]time.Time{}, leasedJobs: map[int]jobFinding{},
	}
}

func (s *Site) readBacklog(ctx context.Context, ledger *state.Ledger) *backlog {
	b := newBacklog()
	for _, scheduler := range s.schedulers {
		if err := b.read(ctx, s.Fleet, scheduler); err != nil {
			source := fmt.Sprintf("queue %q", scheduler.Name)
			b.troubles = append(b.troubles, Trouble{source, "it cannot be read, so its nodes count as busy and its demand stays as it was: " + err.Error()})
			for _, id := range scheduler.Nodes {
				b.busy[id], b.jobs[id] = errors.New(source+" cannot be read"), []string{unlistedJobs(scheduler)}
			}
		}
	}
	for _, kind := range []string{"pbs", "slurm"} {
		leases := filter(ledger.Leases, func(lease state.Lease) bool { return lease.Job != "" && lease.Keeper == kind })
		if len(leases) == 0 {
			continue
		}
		if err := b.findEnded(ctx, s, s.schedulersOfKind(kind), leases); err != nil {
			b.troubles = append(b.troubles, Trouble{kind + " jobs", "they cannot be listed, so their leases go on: " + err.Error()})
		}
	}
	return b
}

func (b *backlog) read(ctx context.Context, f *fleet.Fleet, scheduler *queue.Scheduler) error {
	// In this order, a job that starts in between shows both as waiting and on its node.
	jobs, err := scheduler.Jobs(ctx)
	if err != nil {
		return err
	}
	listed, err := scheduler.ListNodes(ctx)
	if err != nil {
		return err
	}
	var ours []queue.Node
	index, ids := queue.NewIndex(listed), map[string]fleet.NodeID{}
	for _, id := range scheduler.Nodes {
		node, found := index.Find(f.Nodes[id].Name)
		if !found {
			b.busy[id] = fmt.Errorf("queue %q has no node of this name", scheduler.Name)
			continue
		}
		ours, ids[node.Name] = append(ours, node), id
		if node.Objection() != "" {
			b.busy[id] = errors.New(node.Objection())
		}
		if node.Service == queue.DrainedByNapctl || node.HasStaleMark {
			b.drained, b.drainedNodes[id] = append(b.drained, id), node
		}
	}
	b.noteJobs(ours, ids, jobs)
	b.wants[scheduler.Name], b.waiting[scheduler.Name] = nil, nil
	for _, job := range filter(jobs, func(job queue.Job) bool { return len(job.Waits) > 0 }) {
		b.waiting[scheduler.Name] = append(b.waiting[scheduler.Name], job.Since)
	}
	for _, want := range queue.Wants(ours, jobs, scheduler.WholeNodes) {
		pool := make([]fleet.NodeID, len(want.Nodes))
		for i, name := range want.Nodes {
			pool[i] = ids[name]
			if want.Name == queue.Running && b.busy[pool[i]] == nil {
				b.busy[pool[i]] = fmt.Errorf("queue %q has a job on it", scheduler.Name)
			}
		}
		b.wants[scheduler.Name] = append(b.wants[scheduler.Name], state.QueueDemand{Name: want.Name, Nodes: nodeset.Fold(f, pool), Count: want.Count})
	}
	return nil
}

// schedulersOfKind falls back on the usual programs, since a wrapper needs no queue block.
func (s *Site) schedulersOfKind(kind string) (all []*queue.Scheduler) {
	for _, q := range filter(s.Queues, func(q config.Queue) bool { return q.Kind == kind }) {
		all = append(all, queue.New(q, s.Dir))
	}
	if len(all) == 0 {
		return []*queue.Scheduler{queue.New(config.Queue{Name: kind, Kind: kind, Timeout: 30 * time.Second}, s.Dir)}
	}
	return all
}

func (b *backlog) findEnded(ctx context.Context, s *Site, schedulers []*queue.Scheduler, leases []state.Lease) error {
	live, anyEmpty := map[string]bool{}, false
	for _, scheduler := range schedulers {
		jobs, err := scheduler.Jobs(ctx)
		if err != nil {
			return err
		}
		anyEmpty = anyEmpty || len(jobs) == 0
		for _, job := range jobs {
			for _, id := range job.IDs {
				live[id] = true
			}
		}
	}
	for _, lease := range leases {
		wasEmptyBefore := !lease.Unlisted.IsZero() && (lease.Unlisted.Before(s.clock.opened) || s.clock.wall().Sub(lease.Unlisted).Abs() >= emptyListGap)
		switch {
		case live[lease.Job]:
			b.leasedJobs[lease.ID] = jobListed
		case anyEmpty && !wasEmptyBefore:
			b.leasedJobs[lease.ID] = jobListEmpty
		default:
			b.leasedJobs[lease.ID] = jobEnded
		}
	}
	return nil
}

// enter puts in a ledger what later runs fall back on.
func (b *backlog) enter(s *Site, ledger *state.Ledger) (changes []state.Change) {
	for name, wants := range b.wants {
		delete(ledger.Queues, name)
		if len(wants) > 0 && ledger.Queues == nil {
			ledger.Queues = map[string][]state.QueueDemand{name: wants}
		} else if len(wants) > 0 {
			ledger.Queues[name] = wants
		}
	}
	for i, lease := range ledger.Leases {
		switch b.leasedJobs[lease.ID] {
		case jobListed:
			ledger.Leases[i].Until, ledger.Leases[i].Unlisted = forever, time.Time{}
		case jobListEmpty:
			ledger.Leases[i].Unlisted = cmp.Or(lease.Unlisted, s.clock.wall())
		}
	}
	ledger.Leases = slices.DeleteFunc(ledger.Leases, func(lease state.Lease) bool {
		if b.leasedJobs[lease.ID] == jobEnded {
			changes = append(changes, s.noteEach(lease.Nodes, "expire", fmt.Sprintf("job %s, of lease %d, has ended", lease.Job, lease.ID))...)
		}
		return b.leasedJobs[lease.ID] == jobEnded
	})
	return changes
}

// AskedByJobs returns the nodes that the queues' waiting jobs ask for.
func (o *Observation) AskedByJobs(site *config.Site) (quotas []Quota) {
	for _, q := range site.Queues {
		for _, want := range filter(o.Ledger.Queues[q.Name], func(want state.QueueDemand) bool { return want.Name != queue.Running }) {
			quotas = append(quotas, Quota{q.Name + ": " + want.Name, resolveList(site, want.Nodes), want.Count})
		}
	}
	return quotas
}

package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/providers"
)

func unlistedJobs(scheduler *queue.Scheduler) string {
	return fmt.Sprintf("any jobs of queue %q, which cannot be read", scheduler.Name)
}

func describeJob(id, user string) string {
	if user == "" {
		return "job " + id
	}
	return fmt.Sprintf("job %s of %s", id, user)
}

// noteJobs records which jobs run on each of a scheduler's nodes. ids is by the scheduler's names.
func (b *backlog) noteJobs(nodes []queue.Node, ids map[string]fleet.NodeID, jobs []queue.Job) {
	index := queue.NewIndex(nodes)
	for _, job := range jobs {
		for _, host := range slices.Compact(job.Hosts) {
			if node, found := index.Find(host); found {
				b.jobs[ids[node.Name]] = append(b.jobs[ids[node.Name]], describeJob(job.IDs[0], job.User))
			}
		}
	}
	for _, node := range nodes {
		if id := ids[node.Name]; node.HasJobs && len(b.jobs[id]) == 0 {
			b.jobs[id] = []string{"a job on " + node.Name + " that is not listed"}
		}
	}
}

// jobsOn falls back on the jobs that napctl's wrappers have submitted, for a node in no queue block.
func (o *Observation) jobsOn(id fleet.NodeID) (jobs []string) {
	if len(o.jobs[id]) > 0 {
		return o.jobs[id]
	}
	for _, lease := range o.claims.leases[id] {
		if lease.Job != "" {
			jobs = append(jobs, describeJob(lease.Job, lease.Owner))
		}
	}
	return jobs
}

func (o *Observation) describeJobs(ids []fleet.NodeID) string {
	var jobs []string
	for _, id := range ids {
		jobs = append(jobs, o.jobsOn(id)...)
	}
	slices.SortFunc(jobs, fleet.CompareNames)
	return "it would kill " + accepted.Summarise(slices.Compact(jobs))
}

// readPowerSavers asks each Slurm that calls napctl about those of its nodes that may be running.
func (b *backlog) readPowerSavers(ctx context.Context, s *Site, o *Observation, probes []panel.Probe) {
	for _, scheduler := range s.powerSavers {
		running := filter(scheduler.Nodes, func(id fleet.NodeID) bool { return probes[id].State != providers.Off })
		if len(running) == 0 {
			continue
		}
		listed, unread := scheduler.ListNodes(ctx)
		var ours []queue.Node
		index, ids := queue.NewIndex(listed), map[string]fleet.NodeID{}
		for _, id := range running {
			node, found := index.Find(s.Fleet.Nodes[id].Name)
			err, isSuspended := unread, o.records[id].Suspended && o.records[id].LastSeen != fleet.Off
			if found {
				ours, ids[node.Name] = append(ours, node), id
			} else if err == nil {
				err = errors.New("it has no node of this name")
			}
			if busy := busyUnderPowerSave(scheduler, node, err, isSuspended); busy != nil {
				b.busy[id] = busy
			}
			if unread != nil && !isSuspended {
				b.jobs[id] = []string{unlistedJobs(scheduler)}
			}
		}
		if slices.ContainsFunc(ours, func(node queue.Node) bool { return node.HasJobs }) {
			jobs, _ := scheduler.Jobs(ctx) // Without them the jobs have no names.
			b.noteJobs(ours, ids, jobs)
		}
	}
}

// busyUnderPowerSave says why a node must stay on. One that Slurm has not suspended must unless Slurm shows it idle.
// Even a suspended one must while it has a job.
func busyUnderPowerSave(scheduler *queue.Scheduler, node queue.Node, unread error, isSuspended bool) error {
	switch {
	case node.HasJobs:
		return errors.New(node.Busy)
	case isSuspended:
		return nil
	case unread != nil:
		return fmt.Errorf("queue %q has not suspended it, and does not show it idle: %w", scheduler.Name, unread)
	default:
		return textError(node.Objection())
	}
}

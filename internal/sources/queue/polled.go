package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/phrase"
)

// polledSource is a scheduler whose jobs napctl reads, and whose nodes it drains before it switches them.
type polledSource struct{ source }

var errNotRegistered = errors.New("Slurm has not heard from its slurmd since it came on") //nolint:staticcheck // Slurm is a name.

func (s polledSource) Name() string { return s.title() }

func (s polledSource) Demands(in sources.Input) (demands []fleet.Demand) {
	blocked := manager.BlockedNodes(s.site, in.Ledger.Ledger)
	for _, quota := range sources.StoredQuotas(s.site, in.Ledger.Ledger, s.scheduler.Name) {
		if quota.Name != runningJobs {
			quota.Pool = slices.DeleteFunc(quota.Pool, func(id fleet.NodeID) bool { return blocked[id] })
		}
		quota.Name = s.scheduler.Name + ": " + quota.Name
		demands = append(demands, in.Demand(quota))
	}
	return demands
}

// WaitingJobs returns what the waiting jobs of every queue asked for when they were last read.
func WaitingJobs(site *config.Site, ledger *state.Ledger) (quotas []sources.Quota) {
	for _, q := range site.Queues {
		quotas = append(quotas, sources.StoredQuotas(site, ledger, q.Name)...)
	}
	return slices.DeleteFunc(quotas, func(quota sources.Quota) bool { return quota.Name == runningJobs })
}

func (s polledSource) Poll(ctx context.Context, in sources.PollInput, r *sources.Reading) error {
	// In this order, a job that starts in between shows both as waiting and on its node.
	jobs, err := s.scheduler.Jobs(ctx)
	if err != nil {
		return err
	}
	listed, err := s.scheduler.ListNodes(ctx)
	if err != nil {
		return err
	}
	var ours []Node
	index, ids := newNodeIndex(listed), map[string]fleet.NodeID{}
	for _, id := range s.Nodes() {
		node, found := index.Find(s.site.Fleet.Nodes[id].Name)
		if !found {
			r.Busy[id] = fault.Mark(errors.New(s.title()+" has no node of this name"), sources.ErrNotListed)
			continue
		}
		ours, ids[node.Name] = append(ours, node), id
		if node.Objection() != "" {
			r.Busy[id] = errors.New(node.Objection())
		}
		if node.Service == drainedByNapctl || node.HasStaleMark {
			r.Drained = append(r.Drained, id)
			if !node.HasRegistered(in.Records[id].LastSlurmd) {
				r.Unready[id] = errNotRegistered
			}
		}
	}
	noteJobs(r, ours, ids, jobs)
	r.Waiting[s.scheduler.Name] = nil
	for _, job := range collect.Filter(jobs, func(job Job) bool { return len(job.Waits) > 0 }) {
		r.Waiting[s.scheduler.Name] = append(r.Waiting[s.scheduler.Name], job.Since)
	}
	var quotas []sources.Quota
	for _, want := range demandOf(ours, jobs, s.scheduler.WholeNodes) {
		pool := make([]fleet.NodeID, len(want.Nodes))
		for i, name := range want.Nodes {
			pool[i] = ids[name]
			if want.Name == runningJobs && r.Busy[pool[i]] == nil {
				r.Busy[pool[i]] = errors.New(s.title() + " has a job on it")
			}
		}
		quotas = append(quotas, sources.Quota{Name: want.Name, Pool: pool, Count: want.Count})
	}
	r.StoreQuotas(s.site.Fleet, s.scheduler.Name, quotas)
	return nil
}

// Drain reads the node again afterwards, since a job may have landed on it in between.
func (s polledSource) Drain(ctx context.Context, w *workspace.Workspace, step sources.Step) (sources.Verdict, error) {
	id := step.Node
	node, err := s.readNode(ctx, id)
	if err == nil && node.Service == inService {
		err = w.Journal(ctx, s.site.Fleet.Nodes[id].Name, state.ActionDrain, "", func() error { return s.scheduler.Drain(ctx, node) })
		if err == nil {
			node, err = s.readNode(ctx, id)
		}
	}
	verdict := sources.Verdict{HasJobs: node.HasJobs}
	if err != nil {
		return verdict, fmt.Errorf("%s cannot drain it: %w", s.title(), err)
	}
	// Once the node is off, it is back only when Slurm has heard from another slurmd than this one.
	verdict.WhenOff = func(r *state.Record) { r.LastSlurmd = node.Slurmd }
	if node.Objection() == "" && node.Service == inService {
		return verdict, errors.New(s.title() + " still has it in service after its drain")
	}
	return verdict, phrase.AsError(node.Objection())
}

// CheckReady leaves a scheduler that cannot be read to Resume, which reports it.
func (s polledSource) CheckReady(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error {
	if node, err := s.readNode(ctx, id); err == nil && node.Service == drainedByNapctl {
		return s.checkRegistered(ctx, w, id, node)
	}
	return nil
}

func (s polledSource) checkRegistered(ctx context.Context, w *workspace.Workspace, id fleet.NodeID, node Node) error {
	record, err := w.Store.Record(ctx, s.site.Fleet.Nodes[id].Name)
	if err == nil && !node.HasRegistered(record.LastSlurmd) {
		return errNotRegistered
	}
	return err
}

func (s polledSource) Resume(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error {
	node, err := s.readNode(ctx, id)
	if err == nil && (node.Service == drainedByNapctl || node.HasStaleMark) {
		if err = s.checkRegistered(ctx, w, id, node); err == nil {
			err = w.Journal(ctx, s.site.Fleet.Nodes[id].Name, state.ActionResume, "", func() error { return s.scheduler.Resume(ctx, node) })
		}
	}
	if err != nil {
		return fmt.Errorf("%s has not resumed it: %w", s.title(), err)
	}
	return nil
}

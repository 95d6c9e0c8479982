// Package queue is the source of demand for Slurm and PBS. It reads their nodes, jobs and reservations, works out which
// nodes those need, takes nodes out of service and back, and tells the scheduler of the nodes that can have no job.
//
// The scheduler package has the terms in which slurm and pbs describe what they read, and pack fits jobs onto nodes.
package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/queue/pbs"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/sources/queue/slurm"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// source is one queue block. With PowerSave, Slurm's calls are leases, and the waiting jobs wake nothing here.
type source struct {
	config.Queue
	site   *config.Site
	client scheduler.Client
	// slurm is the client if that is Slurm's, and otherwise nil.
	slurm *slurm.Client
	// listings lets the steps that begin together share one list of the nodes.
	listings batch.Batcher[struct{}, listing]
}

// Sources returns a source for each queue block.
func Sources(site *config.Site, dir string) (set sources.Set) {
	for _, q := range site.Queues {
		set = append(set, newSource(site, q, dir))
	}
	return set
}

// newSource runs nothing. Relative paths start at dir.
func newSource(site *config.Site, q config.Queue, dir string) *source {
	s, programs := &source{Queue: q, site: site}, scheduler.Programs{Queue: q, Dir: dir}
	if q.Kind == "slurm" {
		s.slurm = slurm.New(programs)
		s.client = s.slurm
	} else {
		s.client = pbs.New(programs)
	}
	s.listings.Window, s.listings.Run = 20*time.Millisecond, func(ctx context.Context, callers []struct{}) []batch.Result[listing] {
		nodes, err := s.client.Nodes(ctx)
		return slices.Repeat([]batch.Result[listing]{{Value: listing{nodes, scheduler.NewIndex(nodes)}, Err: err}}, len(callers))
	}
	return s
}

func (s *source) Name() string          { return fmt.Sprintf("queue %q", s.Queue.Name) }
func (s *source) Nodes() []fleet.NodeID { return s.Queue.Nodes }

func (s *source) nameOf(id fleet.NodeID) string { return s.site.Fleet.Nodes[id].Name }

// listing is all of a scheduler's nodes. Nobody may alter them.
type listing struct {
	nodes []scheduler.Node
	scheduler.Index
}

// list asks the scheduler by a command that begins after this call.
func (s *source) list(ctx context.Context) (listing, error) { return s.listings.Do(ctx, struct{}{}) }

var errNoSuchNode = errors.New("it has no node of this name")

// find returns a node of the block as it is listed. A drain that has no mark, or has lost it, is known by the node's record.
func (s *source) find(listed listing, id fleet.NodeID, record *state.Record) (scheduler.Node, error) {
	found := listed.Find(s.nameOf(id))
	if found == nil {
		return scheduler.Node{}, errNoSuchNode
	}
	node := *found
	if node.Service == scheduler.DrainedByOthers && record.DrainedNote == strconv.Quote(node.Note) {
		// Slurm is to be given the lost mark again, since the record's note does not match once the drain has ended.
		node.Service, node.Reason = scheduler.DrainedByNapctl, phrase.If(s.slurm == nil, scheduler.PowerSaving)
	}
	return node, nil
}

// Demands implements sources.Source.
func (s *source) Demands(in sources.Input) (demands []fleet.Demand) {
	if s.PowerSave {
		running := collect.Filter(s.Nodes(), func(id fleet.NodeID) bool { return in.IsOn(id) && (in.Records == nil || !in.Records[id].Suspended) })
		demands = append(demands, fleet.Demand{Name: s.Queue.Name + ": not suspended", Needs: nodeset.NeedAll(running), Priority: s.Priority, IsPool: true})
	}
	blocked := manager.BlockedNodes(s.site, in.Ledger.Ledger)
	for _, quota := range sources.StoredQuotas(s.site, in.Ledger.Ledger, s.Queue.Name) {
		if quota.Name != runningJobs {
			quota.Pool = slices.DeleteFunc(quota.Pool, func(id fleet.NodeID) bool { return blocked[id] })
		}
		quota.Name, quota.Priority = s.Queue.Name+": "+quota.Name, s.Priority
		if quota.Until.IsZero() || !in.WallClock.Before(quota.From) && in.At.Before(quota.Until) {
			demands = append(demands, in.Demand(quota))
		}
	}
	return demands
}

// Changes gives the edges of the reservations.
func (s *source) Changes(in sources.Input, _ time.Time, add func(time.Time)) {
	for _, demand := range in.Ledger.Queues[s.Queue.Name] {
		add(demand.From)
		add(demand.Until)
	}
}

// WaitingJobs returns what the waiting jobs of every queue asked for when they were last read.
func WaitingJobs(site *config.Site, ledger *state.Ledger) (quotas []sources.Quota) {
	for _, q := range site.Queues {
		quotas = append(quotas, sources.StoredQuotas(site, ledger, q.Name)...)
	}
	return slices.DeleteFunc(quotas, func(quota sources.Quota) bool { return quota.Name == runningJobs || !quota.Until.IsZero() })
}

// DescribeJob names a job, and its user if that is known.
func DescribeJob(id, user string) string { return "job " + id + phrase.If(user != "", " of "+user) }

// LiveJobs returns the IDs of the jobs of every scheduler of a kind, and whether any of them listed no job.
// With no queue block of that kind it runs the usual programs, since the qsub and sbatch wrappers need no block.
func LiveJobs(ctx context.Context, site *config.Site, dir, kind string) (live map[string]bool, anyEmpty bool, err error) {
	queues := collect.Filter(site.Queues, func(q config.Queue) bool { return q.Kind == kind })
	if len(queues) == 0 {
		queues = []config.Queue{{Name: kind, Kind: kind, Timeout: 30 * time.Second}}
	}
	live = map[string]bool{}
	for _, q := range queues {
		jobs, err := newSource(site, q, dir).client.Jobs(ctx)
		if err != nil {
			return nil, false, err
		}
		anyEmpty = anyEmpty || len(jobs) == 0
		for _, job := range jobs {
			maps.Copy(live, collect.Set(job.IDs))
		}
	}
	return live, anyEmpty, nil
}

package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// powerSaveSource is a Slurm that calls `napctl slurm resume` and `suspend` itself. Its resumes are leases.
// napctl reads it only to see that a running node is idle.
type powerSaveSource struct{ source }

// Demands keeps on the running nodes that Slurm has not suspended.
func (s powerSaveSource) Demands(in sources.Input) []fleet.Demand {
	running := collect.Filter(s.Nodes(), func(id fleet.NodeID) bool { return in.IsOn(id) && (in.Records == nil || !in.Records[id].Suspended) })
	return []fleet.Demand{{Name: s.scheduler.Name + ": not suspended", Needs: nodeset.NeedAll(running)}}
}

func (powerSaveSource) Name() string { return "" }

// Poll returns no error, because a node that Slurm has suspended may be stopped even if Slurm cannot be read.
func (s powerSaveSource) Poll(ctx context.Context, in sources.PollInput, r *sources.Reading) error {
	running := collect.Filter(s.Nodes(), func(id fleet.NodeID) bool { return !in.ReadsOff(id) })
	if len(running) == 0 {
		return nil
	}
	listed, unread := s.scheduler.ListNodes(ctx)
	var ours []Node
	index, ids := newNodeIndex(listed), map[string]fleet.NodeID{}
	for _, id := range running {
		node, found := index.Find(s.site.Fleet.Nodes[id].Name)
		err, isSuspended := unread, in.Records[id].Suspended && in.Records[id].LastSeen != fleet.Off
		if found {
			ours, ids[node.Name] = append(ours, node), id
		} else if err == nil {
			err = errors.New("it has no node of this name")
		}
		if busy := s.busy(node, err, isSuspended); busy != nil {
			r.Busy[id] = busy
		}
		if unread != nil && !isSuspended {
			r.Jobs[id] = sources.UnknownJobs(s.title())
		}
	}
	if slices.ContainsFunc(ours, func(node Node) bool { return node.HasJobs }) {
		jobs, _ := s.scheduler.Jobs(ctx) // Without them the jobs have no names.
		noteJobs(r, ours, ids, jobs)
	}
	return nil
}

func (s powerSaveSource) Drain(ctx context.Context, w *workspace.Workspace, step sources.Step) (sources.Verdict, error) {
	if !step.IsStop {
		return sources.Verdict{}, nil
	}
	record, err := w.Store.Record(ctx, s.site.Fleet.Nodes[step.Node].Name)
	node, unread := s.readNode(ctx, step.Node)
	return sources.Verdict{HasJobs: node.HasJobs}, cmp.Or(err, s.busy(node, unread, record.Suspended || step.WasOff))
}

func (powerSaveSource) CheckReady(context.Context, *workspace.Workspace, fleet.NodeID) error {
	return nil
}
func (powerSaveSource) Resume(context.Context, *workspace.Workspace, fleet.NodeID) error { return nil }

// busy says why a node must stay on. A node with a job always must. A node that Slurm has not suspended must
// unless Slurm shows it idle.
func (s powerSaveSource) busy(node Node, unread error, isSuspended bool) error {
	switch {
	case node.HasJobs:
		return errors.New(node.Busy)
	case isSuspended:
		return nil
	case unread != nil:
		return fault.Mark(fmt.Errorf("%s has not suspended it, and does not show it idle: %w", s.title(), unread), sources.ErrNotListed)
	default:
		return phrase.AsError(node.Objection())
	}
}

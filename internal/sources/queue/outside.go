package queue

import (
	"errors"
	"maps"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// An outside node is a node of the site that the scheduler lists, and that is in no queue block, as in a pilot on one
// rack. napctl does not drain such a node, so the node is busy for as long as the scheduler may give it a job.

// noteOutsideNodes also has the ledger keep the nodes' names, for a poll that fails.
func (p *poll) noteOutsideNodes(r *sources.Reading) {
	outside := p.findOutsideNodes()
	var ids []fleet.NodeID
	for node, id := range outside {
		ids, r.States[id] = append(ids, id), describeState(node)
		switch {
		case node.HasJobs:
			r.Busy[id] = errors.New(node.Busy)
		case isAsleep(*node):
		case node.Service == scheduler.InService:
			r.Busy[id] = fault.Mark(errors.New(p.Name()+" may give it jobs, and napctl drains only the nodes of a queue block"), sources.ErrNotListed)
		case node.Objection() != "":
			r.Busy[id] = errors.New(node.Objection())
		}
	}
	for i := range p.jobs {
		job := &p.jobs[i]
		for _, host := range job.Hosts {
			if id, isOutside := outside[p.Find(host)]; isOutside {
				r.Jobs[id] = append(r.Jobs[id], DescribeJob(job.IDs[0], job.User))
			}
		}
	}
	for node, id := range outside {
		noteUnlistedJob(r, id, node)
	}
	p.noteAbandonedDrains(r, outside)
	r.Edits = append(r.Edits, storeOutsideNodes(p.Queue.Name, nodeset.Fold(p.site.Fleet, nodeset.Of(ids))))
}

// noteAbandonedDrains reports the nodes that have left the block under napctl's drain, which nothing will end now.
func (p *poll) noteAbandonedDrains(r *sources.Reading, outside map[*scheduler.Node]fleet.NodeID) {
	var ids []fleet.NodeID
	for node, id := range outside {
		// A node that has only passed ResumeTimeout has no mark, and so no reason.
		isMarked := node.Service == scheduler.DrainedByNapctl && node.Reason != ""
		// napctl drains an outside node for a moment while it undoes Slurm's suspension of it.
		isBrief := p.PowerSave && node.Reason == scheduler.PowerSaving
		if isMarked && !isBrief {
			ids = append(ids, id)
		}
	}
	if len(ids) > 0 {
		r.Problems = append(r.Problems, problem.New(problem.Drain, "drains in "+p.Name(), "no job can run on "+nodeset.Fold(p.site.Fleet, ids)+
			", because napctl's drain was still in place when each node was taken out of the queue block. "+
			"Put each node back in the block, or start it and end its drain yourself"))
	}
}

// findOutsideNodes passes over a node such as n1.pdu if a block has n1, although the scheduler's n1 matches both names.
func (p *poll) findOutsideNodes() map[*scheduler.Node]fleet.NodeID {
	outside := map[*scheduler.Node]fleet.NodeID{}
	for i := range p.site.Fleet.Nodes {
		name := p.site.Fleet.Nodes[i].Name
		node := p.Find(name)
		if _, isTaken := outside[node]; node != nil && (!isTaken || node.Name == name) {
			outside[node] = fleet.NodeID(i)
		}
	}
	for _, q := range p.site.Queues {
		for _, id := range q.Nodes {
			delete(outside, p.Find(p.nameOf(id)))
		}
	}
	return outside
}

// doubtOutsideNodes is for a scheduler that cannot be read.
func (p *poll) doubtOutsideNodes(ledger *state.Ledger, r *sources.Reading) {
	inBlock := map[fleet.NodeID]bool{}
	for _, q := range p.site.Queues {
		maps.Copy(inBlock, collect.Set(q.Nodes))
	}
	for _, id := range p.site.ResolveList(ledger.OutsideNodes[p.Queue.Name]) {
		if !inBlock[id] {
			r.NoteUnread(id, p.Name())
		}
	}
}

func storeOutsideNodes(queue, nodes string) func(*state.Ledger) []state.Change {
	return func(ledger *state.Ledger) []state.Change {
		delete(ledger.OutsideNodes, queue)
		if nodes != "" {
			if ledger.OutsideNodes == nil {
				ledger.OutsideNodes = map[string]string{}
			}
			ledger.OutsideNodes[queue] = nodes
		}
		return nil
	}
}

package queue

import (
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

// backlogs groups the waiting jobs by the partitions that they may run in.
func (p *poll) backlogs() (backlogs []sources.Backlog) {
	positions := map[string]int{}
	for _, job := range p.jobs {
		if job.Request == nil {
			continue
		}
		partitions := partitionsOf(job.Request)
		key := strings.Join(partitions, ",")
		if _, isKnown := positions[key]; !isKnown {
			positions[key], backlogs = len(backlogs), append(backlogs, sources.Backlog{Nodes: p.nodesIn(partitions)})
		}
		backlogs[positions[key]].Since = append(backlogs[positions[key]].Since, job.Since)
	}
	return backlogs
}

func partitionsOf(request *scheduler.Request) (partitions []string) {
	for _, chunks := range request.Choices {
		for _, chunk := range chunks {
			partitions = append(partitions, chunk.Partition)
		}
	}
	slices.Sort(partitions)
	return slices.Compact(partitions)
}

// nodesIn takes a partition that no node is listed in, as a queue of PBS may be, to have every node.
func (p *poll) nodesIn(partitions []string) []fleet.NodeID {
	for _, partition := range partitions {
		if !slices.ContainsFunc(p.nodes, func(node scheduler.Node) bool { return slices.Contains(node.Partitions, partition) }) {
			return p.Nodes()
		}
	}
	return collect.Filter(p.Nodes(), func(id fleet.NodeID) bool {
		node := p.ours[id]
		return node == nil || slices.ContainsFunc(partitions, func(partition string) bool { return slices.Contains(node.Partitions, partition) })
	})
}

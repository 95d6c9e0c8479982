package decode

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Queue is config.Queue.
type Queue struct {
	Name, Kind                string
	Nodes                     []fleet.NodeID
	PowerSave, WholeNodes     bool
	Path                      string
	NodesCommand, JobsCommand []string
	Env                       map[string]fleet.Secret
	Timeout                   time.Duration
}

const defaultQueueTimeout = 30 * time.Second

var (
	queueKinds      = []string{"pbs", "slurm"}
	queueAttributes = []string{"nodes", "whole_nodes", "path", "nodes_command", "jobs_command", "env", "timeout"}
)

func (l *loader) decodeQueues(blocks []*syntax.Block) []Queue {
	var queues []Queue
	seen, owners := map[string]diag.Pos{}, map[fleet.NodeID]diag.Pos{}
	for _, block := range blocks {
		kind, name, ok := l.kindAndName(block, queueKinds, seen)
		if !ok {
			continue
		}
		s := schema{attributes: queueAttributes}
		if kind == "slurm" {
			s.attributes = append(slices.Clone(queueAttributes), "power_save")
		}
		c, q := l.contents(block.Body, s, "This "+kind+" queue"), Queue{Name: name, Kind: kind}
		q.Nodes, _ = requiredNodes(l, block, c, "nodes", l.types.names)
		q.PowerSave, _ = constant(l, c.attribute("power_save"), boolType)
		q.WholeNodes, _ = constant(l, c.attribute("whole_nodes"), boolType)
		q.Path, _ = constant(l, c.attribute("path"), pathType)
		q.NodesCommand, _ = constant(l, c.attribute("nodes_command"), commandType)
		q.JobsCommand, _ = constant(l, c.attribute("jobs_command"), commandType)
		q.Env, _ = constant(l, c.attribute("env"), secretMapType)
		q.Timeout = constantOr(l, c.attribute("timeout"), deadlineType, defaultQueueTimeout)
		for _, id := range q.Nodes {
			if earlier, taken := owners[id]; taken {
				l.report.AddFor(block.Pos, l.nodes[id].Name, diag.Errorf(block.Pos, "Node in two queues", "It is also in the queue at %s. Leave it out of one.", earlier))
			}
			owners[id] = block.Pos
		}
		queues = append(queues, q)
	}
	slices.SortFunc(queues, func(a, b Queue) int { return fleet.CompareNames(a.Name, b.Name) })
	return queues
}

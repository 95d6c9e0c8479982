package config

import (
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Queue is a batch scheduler, and the nodes that it runs jobs on.
type Queue struct {
	// Name is unique in a Site. Kind is one of QueueKinds.
	Name, Kind string
	// Nodes are in no other Queue.
	Nodes []fleet.NodeID
	// PowerSave says that Slurm chooses the nodes, and calls napctl to switch them.
	// WholeNodes says that jobs do not share a node.
	PowerSave, WholeNodes bool
	// Path, if set, is the directory of the scheduler's programs.
	Path string
	// NodesCommand and JobsCommand, if set, take the place of those that list the nodes and the jobs.
	NodesCommand, JobsCommand []string
	Env                       map[string]fleet.Secret
	// Timeout bounds one command. Patience is how long nodes may sit idle before their job is taken not to suit them,
	// or zero to go by the scheduler's own pace.
	Timeout, Patience time.Duration
	// Priority is that of the queue's demand under a cap.
	Priority int
}

var queueBlock = blockType{
	names:  []string{"queue"},
	decode: decodeQueues,
	digest: func(d *digester, s *Site) {
		for _, q := range s.Queues {
			d.addNamed("queue", q.Name, record{}.text("kind", q.Kind).list("nodes", s.Fleet.Names(q.Nodes)).
				flag("power_save", q.PowerSave).flag("whole_nodes", q.WholeNodes).text("path", q.Path).
				list("nodes_command", q.NodesCommand).list("jobs_command", q.JobsCommand).number("timeout", int64(q.Timeout)).
				number("patience", int64(q.Patience)).number("priority", int64(q.Priority)))
		}
	},
}

const defaultQueueTimeout = 30 * time.Second

// queueKinds has each label that a queue block may have, with the attributes that it takes beside queueAttributes.
var queueKinds = map[string][]string{"pbs": nil, "slurm": {"power_save"}}

var queueAttributes = []string{"nodes", "whole_nodes", "path", "nodes_command", "jobs_command", "env", "timeout", "patience", "priority"}

// QueueKinds returns the labels that a queue block may have, in order.
func QueueKinds() []string { return slices.Sorted(maps.Keys(queueKinds)) }

func decodeQueues(l *loader, blocks []*syntax.Block) {
	seen, owners := map[string]diag.Pos{}, map[fleet.NodeID]diag.Pos{}
	for _, block := range blocks {
		kind, name, ok := l.KindAndName(block, QueueKinds(), seen)
		if !ok {
			continue
		}
		body := l.Check(block, decode.Schema{Attributes: slices.Concat(queueAttributes, queueKinds[kind])}, "This "+kind+" queue")
		q := Queue{Name: name, Kind: kind}
		q.Nodes, _ = l.nodes.NamesType.Required(body, "nodes")
		q.PowerSave = decode.Bool.Value(body, "power_save")
		q.WholeNodes = decode.Bool.Value(body, "whole_nodes")
		q.Path = decode.Path.Value(body, "path")
		q.NodesCommand = decode.Command.Value(body, "nodes_command")
		q.JobsCommand = decode.Command.Value(body, "jobs_command")
		q.Env = decode.SecretMap.Value(body, "env")
		q.Timeout = decode.PositiveDuration.Or(body, "timeout", defaultQueueTimeout)
		q.Patience = decode.PositiveDuration.Value(body, "patience")
		q.Priority = decode.Priority.Value(body, "priority")
		for _, id := range q.Nodes {
			if earlier, taken := owners[id]; taken {
				l.Report.NodeErrorf(block.Pos, l.inventory.Nodes[id].Name, "Node in two queues", "It is also in the queue at %s. Leave it out of one.", earlier)
			}
			owners[id] = block.Pos
		}
		if !q.PowerSave {
			l.pools = append(l.pools, q.Nodes)
		}
		l.site.Queues = append(l.site.Queues, q)
	}
	slices.SortFunc(l.site.Queues, func(a, b Queue) int { return fleet.CompareNames(a.Name, b.Name) })
}

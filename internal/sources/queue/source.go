package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Sources returns a source for each queue block.
func Sources(site *config.Site, dir string) (set sources.Set) {
	for _, q := range site.Queues {
		if base := (source{site, newScheduler(q, dir)}); q.PowerSave {
			set = append(set, powerSaveSource{base})
		} else {
			set = append(set, polledSource{base})
		}
	}
	return set
}

// source is what the two ways of working with a scheduler share.
type source struct {
	site      *config.Site
	scheduler *scheduler
}

func (s source) Nodes() []fleet.NodeID { return s.scheduler.Nodes }

func (s source) title() string { return fmt.Sprintf("queue %q", s.scheduler.Name) }

// readNode asks the scheduler about one node now.
func (s source) readNode(ctx context.Context, id fleet.NodeID) (Node, error) {
	return s.scheduler.Node(ctx, s.site.Fleet.Nodes[id].Name)
}

// DescribeJob names a job, and its user if that is known.
func DescribeJob(id, user string) string { return "job " + id + phrase.If(user != "", " of "+user) }

// noteJobs records which jobs run on each of some nodes. ids is by the scheduler's names.
func noteJobs(r *sources.Reading, nodes []Node, ids map[string]fleet.NodeID, jobs []Job) {
	index := newNodeIndex(nodes)
	for _, job := range jobs {
		for _, host := range slices.Compact(job.Hosts) {
			if node, found := index.Find(host); found {
				r.Jobs[ids[node.Name]] = append(r.Jobs[ids[node.Name]], DescribeJob(job.IDs[0], job.User))
			}
		}
	}
	for _, node := range nodes {
		if id := ids[node.Name]; node.HasJobs && len(r.Jobs[id]) == 0 {
			r.Jobs[id] = []string{"a job on " + node.Name + " that is not listed"}
		}
	}
}

// LiveJobs returns the IDs of the jobs of every scheduler of a kind, and whether any of them listed no job.
// With no queue block of that kind it runs the usual programs, since the qsub and sbatch wrappers need no block.
func LiveJobs(ctx context.Context, site *config.Site, dir, kind string) (live map[string]bool, anyEmpty bool, err error) {
	queues := collect.Filter(site.Queues, func(q config.Queue) bool { return q.Kind == kind })
	if len(queues) == 0 {
		queues = []config.Queue{{Name: kind, Kind: kind, Timeout: 30 * time.Second}}
	}
	live = map[string]bool{}
	for _, q := range queues {
		jobs, err := newScheduler(q, dir).Jobs(ctx)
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

package queue

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
)

const (
	maxOutput = 512 << 20
	// gatherTime lets the steps that begin together share one command.
	gatherTime = 20 * time.Millisecond
)

// scheduler runs one scheduler's programs. It is safe for concurrent use.
type scheduler struct {
	config.Queue
	dir      string
	listings batch.Batcher[struct{}, []Node]
	// By the state that they set, for Slurm.
	updates map[string]*batch.Batcher[string, struct{}]
	// needsSinfo is set once scontrol has turned out to be too old for JSON.
	needsSinfo atomic.Bool
}

// newScheduler runs nothing. Relative paths start at dir.
func newScheduler(queue config.Queue, dir string) *scheduler {
	s := &scheduler{Queue: queue, dir: dir, updates: map[string]*batch.Batcher[string, struct{}]{}}
	s.listings.Window, s.listings.Run = gatherTime, func(ctx context.Context, callers []struct{}) []batch.Result[[]Node] {
		nodes, err := s.readNodes(ctx)
		results := batch.All[[]Node](len(callers), err)
		for i := range results {
			results[i].Value = nodes
		}
		return results
	}
	for state, args := range map[string][]string{"drain": {"state=drain", "reason=" + drainNote}, "resume": {"state=resume"}} {
		s.updates[state] = &batch.Batcher[string, struct{}]{Window: gatherTime, Run: func(ctx context.Context, names []string) []batch.Result[struct{}] {
			_, err := s.run(ctx, s.program("scontrol", append([]string{"update", "nodename=" + fleet.FoldHosts(names)}, args...)...))
			return batch.All[struct{}](len(names), err)
		}}
	}
	return s
}

func (s *scheduler) program(name string, args ...string) []string {
	if s.Path != "" {
		// Join would make a bare name of "./name".
		name = filepath.Clean(s.Path) + "/" + name
	}
	return append([]string{name}, args...)
}

func (s *scheduler) run(ctx context.Context, args []string) ([]byte, error) {
	ctx, cancel := ulimit.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("no answer within %v", s.Timeout))
	defer cancel()
	return process.Output(ctx, process.Command{Args: args, Dir: s.dir, Env: s.Env}, maxOutput)
}

func read[T any](ctx context.Context, s *scheduler, own, usual []string, parse func([]byte) ([]T, error)) ([]T, error) {
	if len(own) == 0 {
		own = usual
	}
	text, err := s.run(ctx, own)
	if err != nil {
		return nil, err
	}
	items, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", own[0], process.Command{Env: s.Env}.Excerpt(err.Error()))
	}
	return items, nil
}

// ListNodes lists them by a command that begins after this call. The caller must not alter them.
func (s *scheduler) ListNodes(ctx context.Context) ([]Node, error) {
	return s.listings.Do(ctx, struct{}{})
}

func (s *scheduler) readNodes(ctx context.Context) ([]Node, error) {
	if s.Kind == "pbs" {
		return read(ctx, s, s.NodesCommand, s.program("pbsnodes", "-a"), parsePBSNodes)
	}
	// From 23.02 scontrol lists nodes as JSON, and sinfo no longer does.
	var first error
	if !s.needsSinfo.Load() {
		nodes, err := read(ctx, s, s.NodesCommand, s.program("scontrol", "--all", "--json", "show", "nodes"), parseSlurmNodes)
		first = err
		if err == nil || len(s.NodesCommand) > 0 {
			return nodes, err
		}
	}
	nodes, err := read(ctx, s, nil, s.program("sinfo", "--all", "--json"), parseSlurmNodes)
	s.needsSinfo.Store(err == nil)
	if err != nil && first != nil && !strings.Contains(first.Error(), "--json") {
		return nil, first
	}
	return nodes, err
}

// Jobs lists the jobs that have not ended.
func (s *scheduler) Jobs(ctx context.Context) ([]Job, error) {
	if s.Kind == "pbs" {
		return read(ctx, s, s.JobsCommand, s.program("qstat", "-f"), parsePBSJobs)
	}
	return read(ctx, s, s.JobsCommand, s.program("squeue", "--all", "--json"), parseSlurmJobs)
}

// Node reads one node now.
func (s *scheduler) Node(ctx context.Context, name string) (Node, error) {
	nodes, err := s.ListNodes(ctx)
	if err != nil {
		return Node{}, err
	}
	for _, node := range nodes {
		if node.Name == name {
			return node, nil
		}
	}
	node, found := newNodeIndex(nodes).Find(name)
	if !found {
		return node, fmt.Errorf("it has no node named %s", name)
	}
	return node, nil
}

// Drain stops new jobs from landing on a node that has just been read as InService. PBS has one
// note for each node, so any that is there is kept at the end of napctl's.
func (s *scheduler) Drain(ctx context.Context, node Node) error {
	if s.Kind == "slurm" {
		_, err := s.updates["drain"].Do(ctx, node.Name)
		return err
	}
	note := drainNote
	if node.note != "" {
		note += "; " + node.note
	}
	return s.pbsnodes(ctx, node, note, "-o")
}

// Resume ends the drain of a node that has just been read as DrainedByNapctl or as HasStaleMark.
func (s *scheduler) Resume(ctx context.Context, node Node) error {
	if s.Kind == "slurm" {
		_, err := s.updates["resume"].Do(ctx, node.Name)
		return err
	}
	// Each flag clears "offline" alone. In the other product it also sets or clears "down".
	switch {
	case node.HasStaleMark:
		return s.pbsnodes(ctx, node, node.note)
	case node.isPro:
		return s.pbsnodes(ctx, node, node.note, "-r")
	default:
		return s.pbsnodes(ctx, node, node.note, "-c")
	}
}

func (s *scheduler) pbsnodes(ctx context.Context, node Node, note string, action ...string) error {
	noteFlag := "-N"
	if node.isPro {
		noteFlag = "-C"
	}
	_, err := s.run(ctx, s.program("pbsnodes", append(action, noteFlag, note, "--", node.Name)...))
	return err
}

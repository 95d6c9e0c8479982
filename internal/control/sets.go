package control

import (
	"path/filepath"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// filter leaves items as they are.
func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// nodesWith returns the nodes that have a step with the action.
func nodesWith(steps []planner.Step, action planner.Action) map[fleet.NodeID]bool {
	nodes := map[fleet.NodeID]bool{}
	for _, step := range steps {
		if step.Action == action {
			nodes[step.Node] = true
		}
	}
	return nodes
}

// withNeeds returns the nodes that a need names, and all that their own needs lead to.
func withNeeds(f *fleet.Fleet, need *fleet.Need) map[fleet.NodeID]bool {
	nodes, seen := map[fleet.NodeID]bool{}, map[*fleet.Need]bool{}
	for open := []*fleet.Need{need}; len(open) > 0; {
		need, open = open[len(open)-1], open[:len(open)-1]
		if seen[need] {
			continue
		}
		seen[need] = true
		for id := range need.Names() {
			if node := &f.Nodes[id]; !nodes[id] {
				nodes[id], open = true, append(open, node.RunNeeds, node.OnNeeds, node.OffNeeds)
			}
		}
	}
	return nodes
}

// inParallel calls work with each index below n, and waits for them all.
func inParallel(n int, work func(i int)) { wait.All(n, panel.MaxChecks, work) }

func startingAt(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

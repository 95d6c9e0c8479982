package sources

import (
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// Drainer is a Source that gives nodes work, and so must take a node out of service before napctl switches it.
// A node may have several. The methods are called for many nodes at once, and never in an emergency.
// They record each change that they make with Workspace.Journal.
type Drainer interface {
	Nodes() []fleet.NodeID
	// Drain takes a node out of service, before its stop and also before its start. An error calls a stop off.
	Drain(ctx context.Context, w *workspace.Workspace, step Step) (Verdict, error)
	// CheckReady says why a node that has been started cannot go back into service yet.
	CheckReady(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error
	// Resume ends napctl's own drain, and leaves anybody else's.
	Resume(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error
}

// Preparer is a Drainer with work to do once for each stop, when every drainer of the node has agreed to that stop.
// Resume takes the work back.
type Preparer interface {
	Drainer
	// PrepareStop calls the stop off with an error, even if a person has named the node.
	PrepareStop(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error
}

// Step is the step that a node is drained for.
type Step struct {
	Node fleet.NodeID
	// IsStop is false for a start. WasOff says that the run found the node off.
	IsStop, WasOff bool
}

// Verdict is what a source has found of a node. It counts even beside an error.
type Verdict struct {
	// HasJobs is the only objection that holds against a person who has named the node in a stop or a restart.
	HasJobs bool
	// Unfinished says that the drain has begun and takes time. Drain is then called again, until the node's timeout.
	Unfinished bool
	// WhenOff, if set, edits the node's record once the node is known to be off.
	WhenOff func(*state.Record)
}

// Drainers returns those of each node.
func (set Set) Drainers() map[fleet.NodeID][]Drainer {
	byNode := map[fleet.NodeID][]Drainer{}
	for _, drainer := range Of[Drainer](set) {
		for _, id := range drainer.Nodes() {
			byNode[id] = append(byNode[id], drainer)
		}
	}
	return byNode
}

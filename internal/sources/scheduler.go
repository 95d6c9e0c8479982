package sources

import (
	"context"

	"github.com/napctl/napctl/internal/control/workspace"
)

// Scheduler is a Source that gives nodes work, and so must know which of them cannot take any.
type Scheduler interface {
	// Tell brings the scheduler's view of its nodes into line with napctl's.
	Tell(ctx context.Context, w *workspace.Workspace) error
}

package sources

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/planner"
)

// Scheduler is a Source that gives nodes work, and so must know which of them cannot take any.
type Scheduler interface {
	// Tell brings the scheduler's view of its nodes into line with napctl's. It journals each change, and marks its
	// error with ErrNotListed if the scheduler cannot be read.
	Tell(ctx context.Context, w *workspace.Workspace, news News) error
	// CheckSettings returns a warning for each setting of the scheduler's that does not suit the site.
	CheckSettings(ctx context.Context, found Judged) []string
}

// News is what a Scheduler is told.
type News struct {
	Judged
	// Paused, if set, says why no node is started unattended.
	Paused string
	// MayResume is nil unless the caller holds the run lock, and is false of a node that has a step under way. Without
	// the lock no running node is put into service, since another run may be about to stop it.
	MayResume func(fleet.NodeID) bool
	// StopsAreDone says that the nodes which are still running will not be stopped for now.
	StopsAreDone bool
	// InputAt returns what a plan for an instant would be made from. The caller may alter it.
	InputAt func(time.Time) planner.Input
}

// ErrNeedsLock is in the error of a Tell that has left a running node out of service for want of MayResume.
var ErrNeedsLock = errors.New("a running node is put back into service only under the run lock")

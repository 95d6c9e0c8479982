// Package api has the operations that users call, as one interface. The command line calls a [Service] without knowing
// whether it is [Local], which works on the state itself, or a client of a daemon. The daemon's routes call Local too.
package api

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/state"
)

// Service is what a user can ask of a site, with or without a daemon. Nodes are named by host lists.
type Service interface {
	// Status gives the nodes and VMs of the lists, or all. With fresh it reads the devices first.
	Status(ctx context.Context, lists []string, selection observe.Selection, fresh bool) (views.Status, error)
	Members(ctx context.Context) (views.Members, error)

	// Request grants a lease, or extends the same one. The lists take the place of request.Nodes.
	Request(ctx context.Context, lists []string, request ledger.LeaseRequest) (lease state.Lease, extended bool, err error)
	// Await returns once a lease's nodes are ready. It tells onWait what it is waiting for.
	Await(ctx context.Context, lease state.Lease, onWait func(what string)) error
	// Release takes nodes out of an owner's leases. With no lists it releases all that the owner has.
	Release(ctx context.Context, lists []string, owner string) (released []string, err error)

	// Keep takes a shared lease for a command, and renews it until ctx ends. The lease has the nodes of the lists, and
	// those of the hosts that are nodes. If there are none, no lease is taken and the result has no Nodes.
	Keep(ctx context.Context, command string, hosts, lists []string) (state.Lease, error)
	// EndKept ends a lease from Keep. KeepForJob makes it last until a job of a kind of scheduler ends.
	EndKept(ctx context.Context, lease state.Lease) error
	KeepForJob(ctx context.Context, lease state.Lease, kind, job string) error

	// Hold with no term lasts until Unhold. It also returns the nodes that are held as absent, and were on when last read.
	Hold(ctx context.Context, lists []string, absent bool, reason string, term time.Duration) (held state.Hold, running []string, err error)
	// Unhold returns the nodes that had a hold.
	Unhold(ctx context.Context, lists []string) (freed []string, err error)
	// Unquarantine returns the nodes that were in quarantine.
	Unquarantine(ctx context.Context, lists []string) (cleared []string, err error)
	// Mark also returns the nodes whose last read worked, where a mark is unlikely to last.
	Mark(ctx context.Context, lists []string, power fleet.Power) (marked, readable []string, err error)
	// Pause with no term lasts until Unpause, which also returns the freeze that still holds, if any does.
	Pause(ctx context.Context, term time.Duration, reason string) (*state.Pause, error)
	Unpause(ctx context.Context) (wasPaused bool, frozen string, err error)

	// Cap records a cap, unless isDryRun is set, and says what will be shed for it.
	Cap(ctx context.Context, request ledger.CapRequest, isDryRun bool) (views.CapPreview, error)
	// Uncap ends caps that Cap has set, or the lowering of the caps.
	Uncap(ctx context.Context, request ledger.UncapRequest) (views.Uncapped, error)
}

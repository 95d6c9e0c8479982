package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Local is the Service that works on the state itself.
type Local struct {
	Controller *control.Controller

	// ReadsDevices has the preview of a cap read the devices, where their secrets are at hand. A daemon has recent readings.
	ReadsDevices bool

	// The rest is only for Await, which starts the nodes itself where it can. Job and LeaveEarly are as in Controller.Await.
	Job        control.Job
	LeaveEarly bool
	// Reopen does some work on the site as it is loaded now, after an apply has accepted another configuration.
	Reopen func(context.Context, func(*control.Controller) error) error
}

// Status implements Service.
func (l Local) Status(ctx context.Context, lists []string, selection observe.Selection, fresh bool) (views.Status, error) {
	site := l.Controller.Workspace.Config
	// Only the hosts can tell whether a name is that of a guest.
	if _, err := nodeset.Find(site.Fleet, lists...); err != nil && site.Placement == nil {
		return views.Status{}, err
	}
	o, err := l.Controller.Look(ctx, fresh, lists)
	if err != nil {
		return views.Status{}, err
	}
	ofLastRun, err := l.Controller.LastRunProblems(ctx)
	if err != nil {
		return views.Status{}, err
	}
	o.Problems = append(o.Problems, ofLastRun...)
	if fresh {
		l.Controller.Observer.Measure(ctx, o)
	}
	return views.NewStatus(site, o, !fresh).Select(selection, lists)
}

// Members implements Service.
func (l Local) Members(ctx context.Context) (views.Members, error) {
	members, err := control.ReadMembers(ctx, l.Controller.Workspace)
	if err != nil {
		return views.Members{}, err
	}
	return views.NewMembers(l.Controller.Workspace.Config, members), nil
}

// Request implements Service.
func (l Local) Request(ctx context.Context, lists []string, request ledger.LeaseRequest) (_ state.Lease, extended bool, err error) {
	w := l.Controller.Workspace
	if request.Count == 0 {
		request.Nodes, err = observe.Find(ctx, w, lists...)
	} else if request.Kind == "" {
		request.Nodes, err = nodeset.FindPool(w.Config.Fleet, request.From)
	}
	if err != nil {
		return state.Lease{}, false, ledger.NamesError{Err: err}
	}
	return ledger.RequestLease(ctx, w, request)
}

// Await implements Service.
func (l Local) Await(ctx context.Context, lease state.Lease, onWait func(string)) error {
	// A session with a BMC must not stay open for as long as a wrapped program then runs.
	defer l.Controller.CloseDevices() //nolint:errcheck // The nodes are no less ready.
	err := l.Controller.Await(ctx, lease, l.Job, l.LeaveEarly, onWait)
	if !errors.Is(err, workspace.ErrSuperseded) {
		return err
	}
	return l.Reopen(ctx, func(c *control.Controller) error {
		reopened := l
		reopened.Controller = c
		return reopened.Await(ctx, lease, onWait)
	})
}

// Release implements Service.
func (l Local) Release(ctx context.Context, lists []string, owner string) ([]string, error) {
	return ledger.Release(ctx, l.Controller.Workspace, lists, owner)
}

// Keep implements Service.
func (l Local) Keep(ctx context.Context, command string, hosts, lists []string) (state.Lease, error) {
	lease, err := l.KeepOnce(ctx, command, hosts, lists)
	if err == nil && len(lease.Nodes) > 0 {
		go ledger.RenewUntilDone(ctx, l.Controller.Workspace, lease)
	}
	return lease, err
}

// KeepOnce is Keep for a caller that renews the lease itself.
func (l Local) KeepOnce(ctx context.Context, command string, hosts, lists []string) (state.Lease, error) {
	w := l.Controller.Workspace
	ids, err := nodeset.FindWithHosts(w.Config.Fleet, hosts, lists)
	if err != nil {
		return state.Lease{}, ledger.NamesError{Err: observe.ExplainVMs(ctx, w, err)}
	}
	if len(ids) == 0 {
		return state.Lease{}, nil
	}
	return ledger.TakeKept(ctx, w.As(w.User, command, w.Admin), ids)
}

// EndKept implements Service.
func (l Local) EndKept(ctx context.Context, lease state.Lease) error {
	return ledger.EndKept(ctx, l.Controller.Workspace, lease)
}

// KeepForJob implements Service.
func (l Local) KeepForJob(ctx context.Context, lease state.Lease, kind, job string) error {
	return ledger.KeepForJob(ctx, l.Controller.Workspace, lease, kind, job)
}

// Hold implements Service.
func (l Local) Hold(ctx context.Context, lists []string, absent bool, reason string, term time.Duration) (held state.Hold, running []string, err error) {
	defer l.tellSchedulers(ctx)
	return ledger.Hold(ctx, l.Controller.Workspace, lists, absent, reason, term)
}

// Unhold implements Service.
func (l Local) Unhold(ctx context.Context, lists []string) ([]string, error) {
	defer l.tellSchedulers(ctx)
	return ledger.Unhold(ctx, l.Controller.Workspace, lists)
}

// Unquarantine implements Service.
func (l Local) Unquarantine(ctx context.Context, lists []string) ([]string, error) {
	defer l.tellSchedulers(ctx)
	return ledger.Unquarantine(ctx, l.Controller.Workspace, lists)
}

// Mark implements Service.
func (l Local) Mark(ctx context.Context, lists []string, power fleet.Power) (marked, readable []string, err error) {
	defer l.tellSchedulers(ctx)
	w := l.Controller.Workspace
	ids, err := observe.Find(ctx, w, lists...)
	if err != nil {
		return nil, nil, ledger.NamesError{Err: err}
	}
	readableIDs, err := l.Controller.Mark(ctx, ids, power)
	return w.Config.Fleet.Names(ids), w.Config.Fleet.Names(readableIDs), err
}

// Pause implements Service.
func (l Local) Pause(ctx context.Context, term time.Duration, reason string) (*state.Pause, error) {
	defer l.tellSchedulers(ctx)
	return ledger.Pause(ctx, l.Controller.Workspace, term, reason)
}

// Unpause implements Service.
func (l Local) Unpause(ctx context.Context) (wasPaused bool, frozen string, err error) {
	defer l.tellSchedulers(ctx)
	return ledger.Unpause(ctx, l.Controller.Workspace)
}

// Cap implements Service.
func (l Local) Cap(ctx context.Context, request ledger.CapRequest, isDryRun bool) (views.CapPreview, error) {
	w := l.Controller.Workspace
	limit, err := ledger.NewCap(ctx, w, request)
	if err == nil && !isDryRun {
		// It is recorded before the devices are read, so that no slow one delays it.
		limit, err = ledger.SetCap(ctx, w, limit)
		defer l.tellSchedulers(ctx)
	}
	if err != nil {
		return views.CapPreview{}, err
	}
	limit, p, err := l.Controller.PreviewCap(ctx, limit, l.ReadsDevices && !w.Config.WithoutSecrets && len(w.Config.Secrets.Lost) == 0)
	if err != nil {
		return views.CapPreview{}, fmt.Errorf("%sthere is no preview: %w", phrase.If(!isDryRun, "the cap is set, but "), err)
	}
	return views.NewCapPreview(limit, caps.New(w.Config).WindowOf(limit).Binds, p, !isDryRun), nil
}

// Uncap implements Service.
func (l Local) Uncap(ctx context.Context, request ledger.UncapRequest) (views.Uncapped, error) {
	defer l.tellSchedulers(ctx)
	ended, err := ledger.Uncap(ctx, l.Controller.Workspace, request)
	return views.NewUncapped(ended.Caps, ended.Restored), err
}

// tellPatience keeps a scheduler that hangs from holding up a command which has done its own work.
const tellPatience = 5 * time.Second

// tellSchedulers follows a change to which nodes can be started. What fails here, the next run does.
func (l Local) tellSchedulers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tellPatience)
	defer cancel()
	if err := l.Controller.TellSchedulers(ctx); err != nil {
		l.Controller.Workspace.Warn(err.Error() + ". The next run tries again")
	}
}

package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/util/wait"
)

// The calls that the supervisors of a site's members make to each other.
const (
	batchMethod    = "managers.parcel"
	requestMethod  = "managers.request"
	statusesMethod = "managers.statuses"
	levelMethod    = "managers.level"
)

// peers is a supervisor's link to the supervisors of the other members. It carries the managers' messages, relays users'
// requests, and answers the other members' calls.
type peers struct {
	supervisor *Supervisor
	workspace  *workspace.Workspace
	// serving is held for reading by each call from another member.
	serving sync.RWMutex
	// outboxes is keyed by the receiving member. The supervisor's mu guards it.
	outboxes map[string]*outbox
}

var errNotReady = errors.New("its member is starting, reloading or stopping")

// serveMembers answers the other members' calls until lifetime ends. stop waits for the calls that are under way.
func (p *peers) serveMembers(lifetime context.Context) (stop func()) {
	serve(lifetime, p, batchMethod, p.receiveBatch)
	serve(lifetime, p, requestMethod, p.handleRequest)
	serve(lifetime, p, levelMethod, p.setLevel)
	serve(lifetime, p, statusesMethod, p.ownStatuses)
	return p.serving.Lock
}

// serve registers the handler of one method. It reads the ledger before it calls handle, so handle sees all that the caller
// has stored. An error from handle must mean that nothing was done, so that the caller can safely retry.
func serve[Request, Reply any](lifetime context.Context, p *peers, method string, handle func(context.Context, Request) (Reply, error)) {
	cluster.Handle(p.workspace.Member, method, func(ctx context.Context, request Request) (none Reply, err error) {
		isServing := lifetime.Err() == nil && p.serving.TryRLock()
		if !isServing {
			return none, errNotReady
		}
		defer p.serving.RUnlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(lifetime, cancel)()
		if !p.hasEngine() {
			return none, errNotReady
		}
		p.supervisor.saving.Lock()
		err = p.supervisor.followLedger(ctx)
		p.supervisor.saving.Unlock()
		if err != nil {
			return none, err
		}
		return handle(ctx, request)
	})
}

func (p *peers) hasEngine() bool {
	p.supervisor.mu.Lock()
	defer p.supervisor.mu.Unlock()
	return p.supervisor.engine != nil
}

// retryDeclined repeats a call that the other member declined, for as long as a failover may take.
func (p *peers) retryDeclined(ctx context.Context, call func() error) error {
	for giveUp := time.Now().Add(p.workspace.Member.FailoverTime()); ; {
		err := call()
		if _, isDeclined := errors.AsType[cluster.RemoteError](err); !isDeclined || time.Now().After(giveUp) || !wait.For(ctx, saveEvery) {
			return err
		}
	}
}

func (p *peers) setLevel(ctx context.Context, o levelRequest) (wireError, error) {
	var (
		command engine.Command
		err     error
	)
	p.supervisor.update(func() { command, err = p.supervisor.engine.LevelCommand(o.Manager, o.Node, o.Level) })
	if errors.Is(err, engine.ErrNotFound) {
		err = errors.New("member " + p.workspace.Member.Name() + " has another configuration")
	} else if err == nil {
		err = p.supervisor.actuate(ctx, p.supervisor.actuation(command, o.Term))
	}
	return toWireError(err), nil
}

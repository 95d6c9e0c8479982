package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/util/wait"
)

// The calls that the supervisors of a site's members make to each other.
const (
	batchMethod    = "managers.parcel"
	requestMethod  = "managers.request"
	statusesMethod = "managers.statuses"
	levelMethod    = "managers.level"
)

var errNotReady = errors.New("its member is starting, reloading or stopping")

// serveMembers answers the other members' calls until lifetime ends. stop waits for the calls that are under way.
func (s *Supervisor) serveMembers(lifetime context.Context) (stop func()) {
	serve(lifetime, s, batchMethod, s.receiveBatch)
	serve(lifetime, s, requestMethod, s.handleRequest)
	serve(lifetime, s, levelMethod, s.setLevel)
	serve(lifetime, s, statusesMethod, s.ownStatuses)
	return s.serving.Lock
}

// serve registers the handler of one method. It reads the ledger before it calls handle, so handle sees all that the caller
// has stored. An error from handle must mean that nothing was done, so that the caller can safely retry.
func serve[Request, Reply any](lifetime context.Context, s *Supervisor, method string, handle func(context.Context, Request) (Reply, error)) {
	cluster.Handle(s.workspace.Member, method, func(ctx context.Context, request Request) (none Reply, err error) {
		isServing := lifetime.Err() == nil && s.serving.TryRLock()
		if !isServing {
			return none, errNotReady
		}
		defer s.serving.RUnlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(lifetime, cancel)()
		if !s.hasEngine() {
			return none, errNotReady
		}
		s.saving.Lock()
		err = s.followLedger(ctx)
		s.saving.Unlock()
		if err != nil {
			return none, err
		}
		return handle(ctx, request)
	})
}

func (s *Supervisor) hasEngine() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine != nil
}

// retryDeclined repeats a call that the other member declined, for as long as a failover may take.
func (s *Supervisor) retryDeclined(ctx context.Context, call func() error) error {
	for giveUp := time.Now().Add(s.workspace.Member.FailoverTime()); ; {
		err := call()
		if _, isDeclined := errors.AsType[cluster.RemoteError](err); !isDeclined || time.Now().After(giveUp) || !wait.For(ctx, saveEvery) {
			return err
		}
	}
}

package supervisor

import (
	"context"
	"errors"
	"time"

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

var errNotReady = errors.New("its member is starting, reloading or stopping")

// serveMembers answers the other members until life ends. stop waits for the calls under way.
func (s *Supervisor) serveMembers(life context.Context) (stop func()) {
	serve(life, s, batchMethod, s.receiveBatch)
	serve(life, s, requestMethod, s.handleRequest)
	serve(life, s, levelMethod, s.setLevel)
	serve(life, s, statusesMethod, func(context.Context, struct{}) ([]engine.Status, error) { return s.ownStatuses(), nil })
	return s.serving.Lock
}

// serve has read the ledger by the time that it calls handle, which thus knows all that the caller had stored.
// An error from handle says that nothing was done, so that the call may be made again.
func serve[Request, Reply any](life context.Context, s *Supervisor, method string, handle func(context.Context, Request) (Reply, error)) {
	cluster.Handle(s.workspace.Member, method, func(ctx context.Context, request Request) (none Reply, err error) {
		if life.Err() != nil || !s.serving.TryRLock() {
			return none, errNotReady
		}
		defer s.serving.RUnlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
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

// retryDeclined repeats a call that was declined, for as long as it may take the members to sort themselves out.
func (s *Supervisor) retryDeclined(ctx context.Context, call func() error) error {
	for giveUp := time.Now().Add(s.workspace.Member.FailoverTime()); ; {
		err := call()
		if _, isDeclined := errors.AsType[cluster.RemoteError](err); !isDeclined || time.Now().After(giveUp) || !wait.For(ctx, saveEvery) {
			return err
		}
	}
}

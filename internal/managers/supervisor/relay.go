package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/util/phrase"
)

// statusTimeout is how long a list of the managers waits for a member that does not answer.
const statusTimeout = 2 * time.Second

const errMoving = cluster.RemoteError("it is on its way from one member to another")

// wireError is the result of a request, as one member returns it to another. The zero value means success.
type wireError struct {
	Failure    string `json:"failure,omitzero"`
	IsNotFound bool   `json:"not_found,omitzero"`
	IsInvalid  bool   `json:"invalid,omitzero"`
}

func toWireError(err error) wireError {
	return wireError{phrase.OfError(err), errors.Is(err, engine.ErrNotFound), errors.Is(err, engine.ErrInvalid)}
}

func (v wireError) err() error {
	switch {
	case v.IsNotFound:
		return engine.Refusal(engine.ErrNotFound, "%s", v.Failure)
	case v.IsInvalid:
		return engine.Refusal(engine.ErrInvalid, "%s", v.Failure)
	default:
		return phrase.AsError(v.Failure)
	}
}

// relay sends a request to the member that runs its manager. The leader handles arrivals, and names that no active member
// has.
func (p *peers) relay(ctx context.Context, r request) error {
	var answer wireError
	err := p.retryDeclined(ctx, func() error {
		ledger, err := p.workspace.ReadLedger(ctx)
		if err != nil {
			return err
		}
		view := p.workspace.Member.View()
		member := ledger.Managers[r.Object.Name].Member
		if r.Verb == arriving || !isActive(view, member) {
			member = view.Leader
		}
		if member == "" {
			return cluster.RemoteError("no member is at work")
		}
		answer, err = cluster.Call[wireError](ctx, p.workspace.Member, member, requestMethod, r)
		return err
	})
	if errors.Is(err, cluster.ErrGone) {
		return fmt.Errorf("%w, and may have made the change; see `napctl manage list`", err)
	} else if err != nil {
		return fmt.Errorf("the manager of %.100q cannot be reached: %w", r.Object.Name, err)
	}
	return answer.err()
}

func (p *peers) handleRequest(ctx context.Context, r request) (wireError, error) {
	err := p.supervisor.execute(ctx, r)
	if errors.Is(err, errMoving) {
		return wireError{}, err
	}
	return toWireError(err), nil
}

// isForThisMember reports whether this member should execute a request. The caller holds the supervisor's mu.
func (p *peers) isForThisMember(r request) bool {
	if p.supervisor.engine.Has(r.Object.Name) && r.Verb != arriving {
		return p.supervisor.engine.Runs(r.Object.Name)
	}
	return p.workspace.Member.Leads()
}

// ownStatuses returns the status of each manager that runs on this member.
func (p *peers) ownStatuses(context.Context, struct{}) ([]engine.Status, error) {
	return slices.DeleteFunc(p.supervisor.knownStatuses(), func(status engine.Status) bool { return status.Member != p.workspace.Member.Name() }), nil
}

// gatherStatuses asks each member about its own managers. The managers of a member that does not answer are shown as they
// were last stored.
func (p *peers) gatherStatuses() []engine.Status {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	var (
		asking  sync.WaitGroup
		members = p.workspace.Member.View().Members
		answers = make([][]engine.Status, len(members))
	)
	for i, peer := range members {
		if p.canSendTo(peer.Name) {
			asking.Go(func() {
				answers[i], _ = cluster.Call[[]engine.Status](ctx, p.workspace.Member, peer.Name, statusesMethod, struct{}{})
			})
		}
	}
	// The shadows may not show yet that an object has left. Without etcd, the list is as it was last known.
	known := p.supervisor.knownStatuses()
	if ledger, err := p.workspace.ReadLedger(ctx); err == nil {
		known = slices.DeleteFunc(known, func(status engine.Status) bool {
			return !ledger.Managers[status.Name].Arrived && p.workspace.Config.Management.Object(status.Name) == nil
		})
	}
	asking.Wait()
	byName := map[string]engine.Status{}
	for _, status := range slices.Concat(known, slices.Concat(answers...)) {
		byName[status.Name] = status
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b engine.Status) int { return fleet.CompareNames(a.Name, b.Name) })
}

package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cluster"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/state"
	"golang.org/x/sync/errgroup"
)

const workMethod = "work"

// order is the same work for some nodes. Nodes go by name, since members may have discovered different ones.
type order struct {
	Config string `json:"config"`
	Nodes  string `json:"nodes"`
	work
}

// ServeCrew does the work that other members ask of this one, until stop. That cuts readings short at once, and commands after grace.
// Each order is done between the two calls of using. The site must never take the run lock, whose loss would bar its claims.
func (s *Site) ServeCrew(using func() (done func())) (stop func(grace time.Duration)) {
	var serving sync.RWMutex
	reloading := errors.New("member " + s.Crew.Name() + " is reloading or stopping")
	commanding, endCommands := context.WithCancel(context.Background())
	looking, endLooks := context.WithCancel(context.Background())
	cluster.Handle(s.Crew, workMethod, func(ctx context.Context, o order) ([]answer, error) {
		if !serving.TryRLock() {
			return nil, reloading
		}
		defer serving.RUnlock()
		defer using()()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		life := looking
		if o.Kind == sending || o.Kind == moving {
			life = commanding
		}
		defer context.AfterFunc(life, cancel)()
		if o.Config != s.digest() {
			return nil, errors.New("member " + s.Crew.Name() + " has another configuration")
		}
		ids, err := FindNodes(s.Fleet, o.Nodes)
		if err != nil {
			return nil, err
		}
		outcomes := s.doAllHere(ctx, ids, o.work)
		if life.Err() != nil {
			return nil, reloading
		}
		return foldOutcomes(s.Fleet, ids, outcomes), nil
	})
	return func(grace time.Duration) {
		endLooks()
		defer endCommands()
		defer time.AfterFunc(grace, endCommands).Stop()
		serving.Lock()
	}
}

func (s *Site) doAllHere(ctx context.Context, ids []fleet.NodeID, w work) []outcome {
	outcomes := make([]outcome, len(ids))
	var all errgroup.Group
	all.SetLimit(maxProbes)
	for i, id := range ids {
		all.Go(func() error {
			outcomes[i] = s.doHere(ctx, id, w)
			return nil
		})
	}
	_ = all.Wait() // Failures are findings.
	return outcomes
}

// do has work done wherever the node is looked after.
func (s *Site) do(ctx context.Context, id fleet.NodeID, w work) outcome {
	if s.Crew == nil {
		return s.doHere(ctx, id, w)
	}
	return s.doAll(ctx, []fleet.NodeID{id}, w)[0]
}

// doAll is do for work that may be repeated, so that it follows the nodes of a member that dies. Each member gets one call.
func (s *Site) doAll(ctx context.Context, ids []fleet.NodeID, w work) []outcome {
	if s.Crew == nil {
		return s.doAllHere(ctx, ids, w)
	}
	var (
		mu       sync.Mutex
		outcomes = make(map[fleet.NodeID]outcome, len(ids))
		mayRetry = s.retrier()
	)
	for left := ids; len(left) > 0; left = filter(left, func(id fleet.NodeID) bool { _, isDone := outcomes[id]; return !isDone }) {
		var asking sync.WaitGroup
		for member, own := range s.awaitOwners(ctx, left) {
			asking.Go(func() {
				answers, err := s.ask(ctx, member, own, w)
				if mayRetry(ctx, err) {
					return
				}
				mu.Lock()
				defer mu.Unlock()
				for i := range own {
					if err != nil {
						outcomes[own[i]] = failed(err)
					} else {
						outcomes[own[i]] = answers[i]
					}
				}
			})
		}
		asking.Wait()
	}
	ordered := make([]outcome, len(ids))
	for i, id := range ids {
		ordered[i] = outcomes[id]
	}
	return ordered
}

// doAlike is doAll for nodes of which a few have blocks that are barred. It may call take for several at once.
func (s *Site) doAlike(ctx context.Context, ids []fleet.NodeID, kind workKind, barred map[fleet.NodeID]lockout, take func(fleet.NodeID, outcome)) {
	alike := map[work][]fleet.NodeID{}
	for _, id := range ids {
		w := work{Kind: kind}.barring(barred[id])
		alike[w] = append(alike[w], id)
	}
	var working sync.WaitGroup
	for w, ids := range alike {
		working.Go(func() {
			for i, out := range s.doAll(ctx, ids, w) {
				take(ids[i], out)
			}
		})
	}
	working.Wait()
}

// retrier says whether a call that failed is to be made again: the member has died, or for a short while it is reloading.
func (s *Site) retrier() func(context.Context, error) bool {
	giveUp := sync.OnceValue(func() time.Time { return time.Now().Add(s.Crew.Patience()) })
	return func(ctx context.Context, err error) bool {
		if _, isDeclined := errors.AsType[cluster.RemoteError](err); isDeclined {
			return time.Now().Before(giveUp()) && pauseSince(ctx, giveUp().Add(-s.Crew.Patience()))
		}
		return errors.Is(err, cluster.ErrGone)
	}
}

// awaitOwners gives the leader time to share out the nodes that have no member. Those that still have none are under "".
func (s *Site) awaitOwners(ctx context.Context, ids []fleet.NodeID) map[string][]fleet.NodeID {
	late := time.After(s.Crew.Patience())
	for {
		view, owners, isSettled := s.Crew.View(), map[string][]fleet.NodeID{}, true
		for _, id := range ids {
			owner := view.OwnerOf(s.Fleet.Nodes[id].Name)
			owners[owner] = append(owners[owner], id)
			isSettled = isSettled && (owner != "" || view.Leader != "" && !view.Reaches(s.Fleet.Nodes[id].Site))
		}
		if isSettled {
			return owners
		}
		select {
		case <-view.Changed():
		case <-late:
			return owners
		case <-ctx.Done():
			return owners
		}
	}
}

var errNoMember = fmt.Errorf("%w: no member that is at work has its site", providers.ErrUnreachable)

func (s *Site) ask(ctx context.Context, member string, ids []fleet.NodeID, w work) ([]outcome, error) {
	switch member {
	case "":
		return nil, errNoMember
	case s.Crew.Name():
		w.Hold = 0
		return s.doAllHere(ctx, ids, w), nil
	}
	answers, err := cluster.Call[[]answer](ctx, s.Crew, member, workMethod, order{s.digest(), foldNodes(s.Fleet, ids), w})
	if err != nil {
		return nil, err
	}
	return unfoldOutcomes(s.Fleet, ids, answers)
}

// command sends something to a node's devices in the run's epoch. A member that does not answer may have sent it, or may
// yet: ending the epoch leaves only the case in which it has a claim. The command is then sent through the node's
// next member if isNeeded, which is nil for a command that is never repeated.
func (r *Run) command(ctx context.Context, id fleet.NodeID, w work, isNeeded func() bool) error {
	for mayRetry := r.retrier(); ; {
		var err error
		if w.Epoch, err = r.epoch.get(); err != nil {
			return fmt.Errorf("%w: %w", executor.ErrVetoed, err)
		}
		if r.emergency != "" {
			w.Epoch = 0
		}
		if r.Crew == nil {
			return r.doHere(ctx, id, w).err
		}
		var outcomes []outcome
		for member := range r.awaitOwners(ctx, []fleet.NodeID{id}) {
			outcomes, err = r.ask(ctx, member, []fleet.NodeID{id}, w)
		}
		switch number, _ := r.epoch.get(); {
		case err == nil && errors.Is(outcomes[0].err, errOldEpoch) && number != w.Epoch:
			continue // The epoch was ended for the sake of another command.
		case err == nil:
			return outcomes[0].err
		case errors.Is(err, errNoMember):
			return err
		}
		if r.endEpoch(context.WithoutCancel(ctx), w.Epoch) != nil || isNeeded == nil || !mayRetry(ctx, err) {
			return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
		}
		if !isNeeded() {
			return nil
		}
	}
}

// probeByCrew is probeAll in waves: each has the nodes whose supplies have been read.
func (s *Site) probeByCrew(ctx context.Context, known map[fleet.NodeID]probe, barred map[fleet.NodeID]lockout) []probe {
	probes, depth := make([]probe, len(s.Fleet.Nodes)), make([]int, len(s.Fleet.Nodes))
	var waves [][]fleet.NodeID
	for _, id := range s.Fleet.RunOrder() {
		for source := range s.Fleet.Nodes[id].PoweredBy.Names() {
			depth[id] = max(depth[id], depth[source]+1)
		}
		if depth[id] == len(waves) {
			waves = append(waves, nil)
		}
		waves[depth[id]] = append(waves[depth[id]], id)
	}
	for _, wave := range waves {
		asked := filter(wave, func(id fleet.NodeID) bool {
			p, isSettled := foregone(s.Fleet, id, known, func(source fleet.NodeID) *probe { return &probes[source] })
			probes[id] = p
			return !isSettled
		})
		s.doAlike(ctx, asked, probing, barred, func(id fleet.NodeID, out outcome) {
			if probes[id] = out.probe; out.err != nil {
				probes[id].unready, probes[id].busy = nil, nil
			}
		})
	}
	return probes
}

// PutInForce makes the site's configuration the one that members must have, if there is none yet or it is still that of previous, which may be nil.
func (s *Site) PutInForce(ctx context.Context, previous *Site) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if ledger.Config == "" || previous != nil && ledger.Config == previous.digest() {
			ledger.Config = s.digest()
		}
		return nil, nil
	})
}

// Compare tells the crew how this member's configuration stands to the one in force.
func (s *Site) Compare(ctx context.Context, ledger *state.Ledger) error {
	return s.Crew.Compare(ctx, s.digest(), ledger.Config)
}
